#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "cli/commands/commands.hpp"
#include "core/process/signals.hpp"

namespace {

// If one were closed, a socket or pipe of ours would take its number, and the program would inherit that.
void open_missing_standard_streams() {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
        if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDWR);
    }
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): each command catches its own
    using namespace pycudadbg;
    open_missing_standard_streams();
    core::Signals::block({SIGPIPE, SIGXFSZ});

    const auto request = cli::parse_command_line({argv + 1, argv + argc});
    return std::visit([](const auto& options) { return cli::execute(options); }, request);
}
