#include "core/replay/capture.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/binary/function_name.hpp"
#include "core/python/rank_watch.hpp"
#include "core/replay/launch_saver.hpp"
#include "core/replay/launch_sources.hpp"
#include "core/stack/merge.hpp"
#include "core/util/at_exit.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

class CaptureRun {
public:
    CaptureRun(const WrapperOptions& program, const CaptureOptions& options, ReplayListener listener)
        : program_options_(program),
          options_(options),
          listener_(std::move(listener)),
          user_code_(user_code_for(program.launch.target, program.launch.folder, program.user_code)),
          program_(
              program, [this](RuntimeReport report) { on_report(std::move(report)); }, listener_) {
        program_.launch().inject(RuntimePart::kernel_notes);
        program_.launch().inject(RuntimePart::cuda_interposer);
    }

    ExitStatus run() {
        const ExitStatus status = program_.run([this](bool has_ended) { look(has_ended); });
        if (!is_over_) listener_(explain_lack_of_match());
        return status;
    }

private:
    struct GpuUser {
        std::unique_ptr<CallLogReader> log;
        ModuleImages modules;
    };

    void on_report(RuntimeReport report) {
        if (report.is<protocol::PythonStarted>())
            return static_cast<void>(ranks_.meet(report.pid));  // It gets no agent.
        if (report.is<protocol::JitOffered>()) return report.answer(protocol::Answer::proceed);
        if (is_over_) return;
        if (const auto* asks = report.as<protocol::JitAsks>()) {
            const std::vector<std::string> fields = report.fields_of(asks->question);
            jit_.take(report, fields);
            return triton_.take(fields);
        }
        if (report.is<protocol::CallLogOffered>()) return on_call_log_offered(report);
        const auto user = users_.find(report.pid);
        if (user == users_.end()) return;
        if (report.is<protocol::ModuleLoaded>()) user->second.modules.add(report);
        if (const auto* unloaded = report.as<protocol::ModuleUnloaded>()) user->second.modules.remove(unloaded->handle);
        if (const auto* site = report.as<protocol::LaunchSiteMet>();
            site != nullptr && matches(*site, *user->second.log))
            report.answer(protocol::Answer::proceed);
        if (!report.is<protocol::LaunchChosen>()) return;
        chosen_ = std::move(report);
        is_over_ = true;
        for (const auto& entry : users_) entry.second.log->raw().choosing.is_over = entry.first != chosen_->pid;
    }

    void on_call_log_offered(const RuntimeReport& report) {
        const LaunchSelector& selector = options_.selector;
        if (const auto rank = ranks_.rank_of(report.pid); selector.rank && (!rank || rank->number != selector.rank))
            return;
        const call_log::Settings settings{.records_launches = true,
                                          .records_blocks = true,
                                          .choice = {selector.hit, selector.graph, selector.replay}};
        auto log = CallLogReader::accept(report, settings, listener_);
        if (!log) return;
        users_.erase(report.pid);
        users_.emplace(report.pid, GpuUser{std::move(log), {report.pid, program_.folder()}});
        report.answer(protocol::Answer::proceed);
    }

    bool matches(const protocol::LaunchSiteMet& site, const CallLogReader& log) {
        if (!site.has_stacks) {
            const std::string symbol = log.interned(site.kernel).value_or("");
            kernels_met_.insert(short_symbol_name(symbol));
            const bool is_match = options_.selector.matches_kernel(symbol);
            has_met_kernel_ = has_met_kernel_ || is_match;
            return is_match;
        }
        const Stack stack = user_code_.marked(
            log.stack_of({.thread = 1, .stack = site.stack, .backward_caller = site.backward_caller}));
        if (jit_.is_autotuning(stack)) return false;  // How often it does that depends on its timings and its cache.
        if (!stack.frames.empty()) lines_met_.insert(users_line(stack, {.folder = program_options_.launch.folder}));
        return options_.selector.matches_line_of(stack);
    }

    void look(bool has_ended) {
        if (chosen_) save(*std::exchange(chosen_, std::nullopt));
        std::erase_if(users_, [&](const auto& entry) {
            most_matches_ = std::max(most_matches_, entry.second.log->raw().choosing.matches.load());
            return has_ended || !entry.second.log->is_in_use();
        });
    }

