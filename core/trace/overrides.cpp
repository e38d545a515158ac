#include "core/trace/overrides.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <limits>

#include "core/binary/symbol_table.hpp"
#include "core/cuda/cuda_names.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

FatalError bad_override(std::string_view option, std::string_view text, std::string remedy) {
    return FatalError(error("usage.invalid", fmt::format("cannot use `{} {}`", option, text), std::move(remedy)));
}

// Takes what follows the separator off the text.
std::optional<std::string_view> take_after(std::string_view& text, char separator) {
    const auto at = text.find(separator);
    if (at == std::string_view::npos) return std::nullopt;
    return std::exchange(text, text.substr(0, at)).substr(at + 1);
}

template <std::size_t Size>
void store_text(std::string_view option, std::string_view text, std::array<char, Size>& to) {
    if (text.size() >= Size) throw bad_override(option, text, fmt::format("keep it under {} bytes", Size));
    text.copy(to.data(), Size);
}

call_log::ForcedFailure parse_failure(const std::string& text) {
    std::string_view name = text;
    const std::string_view result = take_after(name, '=').value_or("OUT_OF_MEMORY");
    std::string_view ordinal = take_after(name, ':').value_or("1+");
    const bool goes_on = take_after(ordinal, '+') == "";
    const auto first = parse_number<std::uint64_t>(ordinal).value_or(0);
    if (first == 0) throw bad_override("--fail", text, "write FUNCTION[:N[+]][=ERROR], where the first call is 1");
    if (name.size() < 3 || !name.starts_with("cu") || std::isupper(static_cast<unsigned char>(name[2])) == 0)
        throw bad_override("--fail", text,
                           "name a function of the driver, such as cuMemAlloc for cudaMalloc; `trace` lists them");

    call_log::ForcedFailure failure{.first = first,
                                    .last = goes_on ? std::numeric_limits<std::uint64_t>::max() : first,
                                    .result = parse_cuda_error(result)};
    store_text("--fail", name.substr(0, name.find('_')), failure.name);
    return failure;
}

call_log::ForcedAttribute parse_forced_attribute(const std::string& text) {
    std::string_view name = text;
    const auto value = parse_number<int>(take_after(name, '=').value_or(""));
    if (!value) throw bad_override("--device-attribute", text, "write NAME=NUMBER, such as MULTIPROCESSOR_COUNT=8");
    return {parse_cuda_attribute(name), *value};
}

std::int64_t parse_memory_size(const std::string& text) {
    const auto digits = std::min(text.find_first_not_of("0123456789"), text.size());
    const std::string_view unit = std::string_view(text).substr(digits);
    const auto power =
        unit.empty()
            ? 0
            : std::string_view("BKMGT").find(static_cast<char>(std::toupper(static_cast<unsigned char>(unit[0]))));
    const auto count = parse_number<std::int64_t>(text.substr(0, digits));
    const bool has_unit =
        power != std::string_view::npos && (unit.size() <= 1 || unit.substr(1) == "B" || unit.substr(1) == "iB");
    if (!count || !has_unit || *count > std::numeric_limits<std::int64_t>::max() >> (10 * power))
        throw bad_override("--device-memory", text,
                           "give a whole number of bytes, or one with K, M, G or T, such as 8G");
    return *count << (10 * power);
}

template <class Item, std::size_t Size>
void parse_each(std::string_view option, const std::vector<std::string>& texts, Item (*parse)(const std::string&),
                std::array<Item, Size>& items) {
    if (texts.size() > Size) throw bad_override(option, texts.back(), fmt::format("give it at most {} times", Size));
    std::ranges::transform(texts, items.begin(), parse);
}

}  // namespace

call_log::Overrides parse_overrides(const OverrideOptions& options) {
    call_log::Overrides overrides;
    parse_each("--fail", options.failures, parse_failure, overrides.failures);
    parse_each("--device-attribute", options.attributes, parse_forced_attribute, overrides.attributes);
    store_text("--device-name", options.device_name, overrides.device_name);
    if (!options.device_memory.empty()) overrides.device_memory = parse_memory_size(options.device_memory);
    if (!options.device_count.empty()) {
        overrides.device_count = parse_number<int>(options.device_count).value_or(-1);
        if (overrides.device_count < 0)
            throw bad_override("--device-count", options.device_count, "give a number from 0 up");
    }
    if (!options.library.empty()) {
        const auto library = ElfFile::open(options.library);
        if (!library || !exported_address(*library, "pycudadbg_override")) {
            throw bad_override(
                "--override", options.library,
                "name a shared library that exports pycudadbg_override; `pycudadbg new cuda-override DIR` writes one");
        }
        store_text("--override", resolved(options.library).native(), overrides.library);
    }
    return overrides;
}

}  // namespace pycudadbg::core
