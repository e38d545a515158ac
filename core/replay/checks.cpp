#include "core/replay/checks.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "core/doctor/gpu.hpp"
#include "core/launch/wrapped_program.hpp"
#include "core/replay/output_comparison.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

// Takes the replayer's buffers as they come, so that neither they nor the capture's are held.
class OutputReader {
public:
    explicit OutputReader(const Replay& replay)
        : replay_(replay),
          launch_(replay.capture().launch),
          memory_(open(replay.capture().memory_file().c_str(), O_RDONLY | O_CLOEXEC)),
          changes_(open(replay.capture().changes_file().c_str(), O_RDONLY | O_CLOEXEC)) {
        begin_buffer();
    }

    // All that the pipe has for now.
    void read_from(const Descriptor& pipe) {
        while (comparison_) {
            const ssize_t size = read(pipe.get(), &chunk_[filled_], chunk_.size() - filled_);
            if (size <= 0) return;
            filled_ += size;
            if (filled_ == chunk_.size()) end_chunk();
        }
    }

    [[nodiscard]] bool has_compared_all() const { return !comparison_ && is_capture_whole_; }
    [[nodiscard]] const OutputCompared& result() const { return result_; }

private:
    [[nodiscard]] const CapturedBuffer& buffer() const { return launch_.buffers[buffer_index_]; }

    void begin_buffer() {
        comparison_.reset();
        for (; buffer_index_ < launch_.buffers.size() && !replay_.restores(buffer()); ++buffer_index_) {
            memory_offset_ += buffer().size;
            for (const std::uint64_t chunk : buffer().changed_chunks) changes_offset_ += buffer().size_of_chunk(chunk);
        }
        if (buffer_index_ == launch_.buffers.size()) return;
        comparison_ = std::make_unique<BufferComparison>(launch_, buffer());
        begin_chunk(0);
    }

    void begin_chunk(std::uint64_t index) {
        chunk_index_ = index;
        chunk_.resize(buffer().size_of_chunk(index));
        filled_ = 0;
    }

    void end_chunk() {
        const std::uint64_t size = chunk_.size();
        const bool was_changed = std::ranges::binary_search(buffer().changed_chunks, chunk_index_);
        const std::string captured =
            was_changed ? read_range(changes_, std::exchange(changes_offset_, changes_offset_ + size), size)
                        : read_range(memory_, memory_offset_, size);
        is_capture_whole_ = is_capture_whole_ && captured.size() == size;
        if (is_capture_whole_) comparison_->add(captured, chunk_);
        memory_offset_ += size;
        result_.bytes += size;
        if (chunk_index_ + 1 < buffer().chunk_count()) return begin_chunk(chunk_index_ + 1);
        if (auto difference = comparison_->difference()) result_.differences.push_back(std::move(*difference));
        ++buffer_index_;
        begin_buffer();
    }

    const Replay& replay_;
    const CapturedLaunch& launch_;
    Descriptor memory_;
    Descriptor changes_;
    std::uint64_t memory_offset_ = 0;
    std::uint64_t changes_offset_ = 0;
    std::size_t buffer_index_ = 0;
    std::uint64_t chunk_index_ = 0;
    std::string chunk_;
    std::size_t filled_ = 0;
    std::unique_ptr<BufferComparison> comparison_;  // Null after the last buffer.
    bool is_capture_whole_ = true;
    OutputCompared result_;
};

class Checker {
public:
    Checker(CapturePointer capture, const LaunchOptions& surroundings, const ReplayListener& listener)
        : listener_(listener), replay_(std::move(capture), surroundings, folder_, [&](const BuildEvent& event) {
              std::visit(listener, event);
          }) {}

