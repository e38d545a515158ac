#include "runtime/cuda/connection.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>

#include "runtime/cuda/contexts.hpp"
#include "runtime/cuda/hidden_faults.hpp"
#include "runtime/cuda/intern_pool.hpp"
#include "runtime/cuda/python_stack.hpp"
#include "runtime/shared/operation_log.hpp"
#include "runtime/support/channel.hpp"
#include "runtime/support/freestanding.hpp"
#include "runtime/support/late_python.hpp"
#include "runtime/support/python_api.hpp"

namespace pycudadbg::runtime {
namespace {

Connection established;
std::atomic<bool> is_settled;
pthread_mutex_t connecting = PTHREAD_MUTEX_INITIALIZER;
bool has_launcher = false;
thread_local int thread_id = 0;

// The program may clear its environment before it uses CUDA.
[[gnu::constructor]] void remember_launcher(int /*argc*/, char** /*argv*/, char** environment) {
    has_launcher = find_launcher(environment);
    if (&Py_IsInitialized == nullptr) await_python([] {});
}

void forget_parents_record() {
    connecting = PTHREAD_MUTEX_INITIALIZER;
    established.log = nullptr;
    is_settled = false;
    thread_id = 0;
    forget_backward_callers();
    forget_parents_contexts();
}

void describe_process(call_log::CallLog& log) {
    DriverFunction<int*>{"cuDriverGetVersion"}(&log.cuda_version);
    log.launches_block = variable(environ, "CUDA_LAUNCH_BLOCKING") == "1";
    if (&Py_NewRef == nullptr) return;  // It came with 3.10.
    log.python_minor = python_minor();
    if (log.python_minor >= 13)
        std::memcpy(log.start_of_python_runtime.data(), _PyRuntime, log.start_of_python_runtime.size());
}

// Unlike a file's pages, these cannot fail for a full disk or a file size limit, and they need no descriptor.
call_log::CallLog* offer_call_log() {
    const int id = shmget(IPC_PRIVATE, sizeof(call_log::SharedLog), SHM_NORESERVE | 0600);
    void* memory = id < 0 ? MAP_FAILED : shmat(id, nullptr, 0);
    if (id >= 0) shmctl(id, IPC_RMID, nullptr);  // It goes with its last user.
    auto* log = memory == MAP_FAILED ? nullptr : static_cast<call_log::SharedLog*>(memory);
    if (log != nullptr) {
        madvise(log, sizeof *log, MADV_DONTFORK);
        describe_process(*log);
    }
    const bool is_wanted = report(protocol::CallLogOffered{log == nullptr ? -1 : id});
    if (log == nullptr) return nullptr;
    if (log->settings.disarms_gpu_cores) disarm_gpu_cores();
    // Now, or the first turn of each ring would take a page fault every few calls.
    if (log->settings.records_calls) std::memset(static_cast<void*>(&log->calls), 0, sizeof log->calls);
    if (log->settings.records_launches) std::memset(static_cast<void*>(&log->launches), 0, sizeof log->launches);
    if (is_wanted && (log->settings.records_calls || log->settings.records_launches)) return log;
    shmdt(log);
    return nullptr;
}

void connect_once() {
    pthread_mutex_lock(&connecting);
    if (!is_settled) {
        if (established.number++ == 0) __register_atfork(nullptr, nullptr, forget_parents_record, nullptr);
        // Another library's constructor can call the driver before ours has run.
        established.log = has_launcher || find_launcher(environ) ? offer_call_log() : nullptr;
        if (established.log != nullptr) {
            use_intern_pool(established.log->intern_pool);
            if (established.log->has_python_layout) read_python_with(established.log->python_layout);
        }
        is_settled = true;
    }
    pthread_mutex_unlock(&connecting);
}

}  // namespace

const Connection& connection() {
    if (!is_settled.load(std::memory_order_acquire)) connect_once();
    return established;
}

int this_thread_id() {
    if (thread_id == 0) thread_id = static_cast<int>(call(SYS_gettid));
    return thread_id;
}

}  // namespace pycudadbg::runtime
