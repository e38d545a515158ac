#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/binary/library.hpp"
#include "core/util/ids.hpp"

namespace pycudadbg::core {

enum class Language { cuda, native, python };

struct Frame {
    Language language = Language::native;
    std::string function{};
    Path file{};  // Empty if it is not known.
    int line = 0;
    bool user = false;  // The rest is glue.

    Address python_frame{};  // Null for one that is only in a traceback.
    SourceLines source{};    // For Python code that has no plain file, if its source is known.

    // Native frames only.
    LibraryPointer library{};  // Null in a stack that was read from a report.
    Path library_path{};
    Address pc{};
    AddressRange extent{};  // Its part of the thread's stack, shared with the calls inlined into it.

    // How the debugger that reported it knows it. Thread 0 is the GPU thread in focus.
    // A Python frame has a level only if the agent is holding its thread, and the level is the agent's.
    int debugger_thread = 0;
    std::optional<int> debugger_level{};
};

// Whether it is one of the program's own Python frames, and has not ended. The agent counts frames so.
bool is_running_python(const Frame& frame);

// A place where the frames on either side are not simply callee and caller.
struct Seam {
    std::size_t before_frame = 0;
    std::string text;
    bool is_gap = false;  // Frames are missing here, or their order is unknown.
};

struct Stack {
    std::vector<Frame> frames;  // Innermost first.
    std::vector<Seam> seams;
};

// What a thread that has stopped for a Python exception shows, beside or instead of the frames that are running.
struct Traceback {
    std::vector<Frame> unwound{};  // If the exception has ended them, they stand for the stack.
    Stack causes{};                // Each after a seam that names it.
};

// The innermost frame that is the user's, else 0.
std::size_t first_user_frame(const Stack& stack);
// That frame itself. A blank one if there are none.
Frame users_frame(const Stack& stack);

}  // namespace pycudadbg::core
