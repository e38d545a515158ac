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

// Whether a breakpoint at this location may have code in the library.
bool may_hold(const core::Library& library, const Location& location, const core::UserCode& user_code);

// cuda-gdb takes over a GPU that is already in use only as it attaches, and only if it comes upon the driver then.
// Given the driver any earlier, it greets it before it can write to the process, and is turned away.
struct DriverInUse {
    core::LibraryPointer library;
    std::vector<std::string> first_commands;
};

std::optional<DriverInUse> driver_in_use(core::ProcessId pid, core::Libraries& libraries, core::PrivateFolder& folder);

// Whether it is one name, for which the debugger has debug info in the frame that it has selected.
bool is_known_name(MiClient& debugger, std::string_view text);

// Decides how much of each library the debugger reads, and gives it that. It reads nothing else.
class Symbols {
public:
    Symbols(MiClient& debugger, core::Libraries& libraries, const Breakpoints& breakpoints,
            const core::UserCode& user_code, core::PrivateFolder& folder, bool may_use_gpu)
        : debugger_(debugger),
          libraries_(libraries),
          breakpoints_(breakpoints),
          user_code_(user_code),
          folder_(folder),
          may_use_gpu_(may_use_gpu) {}

    // One that the debugger has found by itself.
    void adopt(const core::LibraryPointer& library);

    // These two only take note, and say whether the program must stop for sync().
    protocol::Answer library_opened(const core::LibraryPointer& library);
    protocol::Answer library_closed(const core::LibraryPointer& library);

    // Loads what the breakpoints and cuda-gdb need, and forgets closed libraries.
    void sync();

    void load_users_libraries();
    void load_if_users(const core::LibraryPointer& library);

    // The C and C++ run-time libraries, by name only. gdb needs them to see a throw, and to call functions.
    void load_runtime_libraries();

    // For each name in the expression that the debugger does not know, the library that exports it.
    void load_exporters_of(std::string_view expression);

    void load_in_full(const core::LibraryPointer& library);
    void load_unwind_table(const core::LibraryPointer& library);

    [[nodiscard]] bool has_symbols_of(const core::LibraryPointer& library) const;
    [[nodiscard]] bool has_debug_info_of(const core::LibraryPointer& library) const;

    // The library whose symbols the debugger knows by this path, or null.
    [[nodiscard]] core::LibraryPointer library_given_as(const core::Path& path) const;

private:
    enum class Detail { none, names, full };

    struct Given {
        Detail detail = Detail::none;
        bool can_unwind = false;
        core::Path symbols;
        core::Path unwind_copy;
    };

    void load(const core::LibraryPointer& library, Detail detail);
    void load_exporter_of(std::string_view name);
    void remove_file_with(std::string_view section, const core::Library& library);
    [[nodiscard]] bool is_needed_driver(const core::Library& library) const;

    MiClient& debugger_;
    core::Libraries& libraries_;
    const Breakpoints& breakpoints_;
    const core::UserCode& user_code_;
    core::PrivateFolder& folder_;
    bool may_use_gpu_;

    std::map<core::LibraryPointer, Given> given_;
    std::set<core::LibraryPointer> wanted_;
    std::set<core::LibraryPointer> closed_;
    std::set<core::LibraryPointer> judged_;  // Already asked whether they are the user's.
    std::set<std::string> searched_names_;   // Since the last library was opened.
    std::set<int> searched_for_;             // Breakpoints that the loaded libraries were searched for.
};

}  // namespace pycudadbg::gdb
