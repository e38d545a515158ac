#include "gdb/symbols/symbols.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/binary/generated_code.hpp"
#include "core/binary/split_dwarf.hpp"
#include "core/binary/symbol_table.hpp"
#include "core/binary/unwind_copy.hpp"
#include "core/doctor/gpu.hpp"
#include "core/process/proc.hpp"
#include "core/util/bytes.hpp"
#include "core/util/expression.hpp"
#include "core/util/python_text.hpp"
#include "core/util/text.hpp"
#include "gdb/symbols/mentions.hpp"
#include "gdb/symbols/readable_files.hpp"
#include "gdb/symbols/spellings.hpp"

namespace pycudadbg::gdb {

using core::LibraryPointer;
using protocol::Answer;

namespace {

constexpr std::size_t few_libraries = 16;
// A library that is needed again and again stays, as reading it costs more than holding it.
constexpr int most_readings = 3;
constexpr std::size_t smallest_excerpted_table = 1U << 20U;
// Each makes the debugger bind its breakpoints again, so a library that is met in many places is given whole.
constexpr int most_editions = 8;

// With -o, gdb would bind the breakpoints once at the file's own addresses and then move them, which
// takes twice as long and can leave them in the wrong place.
std::string adding(const core::Path& path, const core::ElfFile& file, const core::Library& library,
                   std::string_view options = "") {
    std::string command = fmt::format("add-symbol-file {}{}", path.string(), options);
    for (const auto& [name, address] : file.loaded_sections()) {
        if (core::PrivateFolder::is_plain(name))
            command += fmt::format(" -s {} {:#x}", name, library.load_bias() + address);
    }
    return command;
}

core::Finding unreadable(const core::Library& library, std::string_view debuggers_words) {
    return core::warning("module.unreadable",
                         fmt::format("the debugger cannot read {}, so it has no breakpoints or variables there: {}",
                                     library.path().filename().string(), core::trim(debuggers_words)),
                         "build or install it again, or try another debugger with --debugger");
}

bool has_dwarf_5_package(const core::Library& library) {
    const auto package = core::ElfFile::open(core::package_path_for(library.path()));
    return package && core::first_of<std::uint16_t>(package->section(".debug_cu_index").bytes) == 5;
}

bool is_fit_for(const core::DebuggerProgram& debugger, const core::Library& library) {
    const core::DebugInfo& debug_info = *library.debug_info();
    // gdb refuses the whole file if what dwz took from it is missing.
    if (debug_info.supplement() && !debug_info.supplement()->file) return false;
    // gdb 13 crashes on one, which would end the program.
    if (!debugger.is_cuda && core::major_of(debugger.version) < 14 && has_dwarf_5_package(library)) return false;
    // In Numba's optimised code, debug info gives variables the zeros with which they started.
    return library.path() != core::generated_code_name || std::ranges::all_of(debug_info.units(), [](const auto& unit) {
               return unit.quality == core::DebugInfo::Quality::full;
           });
}

// Of a Python file, a library from `load_inline` has only the strings.
bool is_in_other_text(const core::DebugInfo& debug_info, const Location& location) {
    if (!is_python_file(location.file) || location.line == 0) return false;
    const core::Path source = debug_info.sources_ending_in(location.file).front().path;
    const auto code = debug_info.first_line_from(location.file, location.line);
    const auto string = core::code_string_around(source, location.line);
    return !code || (string.contains(location.line) ? !string.contains(*code)
                                                    : core::code_string_around(source, *code).contains(*code));
}

}  // namespace

std::optional<DriverInUse> driver_in_use(core::ProcessId pid, const core::Libraries& libraries,
                                         core::PrivateFolder& folder) {
    for (const auto& library : libraries.loaded()) {
        if (!library->is_gpu_driver()) continue;
        const core::Path file = path_for_debugger(library->file(), folder);
        const core::Path links = folder.reserve("driver").parent_path();
        for (const core::Path& name : {core::Path("libcuda.so"), core::Path("libcuda.so.1"), file.filename()})
            core::replace_link(links / name, file);
        // It looks for libraries only if it has an executable, and of those it will find just this one. It would
        // find those that have relative names too, from our folder.
        return DriverInUse{
            library,
            {"set exec-file-mismatch off", "exec-file " + core::proc_path(pid, "exe").string(),
             "set solib-search-path " + links.string(), "set auto-solib-add on", "cd " + links.string()}};
    }
    return std::nullopt;
}

bool is_known_name(MiClient& debugger, std::string_view text) {
    if (!std::ranges::all_of(text, [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; }))
        return false;
    const Reply type = debugger.try_console(fmt::format("whatis {}", text));
    return !type.error && !core::contains(type.output, "no debug info");
}

bool may_hold(const core::Library& library, const Location& location, const core::UserCode& user_code) {
    // Only the user's own Python is likely to have been compiled, as by Cython.
    if (library.is_runtime() || (is_python_file(location.file) && !user_code.owns(library))) return false;
    const core::DebugInfo* debug_info = library.debug_info();
    if (!location.file.empty())
        return debug_info != nullptr && debug_info->has_source(location.file) &&
               !is_in_other_text(*debug_info, location) && !library.is_device_line(location.file, location.line);
    if (location.function.empty()) return false;

    // Only debug info knows inlined functions, so gdb does the looking.
    const bool is_users = user_code.owns(library);
    if (is_users && debug_info != nullptr) return true;

    // In glue the name must be whole: `add` is no reason to spend seconds reading PyTorch for at::add.
    const std::string wanted = plain_function_name(location);
    return std::ranges::any_of(core::functions_named_like(library.symbol_file(), wanted), [&](const std::string& name) {
        return core::replace_all(name, "(anonymous namespace)::", "") == wanted ||
               (is_users && name.ends_with("::" + wanted));
    });
}

std::optional<SymbolFile> debug_info_to_read(const core::Library& library, const core::DebuggerProgram& debugger,
                                             core::PrivateFolder& folder) {
    if (library.debug_info() == nullptr || !is_fit_for(debugger, library)) return std::nullopt;
    const core::Path file = debug_info_for_debugger(library, folder);
    return SymbolFile{file, adding(file, library.debug_info()->file(), library)};
}

void Symbols::adopt(const LibraryPointer& library, const SymbolFile& file) {
    // It may have refused the file, and is then given it again to say why.
    const std::uint64_t code = library->load_bias() + library->file().section(".text").address;
    if (!core::contains(debugger_.try_console(fmt::format("info symbol {:#x}", code)).output, " in section ")) return;
    given_[library] = {.detail = Detail::full, .can_unwind = true, .symbols = file.path, .version = ++version_};
    ++times_read_[library];
}

void Symbols::adopt_driver(const LibraryPointer& library) {
    debugger_.try_execute("-environment-cd " + mi_quote(std::filesystem::current_path().native()));
    given_[library] = {.detail = Detail::full, .can_unwind = true};
    keep(library);
    has_gpu_driver_ = true;
}

Answer Symbols::library_opened(const LibraryPointer& library) {
    searched_names_.clear();
    synced_breakpoints_.reset();
    const bool is_new_driver = is_needed_driver(*library) && !given_.contains(library);
    bool is_wanted = is_new_driver;
    for (const auto& [number, breakpoint] : breakpoints_.all()) {
        if (breakpoint.was_dropped || !may_hold(*library, breakpoint.location, user_code_)) continue;
        is_wanted = true;
        if (const auto known = holders_.find(number); known != holders_.end()) known->second.insert(library);
    }
    if (!is_wanted) return Answer::proceed;
    wanted_.insert(library);
    return is_new_driver ? Answer::stop_twice : Answer::stop;
}

Answer Symbols::library_closed(const LibraryPointer& library) {
    wanted_.erase(library);
    parked_.erase(library);
    for (auto& [number, holders] : holders_) holders.erase(library);
    if (!given_.contains(library)) return Answer::proceed;
    closed_.insert(library);
    return Answer::stop;
}

void Symbols::sync() {
    for (const auto& library : std::exchange(closed_, {})) unload(library);
    if (std::exchange(synced_breakpoints_, breakpoints_.version()) != breakpoints_.version()) {
        for (const auto& [number, breakpoint] : breakpoints_.all()) prepare_for(number, breakpoint);
    }
    for (std::size_t count = 0; count < few_libraries && !wanted_.empty(); ++count)
        load_in_full(wanted_.extract(wanted_.begin()).value());
}

void Symbols::prepare_for(int number, const Breakpoint& breakpoint) {
    if (!breakpoint.was_dropped && holders_.try_emplace(number).second) {
        for (const auto& library : libraries_.loaded()) {
            if (may_hold(*library, breakpoint.location, user_code_)) holders_[number].insert(library);
        }
        wanted_.insert(holders_[number].begin(), holders_[number].end());
    }
    const std::string& condition = breakpoint.location.condition;
    if (condition.empty() || (is_python_file(breakpoint.location.file) && holders_[number].empty())) return;
    stop_parking();
    load_users_libraries();
    if (core::contains(condition, "(")) load_runtime_libraries();  // It may call strcmp.
    for (const std::string_view token : core::tokens_of(condition)) {
        if (token.starts_with("Py") || token.starts_with("_Py")) load_exporter_of(token);
    }
}

void Symbols::load_for_stack(const LibraryPointer& library, const std::set<core::Address>& code) {
    on_stack_.insert(library);
    if (is_users(library)) load_in_full(library);
    if (!given_[library].can_unwind && !load_excerpt(library, code)) load_unwind_table(library);
}

void Symbols::load_users_libraries() {
    for (const auto& library : libraries_.loaded()) {
        if (is_users(library)) keep(library);
    }
}

void Symbols::load_for_command(std::string_view command) {
    if (!core::is_repeatable(command)) stop_parking();
    reads_all_ = reads_all_ || may_search_all_symbols(command);
    const auto libraries = libraries_.loaded();
    std::size_t count = 0;
    const auto is_one_too_many = [&](const LibraryPointer& library) {
        return is_users(library) && ++count > few_libraries;
    };
    if (reads_all_ || std::ranges::none_of(libraries, is_one_too_many)) return load_users_libraries();
    const auto words = words_in(arguments_of(command));
    for (const auto& library : libraries) {
        if (!words.empty() && is_users(library) && may_be_about(*library, words)) keep(library);
    }
}

void Symbols::keep(const LibraryPointer& library) {
    kept_.insert(library);
    load_in_full(library);
}

void Symbols::park(const LibraryPointer& library) {
    unload(library);
    parked_.insert(library);
}

void Symbols::stop_parking() {
    may_park_ = false;
    while (!parked_.empty()) load_in_full(LibraryPointer(*parked_.begin()));
}

std::set<LibraryPointer> Symbols::spare_libraries() const {
    if (!may_park_) return {};
    std::map<int, LibraryPointer> by_age;
    for (const auto& [library, given] : given_) {
        const bool is_needed = kept_.contains(library) || on_stack_.contains(library);
        if (given.detail == Detail::full && !is_needed && is_users(library) &&
            times_read_.at(library) < most_readings && !library->has_fat_binary())
            by_age.emplace(given.version, library);
    }
    std::set<LibraryPointer> spare;
    if (by_age.size() <= few_libraries) return spare;
    while (by_age.size() > few_libraries / 2) spare.insert(by_age.extract(by_age.begin()).mapped());
    return spare;
}

void Symbols::unload(const LibraryPointer& library) {
    const auto entry = given_.extract(library);
    if (!entry) return;
    ++version_;
    unload_excerpt(library);
    remove_symbols(entry.mapped(), *library);
    if (!entry.mapped().unwind_copy.empty()) remove_file_with(".eh_frame", *library);
}

std::vector<LibraryPointer> Symbols::holders_of(int breakpoint) const {
    std::vector<LibraryPointer> read;
    const auto holders = holders_.find(breakpoint);
    if (holders == holders_.end()) return read;
    std::ranges::copy_if(holders->second, std::back_inserter(read),
                         [this](const auto& library) { return has_symbols_of(library); });
    return read;
}

void Symbols::load_runtime_libraries() {
    static constexpr auto names = std::to_array<std::string_view>({"libc.so", "libc-2.", "libgcc_s.", "libstdc++."});
    for (const auto& library : libraries_.loaded()) {
        if (core::starts_with_any(library->path().filename().native(), names)) load(library, Detail::names);
    }
}

void Symbols::load_exporters_of(std::string_view expression) {
    for (const std::string_view word : words_in(expression)) {
        if (core::is_name(word) && !core::contains(word, "::") && !is_known_name(debugger_, word))
            load_exporter_of(word);
    }
}

// The interpreter's debug info gives its functions their types. That of a library such as PyTorch's would take seconds.
void Symbols::load_exporter_of(std::string_view name) {
    if (!searched_names_.emplace(name).second) return;
    for (const auto& library : libraries_.loaded()) {
        if (library->is_runtime() || !library->find_export(name)) continue;
        return load(library, core::UserCode::is_interpreter(*library) ? Detail::full : Detail::names);
    }
}

void Symbols::load_in_full(const LibraryPointer& library) { load(library, Detail::full); }

void Symbols::load_unwind_table(const LibraryPointer& library) {
    Given& given = given_[library];
    if (std::exchange(given.can_unwind, true)) return;
    unload_excerpt(library);
    given.unwind_copy = unwind_path_for(*library);
    core::write_unwind_copy(library->file(), given.unwind_copy);
    add_unwind_file(given.unwind_copy, *library);
}

bool Symbols::load_excerpt(const LibraryPointer& library, const std::set<core::Address>& code) {
    if (library->file().section(".eh_frame").bytes.size() < smallest_excerpted_table) return false;
    std::set<std::uint64_t> wanted;
    for (const core::Address address : code) wanted.insert(address.value - library->load_bias());
    if (excerpts_.contains(library) && std::ranges::includes(excerpts_.at(library).code, wanted)) return true;

    Excerpt excerpt = unload_excerpt(library);
    excerpt.code.merge(wanted);
    const core::Path path = unwind_path_for(*library);
    if (++excerpt.editions > most_editions || !core::write_unwind_excerpt(library->file(), excerpt.code, path))
        return false;
    add_unwind_file(path, *library);
    excerpts_[library] = std::move(excerpt);
    return true;
}

Symbols::Excerpt Symbols::unload_excerpt(const LibraryPointer& library) {
    auto entry = excerpts_.extract(library);
    if (!entry) return {};
    remove_file_with(".eh_frame", *library);
    return std::move(entry.mapped());
}

// Not the library's own name, by which cuda-gdb would take it for the driver.
core::Path Symbols::unwind_path_for(const core::Library& library) {
    return folder_.reserve("unwind-" + library.path().filename().native());
}

void Symbols::add_unwind_file(const core::Path& path, const core::Library& library) {
    if (const auto file = core::ElfFile::open(path)) debugger_.console(adding(path, *file, library));
}

bool Symbols::has_symbols_of(const LibraryPointer& library) const {
    return given_.contains(library) && given_.at(library).detail != Detail::none;
}

bool Symbols::has_debug_info_of(const LibraryPointer& library) const {
    const auto found = given_.find(library);
    return found != given_.end() && found->second.detail == Detail::full && library->debug_info() != nullptr;
}

LibraryPointer Symbols::library_given_as(const core::Path& path) const {
    for (const auto& [library, given] : given_) {
        if (!path.empty() && (given.symbols == path || library->symbol_file().path() == path)) return library;
    }
    return nullptr;
}

void Symbols::load(const LibraryPointer& library, Detail detail) {
    const bool was_parked = parked_.erase(library) > 0;
    if (was_parked) {
        detail = Detail::full;
        unparking_.before(*library);
    }
    Given& given = given_[library];
    if (given.detail >= detail || given.was_rejected) return;
    unload_excerpt(library);
    remove_symbols(given, *library);
    given.detail = detail;
    given.version = ++version_;
    ++times_read_[library];

    const core::DebugInfo* debug_info = detail == Detail::full ? library->debug_info() : nullptr;
    const core::ElfFile& file = debug_info != nullptr ? debug_info->file() : library->file();
    const bool has_names_only =
        detail == Detail::names || (debug_info != nullptr && !is_fit_for(debugger_.program(), *library));
    given.symbols =
        debug_info != nullptr ? debug_info_for_debugger(*library, folder_) : path_for_debugger(file, folder_);
    const Reply reply =
        debugger_.try_console(adding(given.symbols, file, *library, has_names_only ? " -readnever" : ""));
    if (reply.error) {
        given = {.was_rejected = true, .unwind_copy = given.unwind_copy};
        report_(unreadable(*library, *reply.error));
    } else if (is_needed_driver(*library)) {
        has_gpu_driver_ = true;
    }

    // -readnever skips the unwind table too, and a debug file from `objcopy --only-keep-debug` has none.
    given.can_unwind = !given.unwind_copy.empty() || (!reply.error && !has_names_only && file.has_section(".eh_frame"));
    load_unwind_table(library);
    if (was_parked) unparking_.after();
}

void Symbols::remove_symbols(const Given& given, const core::Library& library) {
    if (given.symbols.empty()) return;
    // For its names gdb had the library, and may have found the debug file by itself. By address it takes out that one
    // alone, and crashes.
    const bool has_two_files = given.detail == Detail::names && &library.symbol_file() != &library.file();
    if (!has_two_files) return remove_file_with(".text", library);
    debugger_.console("remove-symbol-file " + core::shell_quote(core::resolved(given.symbols).native()));
}

// Not by name, as gdb knows a file by where its links lead. An unwind copy's .text is empty, and so never matches.
void Symbols::remove_file_with(std::string_view section, const core::Library& library) {
    if (const auto found = library.file().section(section); !found.bytes.empty())
        debugger_.console(fmt::format("remove-symbol-file -a {:#x}", library.load_bias() + found.address));
}

bool Symbols::is_users(const LibraryPointer& library) const {
    const auto [verdict, is_new] = is_users_.try_emplace(library);
    if (is_new) verdict->second = user_code_.owns(*library);
    return verdict->second;
}

bool Symbols::is_needed_driver(const core::Library& library) const {
    return debugger_.has_gpu() && may_use_gpu_ && library.is_gpu_driver();
}

}  // namespace pycudadbg::gdb
