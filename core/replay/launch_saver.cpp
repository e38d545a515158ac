#include "core/replay/launch_saver.hpp"

#include <fmt/core.h>

#include "core/cuda/cuda_names.hpp"
#include "core/replay/kernel_module.hpp"
#include "core/replay/launch_settings.hpp"
#include "core/replay/reachable_memory.hpp"
#include "core/replay/split_graph.hpp"

namespace pycudadbg::core {
namespace {

// None is for ever, as the GPU may be waiting for something that this thread has yet to do.
constexpr std::chrono::seconds wait_for_stream{600};
constexpr std::chrono::seconds wait_for_other_streams{5};
constexpr std::chrono::seconds wait_for_kernel{30};

constexpr int least_cuda_version = 12050;

// Makes the launch's context current, and keeps our calls from spoiling a graph that another thread is recording. It
// has a stream for our copies, which waits for no other.
class BorrowedThread {
public:
    explicit BorrowedThread(LentDriver& driver) : driver_(driver) {
        constexpr unsigned non_blocking = 1;
        driver.call("cuCtxPushCurrent_v2", {driver.chosen().launch.context});
        exchange_capture_mode();
        stream_ = driver.try_ask<LentDriver::Handle>("cuStreamCreate", {driver.out(), non_blocking}).value_or(0);
    }
    BorrowedThread(const BorrowedThread&) = delete;
    BorrowedThread& operator=(const BorrowedThread&) = delete;

    ~BorrowedThread() {
        try {
            if (stream_ != 0) driver_.try_call("cuStreamDestroy_v2", {stream_});
            exchange_capture_mode();
            driver_.try_call("cuCtxPopCurrent_v2", {driver_.out()});
        } catch (const std::exception&) {  // The program has ended.
        }
    }

    // It holds until the driver's next call.
    std::string_view read_chunk(const CapturedBuffer& buffer, std::uint64_t chunk) {
        const std::uint64_t size = buffer.size_of_chunk(chunk);
        driver_.call("cuMemcpyAsync", {driver_.out(), buffer.start.value + chunk * capture_chunk_size, size, stream_});
        driver_.call("cuStreamSynchronize", {stream_});
        return {driver_.buffer().data(), size};
    }

private:
    void exchange_capture_mode() {
        bytes_of(capture_mode_).copy(driver_.buffer().data(), sizeof capture_mode_);
        driver_.try_call("cuThreadExchangeStreamCaptureMode", {driver_.out()});
        capture_mode_ = first_of<int>({driver_.buffer().data(), sizeof capture_mode_});
    }

    LentDriver& driver_;
    int capture_mode_ = 2;  // Relaxed, and then the thread's own.
    LentDriver::Handle stream_ = 0;
};

void wait_for_earlier_work(LentDriver& driver) {
    const int result = driver.poll("cuStreamQuery", driver.chosen().stream, wait_for_stream);
    if (result == call_log::cuda_not_ready)
        throw not_captured("the work before it in its stream had not ended after 10 minutes",
                           "`catch --hang` says what that is");
    if (result != 0)
        throw not_captured(fmt::format("earlier work had failed with {}", cuda_result_name(result)),
                           "`pycudadbg catch` names the launch that faulted");
}

bool wait_for_idle_context(LentDriver& driver) {
    constexpr unsigned without_timing = 2;
    if (driver.chosen().is_graph_being_recorded) return false;
    const auto event = driver.ask<LentDriver::Handle>("cuEventCreate", {driver.out(), without_timing});
    const bool is_idle = driver.try_call("cuCtxRecordEvent", {driver.chosen().launch.context, event}) == 0 &&
                         driver.poll("cuEventQuery", event, wait_for_other_streams) == 0;
    driver.call("cuEventDestroy_v2", {event});
    return is_idle;
}

class LaunchSaver {
public:
    LaunchSaver(const ChosenProcess& process, CaptureDraft& draft)
        : process_(process), driver_(process.driver), draft_(draft), thread_(driver_) {}

    SavedLaunch save(const FindingSink& report) {
        const call_log::ChosenLaunch& chosen = driver_.chosen();
        wait_for_earlier_work(driver_);  // After a fault, nothing else could be asked.
        const auto function = driver_.try_ask<LentDriver::Handle>("cuKernelGetFunction", {driver_.out(), chosen.kernel})
                                  .value_or(chosen.kernel);
        launch_ = read_launch_settings(process_.log.interned(chosen.launch.kernel).value_or(""), function, driver_,
                                       ProcessMemory(process_.log.pid()));
        ModuleImage image = process_.modules.image_of(function, launch_.kernel, driver_);
        const KernelModule module(image.bytes, launch_);
        launch_.library = image.library;
        draft_.require_room(image.bytes.size());
        draft_.module().append(image.bytes);

        std::optional<SplitGraph> graph;
        if (chosen.node != 0) graph.emplace(driver_);
        if (graph) wait_for_earlier_work(driver_);
        driver_.hold_other_threads(true);
        if (!wait_for_idle_context(driver_))
            report(warning("capture.gpu-busy",
                           "other streams may have been at work while the launch's memory was saved",
                           "`replay --check` says whether the capture gives the same output"));
        save_memory(module, module.find_variables(function, driver_));
        if (const int result = graph ? graph->launch_kernel() : driver_.make_launch())
            throw not_captured(fmt::format("the driver refused it with {}", cuda_result_name(result)),
                               "`pycudadbg run --break-on-cuda-error` stops there");
        wait_for_outcome();
        if (launch_.outcome == CapturedLaunch::Outcome::ended) save_changes();
        return {std::move(launch_), std::move(image.bytes), module.sources()};
    }

private:
    std::optional<AddressRange> locate(Address address) {
        const auto found = driver_.try_ask<std::array<std::uint64_t, 2>>(
            "cuMemGetAddressRange_v2", {driver_.out(), driver_.out(word_size), address.value});
        if (!found) return std::nullopt;
        return AddressRange{{found->front()}, {found->front() + found->back()}};
    }

