#include "core/build/shimmed_compiler.hpp"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include "core/build/failure_report.hpp"
#include "core/build/journal.hpp"
#include "core/build/kernel_recipe.hpp"
#include "core/build/line_marks.hpp"
#include "core/build/object_record.hpp"
#include "core/process/child.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

bool is_clang(const CompilerCommand& command) {
    const Path named = command.launcher_words.empty() ? command.program : Path(command.launcher_words.back());
    return contains(named.filename().native(), "clang") || contains(resolved(named).filename().native(), "clang");
}

using Kind = JournalEntry::Kind;

// A build system that tests the compiler must get the compiler's own answer.
bool is_probe(const Path& file, const ShimSettings& settings) {
    static constexpr auto anywhere = std::to_array<std::string_view>(
        {"/CMakeFiles/CMakeTmp/", "/CMakeFiles/CMakeScratch/", "/CMakeFiles/_CMakeLTOTest", "/CMakeFiles/Check",
         "/CMakeFiles/ShowIncludes/", "/CompilerIdC", "/meson-private/", "/conftest."});
    static constexpr auto in_temporary_folders = std::to_array<std::string_view>({"/flagcheck.", "/testfile."});
    return contains_any(file.native(), anywhere) ||
           (contains_any(file.native(), in_temporary_folders) && !is_inside(file, settings.project));
}

// The original flags might get by with less, but they are not the cause.
bool is_machines_fault(std::string_view messages) {
    static constexpr auto signs = std::to_array<std::string_view>({"Killed", "out of memory", "memory exhausted"});
    return contains_any(messages, signs) || has_run_out_of_disk(messages, ".");
}

void append(Words& words, const Words& more) { words.insert(words.end(), more.begin(), more.end()); }

// Dependencies are given by -isystem, and they change too.
void list_system_headers_too(Words& words) {
    for (std::string& word : words) {
        if (word == "-MMD" || word == "--generate-nonsystem-dependencies-with-compile") word = "-MD";
    }
}

Environment settings_of_compilers(const Environment& environment) {
    return environment.only({"CPATH", "*_INCLUDE_PATH", "GCC_*", "COMPILER_PATH", "SOURCE_DATE_EPOCH", "CCC_*",
                             "CLANG_*", "NVCC_*", "CUDA_HOME", "CUDA_PATH", "INCLUDES", "SYSTEM_INCLUDES",
                             "CUDAFE_FLAGS", "NVVM_FLAGS", "PTXAS_FLAGS", "OCG_FLAGS", "CCACHE_COMPILER",
                             "CCACHE_PREFIX"});
}

// What decides an object besides the command's words and the files that it reads.
Words surroundings_of(const CompilerCommand& command) {
    const Environment environment = Environment::current();
    Words facts = settings_of_compilers(environment).assignments();
    facts.push_back(command.program.native() + stamp_of(command.program));
    // ccache looks for its compiler on PATH, gcc for its assembler, and nvcc for its host compiler.
    const Path named =
        command.launcher_words.empty() ? command.program.filename() : Path(command.launcher_words.back());
    const std::string search_path = environment.get("PATH");
    for (const Path& tool : {named, Path("as"), Path("gcc"), Path("g++")}) {
        for (const Path folder : split(search_path, ':')) {
            const std::string stamp = stamp_of(folder / tool);
            if (stamp.empty() || !is_file(folder / tool)) continue;
            const std::string fact = resolved(folder / tool).native() + stamp;
            if (std::ranges::count(facts, fact) == 0) facts.push_back(fact);
        }
    }
    return facts;
}

// A file in the shim's folder that goes with its owner.
class ScratchFile {
public:
    ScratchFile(const Path& folder, std::string_view kind) : path_(folder / fmt::format("{}.{}", getpid(), kind)) {}
    ScratchFile(const ScratchFile&) = delete;
    ScratchFile& operator=(const ScratchFile&) = delete;
    ~ScratchFile() { unlink(path_.c_str()); }

    [[nodiscard]] const Path& path() const { return path_; }

private:
    Path path_;
};

class ShimmedCompiler {
public:
    ShimmedCompiler(const CompilerCommand& command, const ShimSettings& settings, const Path& folder)
        : command_(command),
          settings_(settings),
          journal_(ShimSettings::journal_in(folder)),
          header_list_(folder, "d"),
          response_file_(folder, "rsp") {}

