#pragma once

#include <set>

#include "core/process/child.hpp"
#include "core/process/private_folder.hpp"

namespace pycudadbg::core {

// A small process that holds a program in its debugger's place, and makes that debugger's ptrace calls.
//
// When a tracer dies, Linux lets the program go at once and as it is: into the next breakpoint, or into the middle of
// an instruction. Nobody can step in before that. So the debugger, which is large and does die, is not the tracer.
// Without a debugger, the program's threads wait at any breakpoint that they meet. Then the next debugger takes them
// over, or they are mended and let go. That also happens if we are killed.
class Tracer {
public:
    explicit Tracer(PrivateFolder& folder);
    Tracer(const Tracer&) = delete;
    Tracer& operator=(const Tracer&) = delete;

    // Its debugger must have gone. It returns once the program has been let go.
    ~Tracer();

    // Makes a debugger with this environment attach through it.
    void inject_into(Environment& environment) const;

    // From here to end_handover(), the program stays held when its debugger detaches, for the next one. A thread that
    // runs into the trap at a gate is kept there, and no debugger hears of it.
    void begin_handover(const std::set<Address>& gates);
    void end_handover();

    [[nodiscard]] bool has_died() { return child_.try_wait().has_value(); }

private:
    Path socket_;
    Path proxy_library_;
    Pipe lifeline_;
    Descriptor handover_;  // The gates and a null, or nothing.
    Child child_;
};

}  // namespace pycudadbg::core
