#undef _FORTIFY_SOURCE  // Or <stdio.h> has an fprintf of its own.
#include "runtime/cuda/fault_wait.hpp"

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "runtime/shared/call_log.hpp"
#include "runtime/support/channel.hpp"

namespace pycudadbg::runtime {
namespace {

std::atomic<int> threads_asking;
std::atomic<char*> changed_value;
std::atomic<bool> was_asked_for;

bool is_notice_of_wait(const char* format) {
    return std::strstr(format, call_log::fault_wait_variable) != nullptr && std::strstr(format, "PID") != nullptr;
}

}  // namespace

// In place, as setenv is not safe beside other threads. The launcher has set it to 0.
void ask_for_fault_wait() {
    ++threads_asking;
    was_asked_for = true;
    char* value = std::getenv(call_log::fault_wait_variable);
    if (value != nullptr && *value == '0') *(changed_value = value) = '1';
}

void stop_asking_for_fault_wait() {
    if (--threads_asking > 0) return;
    if (char* value = changed_value.exchange(nullptr)) *value = '0';
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" [[gnu::visibility("default")]] int fprintf(FILE* stream, const char* format, ...) {
    if (was_asked_for && stream == stderr && is_notice_of_wait(format) && report(protocol::GpuFaulted{})) return 0;
    std::va_list arguments;
    va_start(arguments, format);
    const int result = std::vfprintf(stream, format, arguments);
    va_end(arguments);
    return result;
}

}  // namespace pycudadbg::runtime
