#include "gdb/mi/debugger_supply.hpp"

#include <functional>

namespace pycudadbg::gdb {

DebuggerSupply::DebuggerSupply(core::EventLoop& loop, ExchangeLog& log, const core::CleanupProcess& cleanup,
                               core::PrivateFolder& folder, bool must_detach)
    : loop_(loop), log_(log), folder_(folder), settings_{{}, core::debugger_patience(), must_detach, &cleanup} {}

void DebuggerSupply::choose(const std::string& choice, const core::Environment& program_environment,
                            const core::FindingSink& report) {
    const auto trial = std::bind_front(&DebuggerSupply::start_spare, this);
    settings_.program = core::choose_debugger(choice, program_environment, folder_, report, trial);
}

std::unique_ptr<MiClient> DebuggerSupply::start_for(core::ProcessId target,
                                                    const std::vector<std::string>& first_commands,
                                                    std::shared_ptr<core::Tracer>& tracer) {
    auto spare = std::move(spare_);
    // cuda-gdb crashes on -target-attach.
    const bool needs_own_start = !first_commands.empty() || (program().is_cuda && target != core::no_process);
    if (spare && !needs_own_start && !tracer) {
        tracer = spare->tracer();
        if (target != core::no_process) spare->attach(target);
        return spare;
    }
    if (!tracer || tracer->has_died()) tracer = std::make_shared<core::Tracer>(folder_);
    return std::make_unique<DebuggerProcess>(loop_, settings_, target, log_, first_commands, tracer);
}

std::unique_ptr<DebuggerProcess> DebuggerSupply::start_ahead_for(core::ProcessId target,
                                                                 const std::vector<std::string>& commands) {
    try {
        return std::make_unique<DebuggerProcess>(loop_, settings_, target, log_, commands,
                                                 std::make_shared<core::Tracer>(folder_), true);
    } catch (const std::system_error&) {
        return nullptr;  // It is only to save time.
    }
}

core::Answer DebuggerSupply::start_spare(const core::Path& path, const core::Environment& environment) {
    spare_.reset();
    is_doubtful_ = false;
    if (path.filename() == "cuda-gdb") return core::ask_for_version(path, environment);
    settings_.program = {.path = path, .version = {}, .environment = environment};
    try {
        spare_ = std::make_unique<DebuggerProcess>(loop_, settings_, core::no_process, log_, std::vector<std::string>{},
                                                   std::make_shared<core::Tracer>(folder_));
        return {true, spare_->try_execute("-gdb-version").output};
    } catch (const std::exception&) {
        spare_.reset();
        is_doubtful_ = true;
        return core::ask_for_version(path, environment);  // Its answer says more of what is wrong.
    }
}

}  // namespace pycudadbg::gdb
