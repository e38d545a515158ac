#include "cli/background/calling.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>

#include "cli/background/abridge.hpp"
#include "cli/background/parts.hpp"
#include "core/process/event_loop.hpp"
#include "core/process/proc.hpp"
#include "core/util/refusals.hpp"
#include "core/util/text.hpp"
#include "gdb/api/console.hpp"

namespace pycudadbg::cli {
namespace {

// A job keeps the time itself, unless it is frozen or deep in one piece of work.
constexpr std::chrono::seconds extra_patience{5};

core::FatalError no_such_job(const std::string& name) {
    return core::FatalError(core::error(
        "job.not-found", name.empty() ? "there is no background job" : fmt::format("there is no job `{}`", name),
        "`jobs` lists them, and `run --background` starts one"));
}

core::Finding death_of(const JobSummary& job) {
    return core::error(
        "job.died",
        fmt::format("job `{}` has died: its process {} has gone without a word", job.name, core::number(job.server)),
        "start it again; a program that it launched ends with it, and one that it attached to runs on");
}

bool is_over(const Answer& record) {
    return record.job.state == JobSummary::State::ended || record.job.state == JobSummary::State::died;
}

bool needs_program(const std::string& command) {
    const auto effect = gdb::Console::effect_of(command);
    return effect == gdb::Console::Effect::looks || effect == gdb::Console::Effect::moves;
}

// For a job that does not listen, or has hung up.
Answer what_is_left(const JobFolder& job, const Order& order) {
    auto record = job.read();
    // Its sockets do not all close at once.
    core::wait_while([&] { return record && !is_over(*record) && (record = job.read()); }, std::chrono::seconds(1));
    if (!record) throw no_such_job(job.name());
    if (record->job.state == JobSummary::State::died) throw core::FatalError(death_of(record->job));
    if (!is_over(*record))
        throw core::FatalError(core::error("job.bad-answer", "the job hung up with no answer", "try again"));
    job.remove();
    if (std::ranges::any_of(order.commands, needs_program)) {
        record->parts.push_back(
            part_for(core::error("job.ended", "the job had ended, so no command was run", "start it again")));
        record->has_failed = true;
    }
    return *record;
}

Answer for_silent_job(const JobFolder& job, const Order& order) {
    const auto record = job.read();
    if (!record || is_over(*record)) return what_is_left(job, order);
    const std::string news = fmt::format("The job has not answered in {}. Its commands may not have run.",
                                         describe_duration(order.timeout + extra_patience));
    return {.job = record->job, .parts = {running_part(record->job, news)}};
}

bool becomes_readable(const core::Descriptor& socket, std::chrono::steady_clock::time_point deadline) {
    using Milliseconds = std::chrono::milliseconds;
    pollfd readable{socket.get(), POLLIN, 0};
    for (auto now = std::chrono::steady_clock::now(); now < deadline; now = std::chrono::steady_clock::now()) {
        const auto left =
            std::min<Milliseconds>(std::chrono::ceil<Milliseconds>(deadline - now), std::chrono::hours(1));
        if (poll(&readable, 1, static_cast<int>(left.count())) > 0) return true;
    }
    return poll(&readable, 1, 0) > 0;
}

}  // namespace

Order ClientOptions::order_for(const std::vector<std::string>& commands) const {
    return {client, {commands.begin(), commands.end()}, core::from_seconds(timeout_seconds), core::resolved(".")};
}

JobFolder choose_job(const std::string& name) {
    if (!name.empty()) return JobFolder(name);
    const auto jobs = JobFolder::all();
    if (jobs.empty()) throw no_such_job(name);
    if (jobs.size() == 1) return jobs.front();
    std::vector<std::string> living;
    for (const JobFolder& job : jobs) {
        if (job.connect()) living.push_back(job.name());
    }
    if (living.size() < 2) return living.empty() ? jobs.back() : JobFolder(living.front());
    throw core::FatalError(core::error("job.ambiguous",
                                       fmt::format("there are {} jobs: {}", living.size(), core::join(living, ", ")),
                                       "name one, as with `--name " + living.back() + '`'));
}

Answer call_job(const JobFolder& job, const Order& order) {
    const std::string line = encode(order);
    if (line.size() > longest_order) throw oversized_order();
    const core::Descriptor socket = job.connect();
    if (!socket) return what_is_left(job, order);
    const timeval patience{extra_patience.count(), 0};
    setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    send(socket.get(), line.data(), line.size(), MSG_NOSIGNAL);  // If it fails, the answer says why.
    return await_answer(job, socket, order, std::chrono::steady_clock::now() + order.timeout + extra_patience);
}

Answer await_answer(const JobFolder& job, const core::Descriptor& socket, const Order& order,
                    std::chrono::steady_clock::time_point deadline) {
    std::string line;
    while (!line.ends_with('\n')) {
        if (!becomes_readable(socket, deadline)) return for_silent_job(job, order);
        const auto bytes = core::read_some(socket.get());
        if (!bytes) return what_is_left(job, order);
        line += *bytes;
    }
    Answer answer = decode_answer(line);
    if (is_over(answer)) core::wait_while([&] { return !core::has_died(answer.job.server); }, std::chrono::seconds(1));
    return answer;
}

void show_answer(const Answer& answer, const ClientOptions& options, Output& output) {
    const Rendering rendering = render_answer(answer.parts, !options.shows_all);
    output.show_rendered(rendering.text, rendering.records);
    try {
        if (rendering.was_cut())
            core::replace_file(whole_answer_file(options.client, answer.job.name), {rendering.whole_text});
    } catch (const core::Error& failure) {
        output.show(core::as_warning(failure.finding()));
    }
}

void show_page(std::string_view number, const ClientOptions& options, Output& output) {
    const auto whole = core::read_file(options.name.empty() ? latest_whole_answer_file(options.client)
                                                            : whole_answer_file(options.client, options.name));
    if (!whole) throw core::not_found("no answer has been cut");
    const auto pages = pages_of(*whole);
    const auto page = number.empty() ? 1 : core::parse_number<std::size_t>(number).value_or(0);
    if (page < 1 || page > pages.size())
        throw core::bad_arguments(fmt::format("`more` takes a page from 1 to {}", pages.size()));
    if (options.shows_all && number.empty()) return output.show(core::Message{*whole});
    const std::string_view text = pages[page - 1];
    output.show(core::Message{
        fmt::format("{}{}[Page {} of {}.]\n", text, text.ends_with('\n') ? "" : "\n", page, pages.size())});
}

}  // namespace pycudadbg::cli