    bool compare_output() {
        if (replay_.capture().launch.outcome != CapturedLaunch::Outcome::ended) return explain_lack_of_output();
        constexpr int replayers_descriptor = 3;
        const Pipe pipe;
        fcntl(pipe.reader.get(), F_SETPIPE_SZ, capture_chunk_size);
        WrapperOptions options{.launch = replay_.prepare_run({.output = replayers_descriptor}),
                               .own_process_group = false};
        options.launch.streams[replayers_descriptor] = pipe.writer.get();
        OutputReader reader(replay_);
        const auto reading = options.loop->on_readable(pipe.reader.get(), [&] { reader.read_from(pipe.reader); });
        WrappedProgram(
            options, [](const RuntimeReport&) {}, listener_)
            .run([](bool) {});
        reader.read_from(pipe.reader);
        if (!has_ended()) return false;
        if (!reader.has_compared_all())
            throw FatalError(error("capture.unreadable", "the capture was changed during the check", "check again"));
        listener_(reader.result());
        return reader.result().differences.empty();
    }

    bool sanitize(const std::string& tool) {
        const Path log = folder_.reserve("sanitizer.log");
        WrappedProgram program(
            {.launch = replay_.prepare_run({.sanitizer = tool}), .own_process_group = false},
            [](const RuntimeReport&) {}, listener_);
        program.launch().run_under(
            require_sanitizer(program.launch().environment()),
            {"--tool", tool, "--log-file", log, "--target-processes", "all", "--show-backtrace", "device",
             "--report-api-errors", "no", "--print-limit", "3", "--launch-timeout", "0"});
        program.run([](bool) {});
        const auto verdict = read_sanitizers_verdict(tool, read_file(log).value_or(""));
        if (contains(verdict.report, "Call to nvtx"))
            throw FatalError(error("sanitizer.failed",
                                   "compute-sanitizer did not take the bounds of the buffers: " + verdict.report,
                                   "please report this, with its version"));
        if (verdict.problems == 0 && !has_ended(verdict.report)) return false;
        listener_(verdict);
        return verdict.problems == 0;
    }

private:
    // False after a fault, which is told of. Throws if there was no launch.
    bool has_ended(const std::string& sanitizers_words = "") {
        const auto problem = replay_.problem();
        if (!problem) return true;
        if (!sanitizers_words.empty()) listener_(Message{sanitizers_words});
        if (problem->code != "replay.fault") throw FatalError(*problem);
        listener_(*problem);
        return false;
    }

    bool explain_lack_of_output() {
        const bool has_faulted = replay_.capture().launch.outcome == CapturedLaunch::Outcome::faulted;
        listener_(error("replay.no-output",
                        fmt::format("the captured launch {}, so it has no output to compare with",
                                    has_faulted ? "faulted" : "did not end"),
                        fmt::format("`{}` says whether it now runs clean", replay_.command_with("--sanitize"))));
        return false;
    }

    const ReplayListener& listener_;
    PrivateFolder folder_;
    Replay replay_;
};

}  // namespace

SanitizerVerdict read_sanitizers_verdict(std::string tool, std::string_view log) {
    SanitizerVerdict verdict{std::move(tool), 0, ""};
    for (std::string_view line : split(log, '\n')) {
        line.remove_prefix(std::min(line.find_first_not_of('='), line.size()));
        if (line.starts_with(' ')) line.remove_prefix(1);
        if (contains(line, " SUMMARY: ")) {
            verdict.problems =
                std::max(verdict.problems, parse_number<std::uint64_t>(word_after(line, "SUMMARY: ")).value_or(0));
        } else if (!trim(line).empty() && line != "COMPUTE-SANITIZER" &&
                   !line.starts_with("Target application returned")) {
            verdict.report.append(line).push_back('\n');
        }
    }
    return verdict;
}

bool check_replay(CapturePointer capture, const LaunchOptions& surroundings, ReplayChecks checks,
                  const ReplayListener& listener) {
    Checker checker(std::move(capture), surroundings, listener);
    const bool has_same_output = !checks.compares_output || checker.compare_output();
    // After a bad access the kernel does not run to its end, so a look for races would prove nothing.
    return (!checks.sanitizes || (checker.sanitize("memcheck") && checker.sanitize("racecheck"))) && has_same_output;
}

}  // namespace pycudadbg::core
