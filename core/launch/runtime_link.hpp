#pragma once

#include <functional>
#include <map>

#include "core/process/environment.hpp"
#include "core/process/event_loop.hpp"
#include "core/process/private_folder.hpp"
#include "core/util/files.hpp"
#include "core/util/ids.hpp"
#include "runtime/shared/protocol.hpp"

namespace pycudadbg::core {

// A report from the runtime. The thread that sent it waits until it is answered or destroyed.
struct RuntimeReport {
    ProcessId pid{};
    protocol::Message message;
    OsThreadId thread{};
    Path library;
    Descriptor connection;

    // Null if it is another kind of message.
    template <class Kind>
    [[nodiscard]] const Kind* as() const {
        return std::get_if<Kind>(&message);
    }
    template <class... Kinds>
    [[nodiscard]] bool is() const {
        return (std::holds_alternative<Kinds>(message) || ...);
    }
    // Empty if it cannot be read.
    [[nodiscard]] std::vector<std::string> fields_of(protocol::Text text) const;

    void answer(protocol::Answer answer) const;

    // To AgentAsks and JitAsks.
    void answer(const std::vector<std::string>& fields) const;
};

enum class RuntimePart {
    debugging,     // The start-up hook, the agent and the loader watch.
    kernel_notes,  // The start-up hook alone, for the part of the agent that follows compilers of kernels.
    cuda_interposer,
    crash_handler,
};

// Hears the runtime's reports: from the user's own processes, or from `only` that one, whoever's it is.
class ReportListener {
public:
    ReportListener(EventLoop& loop, const Path& socket, std::function<void(RuntimeReport)> on_report,
                   std::optional<ProcessId> only = std::nullopt);

private:
    struct Caller {
        Descriptor connection;
        ProcessId pid{};
        EventLoop::Watch watch{};
    };

    void accept_caller();
    void hear_caller(int connection);

    EventLoop& loop_;
    std::function<void(RuntimeReport)> on_report_;
    std::optional<ProcessId> only_;
    Descriptor listener_;
    EventLoop::Watch listening_;
    std::map<int, Caller> callers_;
};

// The launcher's side of the runtime: puts it into a program that is to start, and hears from it.
class RuntimeLink {
public:
    RuntimeLink(EventLoop& loop, PrivateFolder& folder, std::function<void(RuntimeReport)> on_report)
        : folder_(folder),
          socket_path_(folder.path() / "socket"),
          listener_(loop, socket_path_, std::move(on_report)) {}

    void inject(RuntimePart part, Environment& environment) const;

private:
    PrivateFolder& folder_;
    Path socket_path_;
    ReportListener listener_;
};

}  // namespace pycudadbg::core
