// Python stacks, read from outside the process with no code run in it.
#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "core/binary/library.hpp"
#include "core/python/layout.hpp"
#include "core/util/finding.hpp"

namespace pycudadbg::core {

struct PythonFrame {
    std::string function;
    std::string file;
    int line = 0;
    Address address{};
};

// The frames that one call of the eval loop runs, innermost first.
struct EvalLoop {
    Address anchor;  // An address within that call's native frame. Null if it is not known.
    std::vector<PythonFrame> frames;
};

struct PythonStack {
    std::vector<EvalLoop> loops;  // Innermost first.
    bool complete = true;
};

struct PythonRuntime {
    Address address;
    PythonLayout layout;
};

// `what` says which Python it is.
Finding unsupported_python(std::string_view what);

// The interpreter among these libraries, or the reason why its frames cannot be read.
std::variant<PythonRuntime, Finding> find_python_runtime(const Libraries& libraries, const Memory& memory);

// The thread states of each thread, by its pthread_t. A thread has one for each interpreter it has entered.
using ThreadStates = std::multimap<Address, Address>;
ThreadStates read_thread_states(const PythonRuntime& runtime, const Memory& memory);

PythonStack read_python_stack(const PythonLayout& layout, const Memory& memory, Address thread_state);

// All that one thread runs, in whichever interpreters.
PythonStack read_python_stack(const PythonLayout& layout, const Memory& memory, const ThreadStates& states,
                              Address pthread);

// The main interpreter's state. Null before it has started.
Address main_interpreter(const PythonRuntime& runtime, const Memory& memory);

// Their pthread_t. Subinterpreters can have a GIL each.
std::vector<Address> read_gil_holders(const PythonRuntime& runtime, const Memory& memory);

}  // namespace pycudadbg::core
