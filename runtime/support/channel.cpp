#include "runtime/support/channel.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <cerrno>

#include "runtime/arch/processor.hpp"
#include "runtime/support/freestanding.hpp"

namespace pycudadbg::runtime {
namespace {

using protocol::Answer;

sockaddr_un launcher_address{};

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

// Gives the length of the answer.
std::size_t converse(long connection, protocol::Report report, const char* library, std::span<std::byte> answer) {
    ucred launcher{};
    socklen_t size = sizeof launcher;
    if (call(SYS_connect, connection, word(&launcher_address), sizeof launcher_address) != 0 ||
        call(SYS_getsockopt, connection, SOL_SOCKET, SO_PEERCRED, word(&launcher), word(&size)) != 0 ||
        launcher.uid != call(SYS_geteuid)) {
        return 0;
    }
    // Under Yama scope 1 this admits the launcher's debugger. Without Yama it fails, harmlessly.
    using enum protocol::Topic;
    if (report.topic == python_started || report.topic == forked || report.topic == crashed ||
        report.topic == sanitizer_error)
        call(SYS_prctl, PR_SET_PTRACER, launcher.pid);
    report.thread = call(SYS_gettid);

    const std::size_t length = std::string_view(library).size();
    // NOLINTNEXTLINE(*-const-cast): sendmsg only reads it
    std::array<iovec, 2> parts{{{&report, sizeof report}, {const_cast<char*>(library), length}}};
    const msghdr message{nullptr, 0, parts.data(), parts.size(), nullptr, 0, 0};
    if (call(SYS_sendmsg, connection, word(&message), MSG_NOSIGNAL) <= 0) return 0;
    const long received = call(SYS_read, connection, word(answer.data()), static_cast<long>(answer.size()));
    return received > 0 ? received : 0;
}

Answer send_report(protocol::Report report, const char* library) {
    const long connection = new_socket();
    if (connection < 0) return Answer::proceed;  // The program is out of descriptors, perhaps only for now.
    Answer answer = Answer::ignored;
    converse(connection, report, library, std::as_writable_bytes(std::span(&answer, 1)));
    call(SYS_close, connection);
    return answer;
}

}  // namespace

bool find_launcher(const char* const* environment) {
    const auto path = variable(environment, protocol::socket_variable);
    if (path.empty() || path.size() >= sizeof launcher_address.sun_path) return false;
    launcher_address.sun_family = AF_UNIX;
    for (char* copy = launcher_address.sun_path; const char letter : path) *copy++ = letter;
    return true;
}

bool report(protocol::Topic topic, std::uint64_t address, const char* library) {
    return report({.topic = topic, .address = address}, library);
}

Answer offer(protocol::Topic topic, std::uint64_t address) {
    return send_report({.topic = topic, .address = address}, "");
}

bool report(protocol::Report message, const char* library) {
    const Answer answer = send_report(message, library);
    if (answer == Answer::admit_anyone) {
        call(SYS_prctl, PR_SET_PTRACER, static_cast<long>(PR_SET_PTRACER_ANY));
        return report(protocol::Topic::open_to_debuggers);
    }
    if (answer == Answer::stop || answer == Answer::stop_twice) processor::trap();
    if (answer == Answer::stop_twice) processor::trap();
    return answer != Answer::ignored;
}

std::size_t ask(std::string_view question, std::span<char> answer, protocol::Topic topic) {
    const long connection = new_socket();
    if (connection < 0) return 0;
    const protocol::Report report{
        .topic = topic, .address = reinterpret_cast<std::uint64_t>(question.data()), .size = question.size()};
    const std::size_t length = converse(connection, report, "", std::as_writable_bytes(answer));
    call(SYS_close, connection);
    return length;
}

}  // namespace pycudadbg::runtime
