#include "runtime/cuda/callers.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <optional>

#include "runtime/cuda/connection.hpp"

namespace pycudadbg::runtime {
namespace {

call_log::Caller caller_at(void* return_address) {
    call_log::Caller caller{{}, reinterpret_cast<std::uintptr_t>(return_address) - 1};
    // dladdr would search the library's symbols too, which takes milliseconds in PyTorch's.
    dl_iterate_phdr(
        [](dl_phdr_info* library, std::size_t /*size*/, void* context) {
            auto& wanted = *static_cast<call_log::Caller*>(context);
            const std::uint64_t address = wanted.address - library->dlpi_addr;
            for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
                if (segment.p_type != PT_LOAD || address - segment.p_vaddr >= segment.p_memsz) continue;
                wanted = {intern_text(library->dlpi_name), address};
                return 1;
            }
            return 0;
        },
        &caller);
    return caller;
}

constexpr std::size_t most_callers = 12;
using ReturnAddresses = std::array<void*, most_callers + 8>;  // Ours come first.

std::span<void*> unwind_from(std::uintptr_t return_address, ReturnAddresses& stack) {
    const auto frames = std::span(stack).first(backtrace(stack.data(), static_cast<int>(stack.size())));
    const auto first =
        std::ranges::find(frames, return_address, [](void* each) { return reinterpret_cast<std::uintptr_t>(each); });
    return {first, std::min<std::size_t>(frames.end() - first, most_callers)};
}

[[gnu::noinline]] InternId write_callers(InternKey key, std::uintptr_t return_address) {
    ReturnAddresses stack{};
    const auto frames = unwind_from(return_address, stack);
    std::array<call_log::Caller, most_callers> callers{};
    std::ranges::transform(frames, callers.begin(), caller_at);
    return intern(key, {std::as_bytes(std::span(callers.data(), frames.size()))});
}

[[gnu::noinline]] bool was_started_by_autograd() {
    constexpr std::size_t outermost_looked_at = 12;
    std::array<void*, 512> stack{};
    const auto frames = std::span(stack).first(backtrace(stack.data(), stack.size()));
    return std::ranges::any_of(frames.last(std::min(frames.size(), outermost_looked_at)), [](void* frame) {
        Dl_info place{};
        return dladdr(frame, &place) != 0 && place.dli_sname != nullptr &&
               std::string_view(place.dli_sname).starts_with("_ZN5torch8autograd");
    });
}

}  // namespace

InternId native_callers(const processor::Arguments& arguments, InternId python_stack) {
    const InternKey key = InternKey(InternKey::Of::callers)
                              .add(arguments.return_address)
                              .add(reinterpret_cast<std::uintptr_t>(&arguments))
                              .add(static_cast<std::uint64_t>(python_stack));
    const InternId known = find_interned(key);
    return known != InternId{} ? known : write_callers(key, arguments.return_address);
}

std::uintptr_t caller_beyond_runtime(const processor::Arguments& arguments) {
    ReturnAddresses stack{};
    for (void* frame : unwind_from(arguments.return_address, stack)) {
        if (text_of(caller_at(frame).library).find("/libcudart") == std::string_view::npos)
            return reinterpret_cast<std::uintptr_t>(frame);
    }
    return 0;
}

bool is_autograd_thread() {
    static thread_local std::optional<bool> answer;
    if (!answer) answer = this_thread_id() != getpid() && was_started_by_autograd();
    return *answer;
}

}  // namespace pycudadbg::runtime
