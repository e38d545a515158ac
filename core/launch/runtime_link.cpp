#include "core/launch/runtime_link.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <array>

#include "core/process/memory.hpp"
#include "core/process/proc.hpp"
#include "core/process/sockets.hpp"
#include "core/util/own_files.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

// The name that the loader was given is relative to the program, not to us.
Path as_seen_from_here(ProcessId pid, std::string_view name) {
    constexpr std::string_view itself = "/proc/self/";
    if (name.starts_with(itself)) return proc_path(pid, name.substr(itself.size()));
    return resolved(proc_path(pid, "cwd") / name);
}

}  // namespace

void RuntimeReport::answer(protocol::Answer answer) const {
    send(connection.get(), &answer, sizeof answer, MSG_NOSIGNAL);
}

std::vector<std::string> RuntimeReport::fields_of(protocol::Text text) const {
    constexpr std::uint64_t longest = 256U << 20U;
    const auto bytes = text.size <= longest ? load_bytes(ProcessMemory(pid), {text.address}, text.size) : std::nullopt;
    if (!bytes) return {};
    const std::string terminated = *bytes + '\0';  // So that an empty last field counts.
    const auto fields = split(terminated, '\0');
    return {fields.begin(), fields.end()};
}

void RuntimeReport::answer(const std::vector<std::string>& fields) const {
    const std::string text = join(fields, std::string_view("\0", 1));
    if (!text.empty() && text.size() <= protocol::longest_answer)
        send(connection.get(), text.data(), text.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

void RuntimeLink::inject(RuntimePart part, Environment& environment) const {
    const auto add = [&](const char* variable, const char* library) {
        environment.append(variable, folder_.plain_name_for(own_file(library)).native());
    };
    switch (part) {
        case RuntimePart::debugging:
            add("LD_PRELOAD", protocol::runtime_library);
            add("LD_AUDIT", "libpycudadbg-audit.so");
            break;
        case RuntimePart::kernel_notes: add("LD_PRELOAD", protocol::runtime_library); break;
        case RuntimePart::cuda_interposer: add("LD_PRELOAD", "libpycudadbg-cuda.so"); break;
        case RuntimePart::crash_handler: add("LD_PRELOAD", "libpycudadbg-crash.so"); break;
    }
    environment.set(protocol::socket_variable, socket_path_);
}

ReportListener::ReportListener(EventLoop& loop, const Path& socket, std::function<void(RuntimeReport)> on_report,
                               std::optional<ProcessId> only)
    : loop_(loop), on_report_(std::move(on_report)), only_(only), listener_(listen_at(socket)) {
    listening_ = loop_.on_readable(listener_.get(), [this] { accept_caller(); });
}

void ReportListener::accept_caller() {
    auto peer = accept_any(listener_);
    if (!peer || (only_ ? peer->pid != only_ : !peer->is_own_user)) return;
    const int key = peer->connection.get();

    // The caller can be stopped between connecting and sending, so we must not wait for it here.
    Caller& caller = callers_[key] = {.connection = std::move(peer->connection), .pid = peer->pid};
    caller.watch = loop_.on_readable(key, [this, key] { hear_caller(key); });
}

void ReportListener::hear_caller(int connection) {
    struct {
        protocol::Report report;
        std::array<char, protocol::longest_library_name + 1> library{};
    } message;
    const protocol::Report& report = message.report;
    const auto size = recv(connection, &message, sizeof report + protocol::longest_library_name, MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN) return;

    const ProcessId pid = callers_.at(connection).pid;
    // The loop still holds the watch on this descriptor, so the report gets a copy of its own.
    Descriptor copy(fcntl(connection, F_DUPFD_CLOEXEC, 0));
    callers_.erase(connection);
    if (size < static_cast<ssize_t>(sizeof report) || report.version != protocol::version) return;

    const OsThreadId thread{static_cast<int>(report.thread)};
    on_report_({.pid = pid,
                .message = report.message,
                .thread = only_ ? thread_known_within_as(pid, thread) : thread,
                .library = as_seen_from_here(pid, message.library.data()),
                .connection = std::move(copy)});
}

}  // namespace pycudadbg::core
