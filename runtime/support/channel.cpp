#include "runtime/support/channel.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <cerrno>
#include <optional>

#include "runtime/arch/processor.hpp"
#include "runtime/support/freestanding.hpp"

namespace pycudadbg::runtime {
namespace {

using protocol::Answer;

sockaddr_un launcher_address{};
// One that has attached can be another user's. Its socket's name is free for anyone once it has gone, so only the user
// who first answered there is believed.
bool has_attached = false;
std::optional<uid_t> attached_user;

bool is_launchers(uid_t user) {
    if (has_attached && !attached_user) attached_user = user;
    return user == attached_user.value_or(call(SYS_geteuid));
}

bool use_socket(std::string_view path) {
    if (path.empty() || path.size() >= sizeof launcher_address.sun_path) return false;
    launcher_address = {.sun_family = AF_UNIX, .sun_path = {}};
    for (char* copy = launcher_address.sun_path; const char letter : path) *copy++ = letter;
    return true;
}

// A program that has run out of descriptors is one that its author wants to stop in.
long new_socket() {
    const auto attempt = [] { return call(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC); };
    long descriptor = attempt();
    rlimit usual{};
    if (descriptor != -EMFILE || call(SYS_prlimit64, 0, RLIMIT_NOFILE, 0, word(&usual)) != 0) return descriptor;
    const rlimit raised{usual.rlim_max, usual.rlim_max};
    call(SYS_prlimit64, 0, RLIMIT_NOFILE, word(&raised));
    descriptor = attempt();
    call(SYS_prlimit64, 0, RLIMIT_NOFILE, word(&usual));
    return descriptor;
}

bool send_first_message(long connection, protocol::Message what, const char* library) {
    ucred launcher{};
    socklen_t size = sizeof launcher;
    if (call(SYS_connect, connection, word(&launcher_address), sizeof launcher_address) != 0 ||
        call(SYS_getsockopt, connection, SOL_SOCKET, SO_PEERCRED, word(&launcher), word(&size)) != 0 ||
        !is_launchers(launcher.uid)) {
        return false;
    }
    // Under Yama scope 1 this admits the launcher's debugger. Without Yama it fails, harmlessly.
    if (std::holds_alternative<protocol::PythonStarted>(what) || std::holds_alternative<protocol::Forked>(what) ||
        std::holds_alternative<protocol::Crashed>(what) || std::holds_alternative<protocol::SanitizerError>(what))
        call(SYS_prctl, PR_SET_PTRACER, launcher.pid);
    protocol::Report report{.message = what, .thread = call(SYS_gettid)};

    const std::size_t length = std::string_view(library).size();
    // NOLINTNEXTLINE(*-const-cast): sendmsg only reads it
    std::array<iovec, 2> parts{{{&report, sizeof report}, {const_cast<char*>(library), length}}};
    const msghdr message{nullptr, 0, parts.data(), parts.size(), nullptr, 0, 0};
    return call(SYS_sendmsg, connection, word(&message), MSG_NOSIGNAL) > 0;
}

Answer send_report(protocol::Message message, const char* library) {
    const Conversation launcher(message, library);
    if (!launcher.has_socket()) return Answer::proceed;  // The program is out of descriptors, perhaps only for now.
    Answer answer{};
    return launcher.hear(std::as_writable_bytes(std::span(&answer, 1))) > 0 ? answer : Answer::ignored;
}

}  // namespace

Conversation::Conversation(protocol::Message message, const char* library)
    : connection_(new_socket()), has_begun_(has_socket() && send_first_message(connection_, message, library)) {}

Conversation::~Conversation() {
    if (has_socket()) call(SYS_close, connection_);
}

std::size_t Conversation::hear(std::span<std::byte> answer) const {
    const long received =
        has_begun_ ? call(SYS_read, connection_, word(answer.data()), static_cast<long>(answer.size())) : 0;
    return received > 0 ? received : 0;
}

void Conversation::say(std::span<const std::byte> reply) const {
    call(SYS_sendto, connection_, word(reply.data()), static_cast<long>(reply.size()), MSG_NOSIGNAL);
}

bool find_launcher(const char* const* environment) {
    return use_socket(variable(environment, protocol::socket_variable));
}

void turn_to_attached_launcher(std::string_view socket) {
    has_attached = use_socket(socket);
    attached_user.reset();
}

std::string_view launchers_socket() { return launcher_address.sun_path; }

Answer offer(protocol::Message message) { return send_report(message, ""); }

bool report(protocol::Message message, const char* library) {
    const Answer answer = send_report(message, library);
    if (answer == Answer::admit_anyone) {
        call(SYS_prctl, PR_SET_PTRACER, static_cast<long>(PR_SET_PTRACER_ANY));
        return report(protocol::OpenToDebuggers{});
    }
    if (answer == Answer::stop || answer == Answer::stop_twice) processor::trap();
    if (answer == Answer::stop_twice) processor::trap();
    return answer != Answer::ignored;
}

std::size_t ask(protocol::Message message, std::span<char> answer) {
    return Conversation(message).hear(std::as_writable_bytes(answer));
}

}  // namespace pycudadbg::runtime
