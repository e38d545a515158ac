#include "runtime/cuda/contexts.hpp"

#include <pthread.h>

#include <cstring>
#include <span>

#include "runtime/cuda/captures.hpp"
#include "runtime/cuda/launches.hpp"

namespace pycudadbg::runtime {
namespace {

std::array<Context, call_log::most_contexts> contexts;
std::atomic<std::size_t>
    contexts_met;  // A slot is not used again, as its marks still speak of the last one's launches.
pthread_mutex_t meeting_context = PTHREAD_MUTEX_INITIALIZER;

Context* find_context(std::uint64_t handle) {
    for (Context& context : std::span(contexts).first(contexts_met)) {
        if (context.handle.load(std::memory_order_relaxed) == handle) return &context;
    }
    return nullptr;
}

std::uint64_t share_with_gpu(call_log::MarkPage& page) {
    static DriverFunction<void*, std::size_t, unsigned> share{"cuMemHostRegister_v2"};
    static DriverFunction<std::uint64_t*, void*, unsigned> address_on_gpu{"cuMemHostGetDevicePointer_v2"};
    constexpr unsigned mapped = 2;
    std::uint64_t address = 0;
    const bool is_shared =
        share(&page, sizeof page, mapped) == cuda_success && address_on_gpu(&address, &page, 0) == cuda_success;
    return is_shared ? address : 0;
}

[[gnu::noinline]] Context* meet_context(std::uint64_t handle, call_log::CallLog& log) {
    // Setting it up would spoil a capture, and a step into a kernel would end in ours.
    const bool can_set_up = handle == current_context() && !is_any_capture_under_way();
    pthread_mutex_lock(&meeting_context);
    Context* context = find_context(handle);
    if (context == nullptr && contexts_met < contexts.size()) {
        context = &contexts[contexts_met];
        context->device = current_device();
        if (can_set_up) {
            if (!log.has_gpu_debugger) context->grids = find_grid_counter(handle);
            context->marks_on_gpu = share_with_gpu(log.marks[context->index()]);
        }
        context->handle = handle;
        log.mark_pages_in_use = ++contexts_met;
    }
    pthread_mutex_unlock(&meeting_context);
    return context;
}

}  // namespace

std::size_t Context::index() const { return this - contexts.data(); }

Context* context_for_work(std::uint64_t handle, call_log::CallLog& log) {
    if (handle == 0) return nullptr;
    Context* known = find_context(handle);
    return known != nullptr || contexts_met == contexts.size() ? known : meet_context(handle, log);
}

void forget_dead_contexts(const EntryPoint& entry, const Arguments& arguments) {
    static DriverFunction<int, unsigned*, int*> get_state{"cuDevicePrimaryCtxGetState"};
    const bool names_context = entry.name().ends_with("CtxDestroy");
    const auto device = static_cast<int>(arguments[0]);
    unsigned flags = 0;
    int is_active = 0;
    if (entry.name().ends_with("Release") && get_state(device, &flags, &is_active) == cuda_success && is_active != 0)
        return;
    // Any of that GPU's may be its primary context, so the others are set up again too.
    for (Context& context : std::span(contexts).first(contexts_met)) {
        if (names_context ? context.handle == arguments[0] : context.device == device) context.handle = 0;
    }
}

void forget_parents_contexts() {
    meeting_context = PTHREAD_MUTEX_INITIALIZER;
    std::memset(static_cast<void*>(contexts.data()), 0, contexts_met.exchange(0) * sizeof(Context));
}

}  // namespace pycudadbg::runtime