    void save_memory(const KernelModule& module, std::vector<CapturedBuffer> variables) {
        const AllocationMap allocations(process_.log, process_.user_code);
        if (!allocations.is_whole())
            throw not_captured("the program's allocations are too many to be recorded, or keep changing",
                               "please report this");
        Moment moment;
        if (driver_.chosen().node != 0) moment.captured = driver_.chosen().recorded_at;
        ReachableMemory memory(allocations, moment, std::move(variables));
        launch_.variable_pointers =
            memory.follow_arguments(launch_.arguments, std::bind_front(&LaunchSaver::locate, this));
        save_new_buffers(memory, module);
        memory.add_margins();
        save_new_buffers(memory, module);
        launch_.regions = memory.regions();
    }

    // Each may bring in more.
    void save_new_buffers(ReachableMemory& memory, const KernelModule& module) {
        while (launch_.buffers.size() < memory.buffers().size()) {
            const std::vector<CapturedBuffer> found(memory.buffers().begin() + std::ssize(launch_.buffers),
                                                    memory.buffers().end());
            std::uint64_t bytes = 0;
            for (const CapturedBuffer& buffer : found) bytes += buffer.size;
            draft_.require_room(bytes);
            for (const CapturedBuffer& buffer : found)
                save_buffer(launch_.buffers.emplace_back(buffer), memory, module);
        }
    }

    void save_buffer(CapturedBuffer& buffer, ReachableMemory& memory, const KernelModule& module) {
        buffer.has_first_value = buffer.kind == CapturedBuffer::Kind::variable;
        for (std::uint64_t chunk = 0; chunk < buffer.chunk_count(); ++chunk) {
            const std::uint64_t offset = chunk * capture_chunk_size;
            const std::string_view bytes = thread_.read_chunk(buffer, chunk);
            draft_.memory().append(bytes);
            if (buffer.kind == CapturedBuffer::Kind::margin) continue;
            buffer.has_first_value = buffer.has_first_value && module.is_first_value(buffer.symbol, offset, bytes);
            for (const std::uint64_t at : memory.follow_pointers(bytes, buffer.start + offset))
                buffer.variable_pointers.push_back(offset + at);
        }
    }

    void wait_for_outcome() {
        using Outcome = CapturedLaunch::Outcome;
        try {
            const int result = driver_.poll("cuStreamQuery", driver_.chosen().stream, wait_for_kernel);
            if (result == call_log::cuda_not_ready) return;
            launch_.outcome = result == 0 ? Outcome::ended : Outcome::faulted;
            launch_.fault = result;
        } catch (const FatalError&) {  // The user has ended a program that hangs in it.
            launch_.outcome = Outcome::unfinished;
        }
    }

    void save_changes() {
        std::uint64_t offset = 0;
        for (CapturedBuffer& buffer : launch_.buffers) {
            for (std::uint64_t chunk = 0; chunk < buffer.chunk_count(); ++chunk) {
                const std::string_view bytes = thread_.read_chunk(buffer, chunk);
                if (bytes == draft_.memory().read(std::exchange(offset, offset + bytes.size()), bytes.size())) continue;
                draft_.require_room(bytes.size());
                draft_.changes().append(bytes);
                buffer.changed_chunks.push_back(chunk);
            }
        }
    }

    const ChosenProcess& process_;
    LentDriver& driver_;
    CaptureDraft& draft_;
    BorrowedThread thread_;
    CapturedLaunch launch_;
};

}  // namespace

SavedLaunch save_launch(const ChosenProcess& process, CaptureDraft& draft, const FindingSink& report) {
    const call_log::ChosenLaunch& chosen = process.driver.chosen();
    if (const int version = process.log.raw().cuda_version; version < least_cuda_version)
        throw not_captured(fmt::format("the driver is for CUDA {}.{}", version / 1000, version % 1000 / 10),
                           "use driver 555 or later, which is for CUDA 12.5");
    if (chosen.launch.kind == call_log::Launch::Kind::captured_kernel && chosen.node == 0)
        throw not_captured(
            "its graph cannot be replayed in parts: the kernel is in a child graph, or the graph has a "
            "node that allocates memory or is conditional, or has had a node changed",
            "capture it with graphs turned off");
    return LaunchSaver(process, draft).save(report);
}

}  // namespace pycudadbg::core
