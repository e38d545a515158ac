#include "vscode/dap/framing.hpp"

#include <fmt/core.h>

#include "core/util/messages.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::vscode::dap {
namespace {

constexpr std::size_t largest_header = 1024;
constexpr std::string_view header_end = "\r\n\r\n";

core::Finding malformed(std::string_view why) {
    return core::error("dap.malformed", fmt::format("a message from the editor {}", why),
                       "`pycudadbg dap` is for an editor that speaks the Debug Adapter Protocol");
}

}  // namespace

std::optional<std::string> FrameParser::next() {
    const std::size_t end = std::string_view(buffer_).substr(0, largest_header).find(header_end);
    if (end == std::string::npos) {
        if (buffer_.size() >= largest_header) throw core::FatalError(malformed("has a header that does not end"));
        return std::nullopt;
    }
    std::optional<std::size_t> size;
    for (const auto line : core::split(std::string_view(buffer_).substr(0, end), '\n')) {
        constexpr std::string_view name = "Content-Length:";
        if (line.starts_with(name)) size = core::parse_number<std::size_t>(core::trim(line.substr(name.size())));
    }
    if (!size) throw core::FatalError(malformed("has no Content-Length"));
    if (*size > largest_message)
        throw core::FatalError(malformed(fmt::format("is over {} MiB", largest_message >> 20U)));

    const std::size_t start = end + header_end.size();
    if (buffer_.size() - start < *size) return std::nullopt;
    std::string body = buffer_.substr(start, *size);
    buffer_.erase(0, start + *size);
    return body;
}

Json parse_message(std::string_view body) {
    constexpr std::size_t most_values = 1'000'000;
    try {
        return core::parse_message(body, most_values);
    } catch (const core::MalformedMessage& problem) {
        throw core::RequestError(malformed(problem.what()));
    }
}

std::string framed(const Json& message) {
    const std::string body = message.dump(-1, ' ', false, Json::error_handler_t::replace);
    return fmt::format("Content-Length: {}{}{}", body.size(), header_end, body);
}

}  // namespace pycudadbg::vscode::dap