    std::optional<int> run() {
        if (!read_command()) return std::nullopt;
        if (reuse_last_output()) return 0;
        if (keeps_record()) records().start(output_);
        if (!source_.empty()) journal_.add({Kind::started, source_, output_});

        Attempt attempt = run_with(changed_arguments(), debug_environment_);
        std::string refusal;
        if (attempt.status.code != 0 && attempt.status.signal == 0 && !is_machines_fault(attempt.messages)) {
            refusal = attempt.messages + describe(attempt.status) + '\n';
            attempt = run_with(command_.arguments, Environment::current());
        }
        write_all(STDERR_FILENO, attempt.messages);
        if (attempt.status.code == 0) {
            if (refusal.empty()) leave_recipe();
            record_success(refusal);
        } else {
            journal_.add({Kind::failed, source_, output_, attempt.messages});
        }
        return attempt.status.code;
    }

private:
    struct Attempt {
        ExitStatus status;
        std::string messages;
    };

    bool read_command() {
        given_ = expand_response_files(command_.arguments);
        words_ = given_;
        if (command_.dialect == Dialect::nvcc) {
            const auto words_in = [&](const char* variable) {
                return expand_response_files(parse_options_variable(debug_environment_.take(variable)));
            };
            words_ = words_in("NVCC_PREPEND_FLAGS");
            append(words_, given_);
            append(words_, words_in("NVCC_APPEND_FLAGS"));
        }
        auto compilation = read_compilation(command_.dialect, words_);
        if (!compilation) return false;
        compilation_ = std::move(*compilation);

        const auto& sources = compilation_.sources;
        if (!compilation_.output.empty()) output_ = here_ / compilation_.output;
        if (!sources.empty()) source_ = resolved(sources.front());
        if (is_probe(here_ / "", settings_) || is_probe(source_, settings_) || is_probe(output_, settings_))
            return false;
        wants_debug_ = sources.empty() || std::ranges::any_of(sources, [&](const Path& source) {
                           return settings_.wants_debug(resolved(source));
                       });
        return true;
    }

    [[nodiscard]] bool reuse_last_output() const {
        const auto record = keeps_record() ? records().find(output_) : std::nullopt;
        if (!record || !record->is_reusable || record->wanted_debug != wants_debug_ ||
            record->command_digest != command_digest() || !record->has_same_inputs() || !records().reuse(*record))
            return false;
        if (compilation_.lists_headers) write_file(compilation_.header_list, {record->header_list});
        return true;
    }

    [[nodiscard]] Words changed_arguments() const {
        Words words = without_harmful_flags(command_.dialect, words_,
                                            wants_debug_ ? Treatment::debug : Treatment::keep_optimized);
        if (keeps_record()) list_system_headers_too(words);
        constexpr std::size_t longest_command = 100'000;
        if (words == given_) {
            words = command_.arguments;
        } else if (const auto text = format_response_file(words);
                   text.size() > longest_command && command_.dialect == Dialect::gcc) {
            // Not for nvcc, in whose files some words cannot be spelled.
            write_file(response_file_.path(), {text});
            words = {'@' + response_file_.path().string()};
        }
        if (!wants_debug_) return words;

        Words added = debug_flags(command_.dialect);
        // Or it leaves std::string, and every other class whose code is in a library, out of the debug info.
        if (is_clang(command_)) added.emplace_back("-fstandalone-debug");
        for (const Path& source : compilation_.sources) {
            // The copy's #line covers its lines, but not the name of its unit. nvcc names units itself.
            const std::string mapping = source.string() + '=' + settings_.original_of(resolved(source)).string();
            if (command_.dialect == Dialect::gcc && std::ranges::count(mapping, '=') == 1 &&
                stands_for(resolved(source), settings_.original_of(resolved(source)))) {
                added.push_back("-fdebug-prefix-map=" + mapping);
            }
        }
        words.insert(std::ranges::find(words, "--"), added.begin(), added.end());
        return words;
    }

    [[nodiscard]] Attempt run_with(Words arguments, const Environment& environment) const {
        if (keeps_record() && compilation_.sources.size() == 1 && !compilation_.lists_headers) {
            arguments.insert(std::ranges::find(arguments, "--"), {"-MD", "-MF", header_list_.path()});
        }
        // Or the list lacks what a precompiled header was made from.
        if (keeps_record() && !source_.empty() && command_.dialect == Dialect::gcc && !is_clang(command_))
            arguments.insert(arguments.begin(), "-fpch-deps");
        arguments.insert(arguments.begin(), command_.launcher_words.begin(), command_.launcher_words.end());
        const Descriptor messages(checked(memfd_create("messages", MFD_CLOEXEC), "memfd_create"));
        const ExitStatus status = run_in_foreground({command_.program, std::move(arguments), environment, "."},
                                                    {{STDERR_FILENO, messages.get()}});
        return {status, read_file(fmt::format("/proc/self/fd/{}", messages.get())).value_or("")};
    }

