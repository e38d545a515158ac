#pragma once

#include <map>
#include <set>
#include <vector>

#include "core/binary/library.hpp"
#include "core/process/private_folder.hpp"
#include "core/stack/user_code.hpp"
#include "gdb/api/breakpoints.hpp"
#include "gdb/mi/client.hpp"
#include "runtime/shared/protocol.hpp"

namespace pycudadbg::gdb {

// Whether a breakpoint at this location may have host code in the library.
bool may_hold(const core::Library& library, const Location& location, const core::UserCode& user_code);

// cuda-gdb takes over a GPU that is already in use only as it attaches, and only if it comes upon the driver then.
// Given the driver any earlier, it greets it before it can write to the process, and is turned away.
struct DriverInUse {
    core::LibraryPointer library;
    std::vector<std::string> first_commands;
};

std::optional<DriverInUse> driver_in_use(core::ProcessId pid, const core::Libraries& libraries,
                                         core::PrivateFolder& folder);

struct SymbolFile {
    core::Path path;
    std::string command;  // That has the debugger read it.
};

// Nothing if the debugger cannot have it.
std::optional<SymbolFile> debug_info_to_read(const core::Library& library, const core::DebuggerProgram& debugger,
                                             core::PrivateFolder& folder);

// Whether it is one name, for which the debugger has debug info in the frame that it has selected.
bool is_known_name(MiClient& debugger, std::string_view text);

// Decides how much of each library the debugger reads, and gives it that. It reads nothing else, as every library that
// it holds makes each of its commands and stops slower.
class Symbols {
public:
    // Around reading a library that was parked: see Resolvers.
    struct Unparking {
        std::function<void(const core::Library&)> before;
        std::function<void()> after;
    };

    Symbols(MiClient& debugger, core::Libraries& libraries, const Breakpoints& breakpoints,
            const core::UserCode& user_code, core::PrivateFolder& folder, bool may_use_gpu, Unparking unparking,
            core::FindingSink report)
        : debugger_(debugger),
          libraries_(libraries),
          breakpoints_(breakpoints),
          user_code_(user_code),
          folder_(folder),
          may_use_gpu_(may_use_gpu),
          unparking_(std::move(unparking)),
          report_(std::move(report)) {}

    // The GPU driver, which the debugger has found by itself.
    void adopt_driver(const core::LibraryPointer& library);
    // A library that it read before it attached.
    void adopt(const core::LibraryPointer& library, const SymbolFile& file);
    // These two only take note, and say whether the program must stop for sync().
    protocol::Answer library_opened(const core::LibraryPointer& library);
    protocol::Answer library_closed(const core::LibraryPointer& library);
    // Forgets closed libraries, and loads what the breakpoints and cuda-gdb need. Of many, it loads a batch at a time.
    void sync();
    [[nodiscard]] bool has_more_to_load() const { return !wanted_.empty(); }

    // For the frames at this stop that have this code: the whole library if it is the user's, and else enough of its
    // unwind table.
    void load_for_stack(const core::LibraryPointer& library, const std::set<core::Address>& code);
    void load_in_full(const core::LibraryPointer& library);
    void load_unwind_table(const core::LibraryPointer& library);
    // The C and C++ run-time libraries, by name only. gdb needs them to see a throw, and to call functions.
    void load_runtime_libraries();
    void load_users_libraries();
    // The same if there are few, and else those that it may be about.
    void load_for_command(std::string_view command);
    // For each name in the expression that the debugger does not know, the library that exports it.
    void load_exporters_of(std::string_view expression);

    // If the debugger holds too many of the user's libraries, those that it needs only for their breakpoints.
    [[nodiscard]] std::set<core::LibraryPointer> spare_libraries() const;
    void park(const core::LibraryPointer& library);
    // For good. Call it before the debugger counts hits or runs the program by itself, as it does not know our traps.
    void stop_parking();
    void on_resume() { on_stack_.clear(); }

    // It grows whenever the debugger gains or loses symbols.
    [[nodiscard]] int version() const { return version_; }
    // Of the libraries in which this breakpoint may have code, those that the debugger has read.
    [[nodiscard]] std::vector<core::LibraryPointer> holders_of(int breakpoint) const;
    // Whether the debugger can find code in the GPU's modules, of which we know nothing.
    [[nodiscard]] bool has_gpu_driver() const { return has_gpu_driver_; }
    [[nodiscard]] bool has_symbols_of(const core::LibraryPointer& library) const;
    [[nodiscard]] bool has_debug_info_of(const core::LibraryPointer& library) const;
    // The library whose symbols the debugger knows by this path, or null.
    [[nodiscard]] core::LibraryPointer library_given_as(const core::Path& path) const;

private:
    enum class Detail { none, names, full };

    struct Given {
        Detail detail = Detail::none;
        bool can_unwind = false;
        bool was_rejected = false;
        core::Path symbols{};
        core::Path unwind_copy{};
        int version = 0;  // When it was read.
    };

    // What the debugger has of a large unwind table, until it has all.
    struct Excerpt {
        std::set<std::uint64_t> code;
        int editions = 0;
    };

    void prepare_for(int number, const Breakpoint& breakpoint);
    void keep(const core::LibraryPointer& library);
    void unload(const core::LibraryPointer& library);
    void load(const core::LibraryPointer& library, Detail detail);
    void load_exporter_of(std::string_view name);
    bool load_excerpt(const core::LibraryPointer& library, const std::set<core::Address>& code);
    Excerpt unload_excerpt(const core::LibraryPointer& library);
    void add_unwind_file(const core::Path& path, const core::Library& library);
    core::Path unwind_path_for(const core::Library& library);
    void remove_symbols(const Given& given, const core::Library& library);
    void remove_file_with(std::string_view section, const core::Library& library);

    [[nodiscard]] bool is_users(const core::LibraryPointer& library) const;
    [[nodiscard]] bool is_needed_driver(const core::Library& library) const;

    MiClient& debugger_;
    core::Libraries& libraries_;
    const Breakpoints& breakpoints_;
    const core::UserCode& user_code_;
    core::PrivateFolder& folder_;
    bool may_use_gpu_;
    Unparking unparking_;
    core::FindingSink report_;
    std::map<core::LibraryPointer, Given> given_;
    std::map<core::LibraryPointer, Excerpt> excerpts_;
    std::map<core::LibraryPointer, int> times_read_;
    std::set<core::LibraryPointer> wanted_;
    std::set<core::LibraryPointer> closed_;
    std::set<core::LibraryPointer> parked_;
    std::set<core::LibraryPointer> on_stack_;
    std::set<core::LibraryPointer> kept_;                    // For an expression or a command.
    std::map<int, std::set<core::LibraryPointer>> holders_;  // By breakpoint, once the loaded ones have been searched.
    std::set<std::string> searched_names_;                   // Since the last library was opened.
    mutable std::map<core::LibraryPointer, bool> is_users_;
    std::optional<int> synced_breakpoints_;  // Their version, unless a library has been opened since.
    int version_ = 0;
    bool has_gpu_driver_ = false;
    bool may_park_ = true;
    bool reads_all_ = false;  // The user may have defined commands.
};

}  // namespace pycudadbg::gdb
