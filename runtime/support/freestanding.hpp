// What the runtime needs in place of libc. An audit library that used libc would bring a second copy
// into the process, whose thread-local storage crowds out libgomp's on older systems.
#pragma once

#include <array>
#include <initializer_list>
#include <string_view>

// What glibc's pthread_atfork calls.
extern "C" [[gnu::weak]] int __register_atfork(void (*before)(), void (*in_parent)(), void (*in_child)(),
                                               void* library);

namespace pycudadbg::runtime {

// A system call, repeated if a signal interrupts it. An error is a negative errno.
long call(long number, long first = 0, long second = 0, long third = 0, long fourth = 0, long fifth = 0,
          long sixth = 0);

inline long word(const void* pointer) { return reinterpret_cast<long>(pointer); }

// Empty if it is not set.
std::string_view variable(const char* const* environment, std::string_view name);

class PathBuffer {
public:
    // Joins the parts. If they do not fit, the path is empty.
    const char* assign(std::initializer_list<std::string_view> parts);

    [[nodiscard]] const char* c_str() const { return letters_.data(); }
    [[nodiscard]] std::string_view view() const { return c_str(); }

private:
    std::array<char, 4096> letters_{};
};

}  // namespace pycudadbg::runtime