    void leave_recipe() const {
        if (command_.dialect != Dialect::nvcc || !wants_debug_ || source_.empty() || output_.empty()) return;
        const Path named = command_.launcher_words.empty() ? command_.program : Path(command_.launcher_words.back());
        const auto program = debug_environment_.find_program(named, here_);
        if (!program) return;
        Command nvcc{*program, without_harmful_flags(Dialect::nvcc, words_, Treatment::debug), debug_environment_,
                     here_};
        append(nvcc.arguments, debug_flags(Dialect::nvcc));
        Environment settings = settings_of_compilers(debug_environment_);
        for (const char* name : {"PATH", "LD_LIBRARY_PATH"}) settings.set(name, debug_environment_.get(name));
        embed_recipes(nvcc, settings, output_);
    }

    void record_success(const std::string& refusal) const {
        if (!refusal.empty()) {
            journal_.add({Kind::refused, source_, output_, refusal});
        } else {
            for (const Path& source : compilation_.sources) {
                journal_.add({wants_debug_ ? Kind::debug : Kind::left_out, resolved(source), output_});
            }
        }
        if (compilation_.links) journal_.add({Kind::linked, {}, output_});
        if (!keeps_record()) return;

        ObjectRecord record{{output_, stamp_of(output_)}, source_, command_digest(), wants_debug_, true, refusal};
        std::vector<Path> inputs = compilation_.sources;
        std::ranges::copy(compilation_.other_inputs, std::back_inserter(inputs));
        std::ranges::copy_if(compilation_.archives, std::back_inserter(inputs), is_file);
        if (!source_.empty()) {
            // Each of several sources would overwrite the list.
            const auto list = read_file(compilation_.lists_headers ? compilation_.header_list : header_list_.path());
            record.knows_headers = list && compilation_.sources.size() == 1;
            record.is_reusable = record.knows_headers && !compilation_.links && !compilation_.has_side_outputs;
            if (compilation_.lists_headers) record.header_list = list.value_or("");
            std::ranges::move(parse_dependency_file(list.value_or("")), std::back_inserter(inputs));
        }
        for (const Path& input : std::set<Path>(inputs.begin(), inputs.end()))
            record.inputs.push_back(fingerprint_of_input(here_ / input));
        records().save(record);
    }

    // One that has changed since the compiler started matches no file, as it is not known which version was read.
    [[nodiscard]] Fingerprint fingerprint_of_input(const Path& file) const {
        std::error_code ignored;
        const auto changed = std::filesystem::last_write_time(file, ignored);
        if (changed > start_ && changed <= std::filesystem::file_time_type::clock::now()) return {file, "unknown"};
        return Fingerprint::of(file);
    }

    [[nodiscard]] bool keeps_record() const { return !settings_.object_records.empty() && !output_.empty(); }
    [[nodiscard]] ObjectRecords records() const { return ObjectRecords(settings_.object_records); }

    [[nodiscard]] std::string command_digest() const {
        return digest_of(format_response_file({here_}) + format_response_file(surroundings_of(command_)) +
                         format_response_file(command_.launcher_words) + format_response_file(words_));
    }

    const CompilerCommand& command_;
    const ShimSettings& settings_;
    Journal journal_;
    ScratchFile header_list_;
    ScratchFile response_file_;
    Path here_ = std::filesystem::current_path();
    std::filesystem::file_time_type start_ = std::filesystem::file_time_type::clock::now();
    Environment debug_environment_ = Environment::current();

    Words given_;  // The arguments, with their response files expanded.
    Words words_;  // Those, and what nvcc would add from its environment.
    Compilation compilation_;
    Path source_;  // The first one, or empty.
    Path output_;
    bool wants_debug_ = true;
};

}  // namespace

std::optional<int> compile_for_debugging(const CompilerCommand& command, const ShimSettings& settings,
                                         const Path& shim_folder) {
    return ShimmedCompiler(command, settings, shim_folder).run();
}

}  // namespace pycudadbg::core
