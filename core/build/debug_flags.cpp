#include "core/build/debug_flags.hpp"

#include <algorithm>
#include <map>

#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

// At -O0 it does nothing but make older glibc headers warn, which -Werror turns into a failure.
bool is_fortification(std::string_view macro) { return macro.starts_with("_FORTIFY_SOURCE"); }

class Filter {
public:
    Filter(Dialect dialect, Treatment treatment) : dialect_(dialect), treatment_(treatment) {}

    [[nodiscard]] Words operator()(const Words& words) {
        Words kept;
        for (const Argument& argument : parse_arguments(dialect_, words)) {
            std::ranges::move(what_remains_of(argument), std::back_inserter(kept));
        }
        return kept;
    }

private:
    [[nodiscard]] Words what_remains_of(const Argument& argument) {
        switch (argument.role) {
            case Role::discards: return {};
            case Role::generates_code: return argument.with_value(replace_all(argument.value, "lto_", "sm_"));
            case Role::to_host_compiler: return filter_list(argument, Dialect::gcc, ", ");
            case Role::to_device_compiler: return filter_list(argument, Dialect::device_compiler, ", ");
            case Role::to_linker: return filter_list(argument, Dialect::linker, dialect_ == Dialect::nvcc ? ", " : ",");
            case Role::to_linker_alone: return filter_list(argument, Dialect::linker, "");
            case Role::to_compiler_alone: return filter_list(argument, Dialect::gcc, "");
            case Role::to_device_compiler_alone: return filter_list(argument, Dialect::device_compiler, "");
            default: break;
        }
        if (treatment_ == Treatment::keep_optimized) return argument.words;
        switch (argument.role) {
            case Role::optimizes: return {};
            case Role::fast_math: return {"-ffast-math"};
            case Role::maps_paths: return {"-fmacro-prefix-map=" + argument.value};
            case Role::defines: return is_fortification(argument.value) ? Words{} : argument.words;
            case Role::to_preprocessor: return filter_list(argument, Dialect::gcc, ",");
            default: return argument.words;
        }
    }

    // The value is a list of another tool's options. Those that stay keep their spelling.
    [[nodiscard]] Words filter_list(const Argument& argument, Dialect inner, std::string_view separators) {
        const bool has_quoting = dialect_ == Dialect::nvcc;
        const auto pieces = pieces_of(argument.value, separators);
        Words words;
        for (const auto piece : pieces) words.push_back(has_quoting ? unquote(piece) : std::string(piece));

        const Words expanded = expand_response_files(words);
        Words kept = filter_continued(inner, expanded);
        if (kept == expanded) return argument.words;
        if (kept.empty()) return {};
        for (std::string& word : kept) {
            if (const auto same = std::ranges::find(words, word); same != words.end()) {
                word = pieces[static_cast<std::size_t>(same - words.begin())];
            } else if (has_quoting) {
                word = replace_all(word, ",", "\\,");
            }
        }
        if (!separators.empty()) return argument.with_value(join(kept, ","));
        Words repeated;
        for (const std::string& word : kept) std::ranges::move(argument.with_value(word), std::back_inserter(repeated));
        return repeated;
    }

    // An option's value can come in the tool's next list, as in `-Xlinker --icf -Xlinker all`.
    [[nodiscard]] Words filter_continued(Dialect inner, Words words) {
        Words kept;
        if (words.empty()) return kept;
        if (const auto awaited = keeps_awaited_value_.extract(inner)) {
            if (awaited.mapped()) kept.push_back(words.front());
            words.erase(words.begin());
        }
        Filter filter(inner, treatment_);
        for (const Argument& argument : parse_arguments(inner, words)) {
            Words remains = filter.what_remains_of(argument);
            if (argument.lacks_value) keeps_awaited_value_[inner] = !remains.empty();
            std::ranges::move(remains, std::back_inserter(kept));
        }
        return kept;
    }

    [[nodiscard]] std::vector<std::string_view> pieces_of(std::string_view list, std::string_view separators) const {
        if (separators.empty()) return {list};
        if (dialect_ != Dialect::nvcc) return split(list, ',');
        // nvcc hands a quoted list to a shell without the quotes, and the shell cuts it at its spaces.
        if (list.size() > 1 && list.front() == '"' && list.find('"', 1) == list.size() - 1) {
            return split_unquoted(list.substr(1, list.size() - 2), " ");
        }
        return split_unquoted(list, separators);
    }

    Dialect dialect_;
    Treatment treatment_;
    std::map<Dialect, bool> keeps_awaited_value_;
};

}  // namespace

std::optional<Compilation> read_compilation(Dialect dialect, const Words& words) {
    Compilation compilation;
    std::string language = "none";
    Words libraries;
    std::vector<Path> library_folders;
    for (const Argument& argument : parse_arguments(dialect, words)) {
        if (argument.role == Role::builds_nothing) return std::nullopt;
        if (argument.role == Role::language) language = argument.value;
        if (argument.role == Role::library) libraries.push_back(argument.value);
        if (argument.role == Role::library_folder) library_folders.emplace_back(argument.value);
        if (argument.role == Role::output) compilation.output = argument.value;
        if (argument.role == Role::compiles_only) compilation.links = false;
        if (argument.role == Role::lists_headers) compilation.lists_headers = true;
        if (argument.role == Role::has_side_outputs) compilation.has_side_outputs = true;
        if (argument.role == Role::header_list_file) compilation.header_list = argument.value;
        if (argument.role == Role::to_preprocessor && argument.value.starts_with("-M"))
            compilation.lists_headers = true;
        if (argument.role != Role::operand) continue;
        const bool is_source = language == "none" ? is_compiled_source(argument.value) : language != "assembler";
        (is_source ? compilation.sources : compilation.other_inputs).emplace_back(argument.value);
    }
    if (compilation.sources.empty() && (!compilation.links || compilation.other_inputs.empty())) return std::nullopt;

    for (const Path& folder : library_folders) {
        for (const std::string& name : libraries) compilation.archives.push_back(folder / ("lib" + name + ".a"));
    }
    if (compilation.output.empty() && !compilation.links && compilation.sources.size() == 1) {
        compilation.output = compilation.sources.front().filename().replace_extension(".o");
    }
    if (compilation.lists_headers && compilation.header_list.empty() && !compilation.output.empty()) {
        compilation.header_list = Path(compilation.output).replace_extension(".d");
    }
    return compilation;
}

Words without_harmful_flags(Dialect dialect, const Words& words, Treatment treatment) {
    return Filter(dialect, treatment)(words);
}

Words debug_flags(Dialect dialect) {
    if (dialect == Dialect::nvcc) return {"-g", "-G", "-O0"};
    // clang would not record its options, by which a module is verified.
    return {"-g", "-O0", "-grecord-gcc-switches"};
}

}  // namespace pycudadbg::core
