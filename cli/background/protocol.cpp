#include "cli/background/protocol.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "core/process/private_folder.hpp"
#include "core/util/messages.hpp"

namespace pycudadbg::cli {
namespace {

constexpr int protocol_version = 1;
constexpr std::size_t longest_name = 40;
constexpr auto state_names = std::to_array<std::string_view>({"running", "stopped", "ended", "died"});
constexpr auto part_kind_names =
    std::to_array<std::string_view>({"other", "command", "stop", "locals", "resumed", "output"});

bool is_name_letter(char letter) { return letter != '/' && core::PrivateFolder::is_plain({&letter, 1}); }

template <class Enum>
Enum enum_named(const auto& names, const core::Json& name) {
    const auto* found = std::ranges::find(names, name.get<std::string>());
    if (found == names.end()) throw core::MalformedMessage("has an unknown name in it");
    return static_cast<Enum>(found - names.begin());
}

std::int64_t integer_up_to(std::int64_t most, const core::Json& value) {
    if (!value.is_number_integer() || value.get<std::int64_t>() < 0 || value > most)
        throw core::MalformedMessage("has a number that is out of range");
    return value;
}

int small_integer(const core::Json& value) { return static_cast<int>(integer_up_to(INT32_MAX, value)); }

core::Json summary_json(const JobSummary& job) {
    return {{"type", "background-job"},       {"name", job.name},       {"pid", job.program},
            {"state", state_name(job.state)}, {"command", job.command}, {"server_pid", job.server}};
}

void require_our_version(const core::Json& message) {
    if (message.at("version") == protocol_version) return;
    throw core::RequestError(core::error("job.other-version", "the job is of another version of pycudadbg",
                                         "use that version, or end the job's process with SIGTERM"));
}

}  // namespace

bool is_plain_name(std::string_view name) { return name == as_plain_name(name); }

std::string as_plain_name(std::string_view text) {
    std::string name(text.substr(std::min(text.find_first_not_of(".-"), text.size()), longest_name));
    std::ranges::replace_if(name, std::not_fn(is_name_letter), '_');
    return name.empty() ? "job" : name;
}

std::string_view state_name(JobSummary::State state) { return state_names.at(static_cast<std::size_t>(state)); }

std::string job_record(const JobSummary& job) { return core::json_line(summary_json(job)); }

std::string encode(const Order& order) {
    return core::json_line({{"version", protocol_version},
                            {"client", order.client},
                            {"commands", order.commands},
                            {"timeout_ms", order.timeout.count()},
                            {"folder", order.folder.native()}});
}

Order decode_order(std::string_view line) try {
    const core::Json message = core::parse_message(line);
    require_our_version(message);
    const auto timeout = integer_up_to(std::int64_t{1000} * longest_timeout_seconds, message.at("timeout_ms"));
    Order order{message.at("client"), message.at("commands"), std::chrono::milliseconds(timeout),
                message.at("folder").get<std::string>()};
    if (!is_plain_name(order.client)) throw core::MalformedMessage("has no plain name for its client");
    return order;
} catch (const core::MalformedMessage& problem) {
    throw bad_order(problem.what());
} catch (const core::Json::exception&) {
    throw bad_order("lacks a key, or has one of the wrong type");
}

std::string encode(const Answer& answer) {
    core::Json parts = core::Json::array();
    for (const Part& part : answer.parts) {
        parts.push_back({{"kind", part_kind_names.at(static_cast<std::size_t>(part.kind))},
                         {"text", part.text},
                         {"records", part.records},
                         {"stream", part.stream},
                         {"dropped", part.bytes_dropped}});
    }
    return core::json_line({{"version", protocol_version},
                            {"job", summary_json(answer.job)},
                            {"failed", answer.has_failed},
                            {"status", answer.status.code},
                            {"signal", answer.status.signal},
                            {"parts", std::move(parts)}});
}

Answer decode_answer(std::string_view line) {
    const auto damaged = [] {
        return core::RequestError(
            core::error("job.bad-answer", "what the job has sent or left cannot be read", "please report it"));
    };
    try {
        const auto message = core::Json::parse(line);
        require_our_version(message);
        const core::Json& job = message.at("job");
        Answer answer{
            .job = {job.at("name"), job.at("command"), enum_named<JobSummary::State>(state_names, job.at("state")),
                    core::ProcessId{small_integer(job.at("pid"))},
                    core::ProcessId{small_integer(job.at("server_pid"))}},
            .has_failed = message.at("failed"),
            .status = {small_integer(message.at("status")), small_integer(message.at("signal"))}};
        for (const core::Json& part : message.at("parts")) {
            answer.parts.push_back({enum_named<Part::Kind>(part_kind_names, part.at("kind")), part.at("text"),
                                    part.at("records"), part.at("stream"),
                                    static_cast<std::uint64_t>(integer_up_to(INT64_MAX, part.at("dropped")))});
        }
        return answer;
    } catch (const core::MalformedMessage&) {
        throw damaged();
    } catch (const core::Json::exception&) {
        throw damaged();
    }
}

core::RequestError bad_order(std::string_view why) {
    return core::RequestError(core::error("job.bad-request", fmt::format("the request {}", why),
                                          "use `pycudadbg send`, and `source FILE` for many commands"));
}

core::RequestError oversized_order() { return bad_order(fmt::format("is over {} KiB", longest_order >> 10U)); }

}  // namespace pycudadbg::cli
