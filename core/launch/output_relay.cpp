#include "core/launch/output_relay.hpp"

#include <unistd.h>

#include "core/util/text.hpp"

namespace pycudadbg::core {

OutputRelay::OutputRelay(EventLoop& loop, Listener listener) : listener_(std::move(listener)) {
    for (const int descriptor : {STDOUT_FILENO, STDERR_FILENO}) {
        Stream& stream = streams_[descriptor];
        stream.watch = loop.on_readable(stream.pipe.reader.get(), [this, descriptor] { relay(descriptor); });
    }
}

void OutputRelay::give_to(LaunchOptions& launch) const {
    for (const auto& [descriptor, stream] : streams_) launch.streams[descriptor] = stream.pipe.writer.get();
    if (!launch.environment.has("PYTHONUNBUFFERED")) launch.environment.set("PYTHONUNBUFFERED", "1");
}

void OutputRelay::flush() {
    constexpr int reads_in_a_full_pipe = 32;  // A worker may be writing still.
    for (const auto& entry : streams_) {
        for (int reads = 0; reads < reads_in_a_full_pipe && relay(entry.first);) ++reads;
    }
}

bool OutputRelay::relay(int descriptor) {
    Stream& stream = streams_.at(descriptor);
    const std::string bytes = read_some(stream.pipe.reader.get()).value_or("");
    std::string text = std::move(stream.unsent) + bytes;
    const std::size_t length = whole_characters(text).size();
    stream.unsent = text.substr(length);
    text.resize(length);
    if (length > 0) listener_(descriptor == STDOUT_FILENO ? "stdout" : "stderr", std::move(text));
    return !bytes.empty();
}

}  // namespace pycudadbg::core
