#include "core/cuda/call_log_reader.hpp"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "core/process/proc.hpp"
#include "core/python/frames.hpp"
#include "core/python/line_table.hpp"
#include "core/python/objects.hpp"
#include "core/stack/merge.hpp"
#include "runtime/shared/operation_log.hpp"

namespace pycudadbg::core {
namespace {

// Its addresses start at 0.
class CopiedMemory final : public Memory {
public:
    explicit CopiedMemory(std::span<const std::byte> bytes) : bytes_(bytes) {}

    [[nodiscard]] bool read(Address from, std::span<std::byte> out) const override {
        if (from.value > bytes_.size() || out.size() > bytes_.size() - from.value) return false;
        std::memcpy(out.data(), &bytes_[from.value], out.size());
        return true;
    }

private:
    std::span<const std::byte> bytes_;
};

std::unique_ptr<CallLogReader> share_log(ProcessId pid, int id, int flags) {
    shmid_ds state{};
    const bool is_theirs = shmctl(id, IPC_STAT, &state) == 0 && state.shm_cpid == number(pid) &&
                           state.shm_segsz == sizeof(call_log::SharedLog);
    void* memory = is_theirs ? shmat(id, nullptr, flags) : MAP_FAILED;
    if (memory == MAP_FAILED) return nullptr;
    madvise(memory, sizeof(call_log::SharedLog), MADV_DONTFORK);  // A fork of ours would count as a user.
    return std::make_unique<CallLogReader>(pid, id, *static_cast<call_log::SharedLog*>(memory));
}

}  // namespace

std::unique_ptr<CallLogReader> CallLogReader::accept(const RuntimeReport& offer, const call_log::Settings& settings,
                                                     const FindingSink& report) {
    const int id = offer.as<protocol::CallLogOffered>()->shared_memory;
    auto shared = share_log(offer.pid, id, 0);
    if (!shared) {
        report(
            warning("cuda.no-record",
                    fmt::format("the CUDA calls of process {} are not seen, as it cannot share memory with pycudadbg",
                                number(offer.pid)),
                    "check System V shared memory with `ipcs -l`, and start pycudadbg in the same container"));
        return nullptr;
    }
    shared->log_.settings = settings;
    shared->describe_python(report);
    return shared;
}

std::unique_ptr<CallLogReader> CallLogReader::find_in(ProcessId pid) {
    for (const Mapping& mapping : read_mappings(pid)) {
        // The id of shared memory is given as its inode.
        auto shared =
            mapping.name.starts_with("/SYSV") ? share_log(pid, static_cast<int>(mapping.inode), SHM_RDONLY) : nullptr;
        if (!shared || !shared->log_.settings.records_launches) continue;
        shared->layout_ = shared->log_.python_layout;
        return shared;
    }
    return nullptr;
}

CallLogReader::~CallLogReader() { shmdt(&log_); }

void CallLogReader::describe_python(const FindingSink& report) {
    if (log_.python_minor == 0) return;
    const auto layout = python_layout(log_.python_minor, CopiedMemory(log_.start_of_python_runtime), {});
    if (!layout) return report(unsupported_python(fmt::format("this is Python 3.{}", log_.python_minor)));
    layout_ = *layout;
    log_.python_layout = *layout;
    log_.has_python_layout = true;
}

bool CallLogReader::is_in_use() const {
    shmid_ds state{};
    return shmctl(id_, IPC_STAT, &state) == 0 && state.shm_nattch > 1;
}

std::optional<std::string> CallLogReader::interned(call_log::InternId id) const {
    return copy_from(log_.intern_pool, id);
}

std::optional<Frame> CallLogReader::python_frame(const call_log::PythonFrame& frame) const {
    const std::string bytes = interned(frame.code).value_or("");
    const auto code = first_of<call_log::Code>(bytes);
    if (bytes.size() < sizeof code + code.name.size + code.file.size) return std::nullopt;

    std::string_view rest = std::string_view(bytes).substr(sizeof code);
    const auto take = [&](call_log::Code::String string) {
        return decode_python_string(std::exchange(rest, rest.substr(string.size)).substr(0, string.size), string.width)
            .value_or("");
    };
    return Frame{.language = Language::python,
                 .function = take(code.name),
                 .file = take(code.file),
                 .line = python_line(layout_.lines, rest, static_cast<int>(code.first_line), frame.instruction)};
}

Stack CallLogReader::python_stack(call_log::InternId id) const {
    Stack stack;
    if (id != call_log::InternId{} && !interned(id)) add_gap(stack, "its Python stack is no longer in the record");
    for (const call_log::PythonFrame& recorded : items_in<call_log::PythonFrame>(id)) {
        auto frame = python_frame(recorded);
        if (!frame) {
            add_gap(stack, "the outer frames are not in the record");
            break;
        }
        stack.frames.push_back(std::move(*frame));
    }
    return stack;
}

Stack CallLogReader::stack_of(const call_log::Launch& launch) const {
    if (origin_ != nullptr) return origin_->stack;
    Stack stack = python_stack(launch.stack);
    if (launch.backward_caller != call_log::InternId{}) {
        add_seam(stack, "in the backward pass that was started here");
        append(stack, python_stack(launch.backward_caller));
    } else if (launch.thread == 0) {
        add_gap(stack, "the line that put it into the graph is not known");
    } else if (launch.stack == call_log::InternId{}) {
        add_gap(stack, fmt::format("thread {} launched it, and was running no Python", launch.thread));
    }
    return stack;
}

std::vector<Address> CallLogReader::modules_in(call_log::InternId stack) const {
    std::vector<Address> modules;
    for (const call_log::PythonFrame& frame : items_in<call_log::PythonFrame>(stack)) {
        if (frame.module != 0) modules.insert(modules.begin(), {frame.module});
    }
    return modules;
}

std::string CallLogReader::entry_point_name(std::uint64_t index) const {
    return index < log_.entry_points.size() ? text_in(log_.entry_points[index].name) : "";
}

}  // namespace pycudadbg::core
