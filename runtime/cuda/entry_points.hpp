// The stubs that the program is given in place of the driver's functions, whichever way it finds them.
#pragma once

#include <algorithm>
#include <atomic>
#include <string_view>

#include "runtime/arch/processor.hpp"
#include "runtime/cuda/roles.hpp"
#include "runtime/shared/call_log.hpp"

namespace pycudadbg::runtime {

using processor::Arguments;

struct WaitShape;

// One name has one of these for each of its ABIs.
struct EntryPoint {
    std::atomic<void*> function;  // The driver's. The next four are set before it.
    Role role{};
    bool has_per_thread_stream = false;  // That is what stream 0 means.
    int cuda_version = 0;                // As given to cuGetProcAddress, or 0.
    call_log::Name symbol{};

    // For the current record.
    std::atomic<unsigned> prepared_for;
    void* replacement = nullptr;
    bool is_overridden = false;
    const WaitShape* wait_shape = nullptr;
    std::optional<std::size_t> stream_argument;

    [[nodiscard]] std::string_view name() const { return base_name(symbol.data()); }
    [[nodiscard]] bool has_narrow_arguments() const;
    [[nodiscard]] std::uint32_t index() const;
};

// The one that was called. Null if the driver is not loaded, or lacks it.
EntryPoint* entry_point_for(const Arguments& arguments);

// The stub to hand out for a function of the driver, or else the function itself.
void* stub_for(void* function, const char* symbol, int cuda_version, bool has_per_thread_stream);

// The driver's own, or null.
void* driver_function(const char* symbol);

// As dlsym gives it to a program that is not watched.
void* function_in(void* library, const char* symbol);

// For a function that we stand in for: the one that the code at this address would have called. Null if there is none.
void* function_for_caller(const void* caller, const char* symbol);

// One that we call ourselves. It is looked up once.
template <class... Parameters>
struct DriverFunction {
    const char* symbol = nullptr;
    std::atomic<void*> function{};
    std::atomic<bool> was_looked_up{};

    int operator()(Parameters... arguments) {
        if (!was_looked_up) {
            function = driver_function(symbol);
            was_looked_up = true;
        }
        return function == nullptr ? cuda_not_found
                                   : reinterpret_cast<int (*)(Parameters...)>(function.load())(arguments...);
    }
};

std::uint64_t count_missed_entry_points();

// Cut to fit.
template <std::size_t Size>
void copy_text(std::string_view text, std::array<char, Size>& to) {
    *std::copy_n(text.begin(), std::min(text.size(), Size - 1), to.begin()) = '\0';
}

}  // namespace pycudadbg::runtime
