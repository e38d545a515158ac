#include "core/replay/launch_sources.hpp"

#include <algorithm>

#include "core/binary/function_name.hpp"
#include "core/jit/triton_kernels.hpp"
#include "core/util/cpp_comments.hpp"
#include "core/util/expression.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

using Tokens = std::span<const std::string_view>;

// The tokens start after its parenthesis. Nothing if it is only declared.
std::optional<std::vector<std::string>> names_in_parameter_list(Tokens tokens) {
    std::vector<std::string> names(1);
    int depth = 0;
    for (std::size_t at = 0; at + 1 < tokens.size(); ++at) {
        const std::string_view token = tokens[at];
        if (depth == 0 && token == ")") return tokens[at + 1] == ";" ? std::nullopt : std::optional(names);
        if (depth == 0 && token == ",") names.emplace_back();
        if (depth == 0 && is_name(token)) names.back() = token;
        for (const char letter : token)
            depth += contains("(<[", {&letter, 1}) ? 1 : contains(")>]", {&letter, 1}) ? -1 : 0;
    }
    return std::nullopt;
}

std::vector<std::vector<std::string>> definitions_of(const std::string& kernel_symbol, std::string_view source) {
    const std::string scoped = short_symbol_name(kernel_symbol);
    const std::string name = scoped.substr(scoped.rfind(':') + 1);
    const std::string code = contains(source, name) ? without_comments(source) : "";
    std::vector<std::vector<std::string>> definitions;
    for (std::size_t start = 0; (start = code.find("__global__", start)) != std::string::npos; ++start) {
        const std::string head = code.substr(start, code.find_first_of("{;", start) - start + 1);
        std::vector<std::string_view> tokens = tokens_of(head);
        std::erase_if(tokens, [](std::string_view token) { return trim(token).empty(); });
        const auto list = std::ranges::search(tokens, std::array<std::string_view, 2>{name, "("}).end();
        if (auto names = names_in_parameter_list({list, tokens.end()})) definitions.push_back(std::move(*names));
    }
    return definitions;
}

bool is_users_library(const Path& path, const UserCode& user_code) {
    const auto file = path.empty() ? nullptr : ElfFile::open(path);
    DebugFileLocator debug_files({}, {}, [](const Finding&) {});
    return file && user_code.owns(Library(file, 0, debug_files));
}

void name_parameters(CapturedLaunch& launch) {
    for (const Path& source : launch.kernel_sources) {
        const auto names = parameter_names_in(read_file(source).value_or(""), launch.kernel);
        if (!names || names->size() != launch.parameters.size()) continue;
        for (std::size_t i = 0; i < names->size(); ++i) launch.parameters[i].name = (*names)[i];
    }
}

}  // namespace

void TritonNotes::take(std::span<const std::string> fields) {
    if (fields.size() >= 6 && fields[0] == "kernel")
        kernels_[fields[2]].description = {fields.begin() + 1, fields.end()};
    if (fields.size() == 3 && fields[0] == "specialization") kernels_[fields[1]].specialization = fields[2];
}

void TritonNotes::describe(CapturedLaunch& launch, std::string_view module) const {
    const auto found = std::ranges::find_if(kernels_, [&](const auto& entry) {
        const CapturedLaunch::Note& description = entry.second.description;
        return !description.empty() && description[0] == launch.kernel && read_file(entry.first) == module;
    });
    if (found == kernels_.end()) return;
    launch.triton_kernel = found->second.description;
    launch.triton_specialization = found->second.specialization;
    launch.kernel_sources = {launch.triton_kernel[3]};
    TritonKernels described;
    described.add(launch.triton_kernel);
    for (const TritonKernels::Argument& argument : described.signature_of(launch.kernel, "").arguments) {
        const auto position = argument.type.empty() ? std::nullopt : parse_number<std::size_t>(argument.value);
        if (!position || *position >= launch.parameters.size()) continue;
        launch.parameters[*position].type = argument.type;
        launch.parameters[*position].name = argument.name;
    }
}

// It leaves a build.ninja beside the library, with a line "build a.cuda.o: cuda_compile /path/a.cu" for each.
std::set<Path> sources_of_loaded_extension(const Path& library) {
    constexpr std::string_view rule = ": cuda_compile ";
    const std::string rules = library.empty() ? "" : read_file(library.parent_path() / "build.ninja").value_or("");
    std::set<Path> sources;
    for (const std::string_view line : split(rules, '\n')) {
        if (line.starts_with("build ") && contains(line, rule))
            sources.insert(replace_all(std::string(line.substr(line.find(rule) + rule.size())), "$ ", " "));
    }
    return sources;
}

void find_sources(CapturedLaunch& launch, const std::set<Path>& in_line_table, const UserCode& user_code) {
    std::set<Path> sources(launch.kernel_sources.begin(), launch.kernel_sources.end());
    sources.insert(in_line_table.begin(), in_line_table.end());
    if (sources.empty()) sources = sources_of_loaded_extension(launch.library);
    const bool is_in_users_library = is_users_library(launch.library, user_code);
    std::erase_if(sources, [&](const Path& file) {
        return !is_file(file) ||
               !(is_in_users_library ? user_code.owns_source_in_library(file) : user_code.owns_source(file));
    });
    for (const Path& file : sources.empty() && is_in_users_library ? user_code.sources() : std::vector<Path>{}) {
        if (is_compiled_source(file) && !definitions_of(launch.kernel, read_file(file).value_or("")).empty())
            sources.insert(file);
    }
    launch.is_users = is_in_users_library || !sources.empty();
    launch.kernel_sources = {sources.begin(), sources.end()};
    name_parameters(launch);
    for (const Frame& frame : launch.stack.frames) {
        if (frame.user && frame.file.is_absolute() && is_file(frame.file)) sources.insert(frame.file);
    }
    launch.sources = {sources.begin(), sources.end()};
}

std::optional<std::vector<std::string>> parameter_names_in(std::string_view source, const std::string& kernel_symbol) {
    auto definitions = definitions_of(kernel_symbol, source);
    return definitions.size() == 1 ? std::optional(std::move(definitions.front())) : std::nullopt;
}

}  // namespace pycudadbg::core