    void save(RuntimeReport report) try {
        const GpuUser& user = users_.at(report.pid);
        const AtExit stop_counting([&] { user.log->raw().choosing.is_over = true; });
        LentDriver driver(std::move(report), user.log->raw().choosing, *program_options_.loop);
        CaptureDraft draft(options_.folder);
        Stack stack = recorded_stack(driver.chosen(), *user.log);
        SavedLaunch saved = save_launch({driver, *user.log, user.modules, user_code_}, draft, listener_);

        CapturedLaunch& launch = saved.launch;
        launch.stack = std::move(stack);
        launch.replay_number = driver.chosen().replay.index;
        launch.project = user_code_.project();
        launch.python = interpreter();
        triton_.describe(launch, saved.module);
        find_sources(launch, saved.sources_of_kernel, user_code_);
        draft.publish(launch);
        listener_(CaptureSaved{launch, options_.folder});  // While the program waits, so that it says nothing between.
    } catch (const Error& failure) {
        listener_(failure.finding());
    } catch (const std::exception& problem) {
        listener_(error("internal.error", problem.what(), "the program runs on; please report this"));
    }

    [[nodiscard]] Stack recorded_stack(const call_log::ChosenLaunch& chosen, const CallLogReader& log) const {
        Stack stack = log.stack_of(chosen.launch);
        if (chosen.replay.index != 0) {
            add_seam(stack, fmt::format("that put it into a graph; the {} replay was from here",
                                        ordinal(chosen.replay.index)));
            append(stack, log.stack_of(chosen.replay));
        }
        return user_code_.marked(std::move(stack));
    }

    [[nodiscard]] Path interpreter() {
        const LaunchOptions& launch = program_options_.launch;
        const Command command{program_.launch().program(), {}, launch.environment, launch.folder};
        return interpreter_of(launch.target, command, launch.python).value_or(Path());
    }

    [[nodiscard]] Finding explain_lack_of_match() const {
        const LaunchSelector& selector = options_.selector;
        const auto no_match = [](std::string_view cause, std::string remedy) {
            return error("capture.no-match", fmt::format("nothing was captured: {}", cause), std::move(remedy));
        };
        if (most_matches_ > 0)
            return no_match(
                fmt::format("--hit is {}, and the launches that match were {}", selector.hit, most_matches_),
                "give a lower one");
        if (kernels_met_.empty())
            return no_match(selector.graph || selector.replay != 0 || selector.rank
                                ? "no kernel was launched where --graph, --replay and --rank allow"
                                : "the program launched no kernel",
                            "`pycudadbg trace` shows what it does launch");
        const std::vector<std::string> kernels(kernels_met_.begin(), kernels_met_.end());
        if (!has_met_kernel_) {
            const auto similar = nearest(selector.kernel, kernels);
            return no_match(
                fmt::format("no kernel matches {}; it launched {}", selector.kernel, first_few(kernels)),
                similar ? fmt::format("did you mean {}?", *similar) : "`pycudadbg trace --top 100` lists them");
        }
        if (lines_met_.empty())
            return no_match("that kernel ran only to be autotuned, or not in such a graph or replay",
                            "check any --graph and --replay");
        return no_match(fmt::format("no launch of that kernel matches; its lines were {}",
                                    first_few({lines_met_.begin(), lines_met_.end()})),
                        "give --from one of those, and check any --graph and --replay");
    }

    const WrapperOptions& program_options_;
    const CaptureOptions& options_;
    ReplayListener listener_;
    UserCode user_code_;
    WrappedProgram program_;
    RankWatch ranks_;
    JitNotes jit_{user_code_, program_.folder(), listener_};
    TritonNotes triton_;
    std::map<ProcessId, GpuUser> users_;
    std::optional<RuntimeReport> chosen_;
    bool is_over_ = false;  // A launch has been chosen.

    std::set<std::string> kernels_met_;
    std::set<std::string> lines_met_;  // Of the kernels that match.
    bool has_met_kernel_ = false;
    std::uint64_t most_matches_ = 0;  // In one process.
};

}  // namespace

ExitStatus capture_launch(WrapperOptions program, const CaptureOptions& options, const ReplayListener& listener) {
    CaptureDraft::check_destination(options.folder);
    program.if_launcher_dies = [draft = CaptureDraft::folder_for(options.folder)] { remove_quietly(draft); };
    return CaptureRun(program, options, listener).run();
}

}  // namespace pycudadbg::core
