#include "cli/output.hpp"

namespace pycudadbg::cli {

std::optional<core::Finding> Output::attempt(const std::string& json, const std::function<void()>& command) {
    try {
        if (!json.empty()) json_.emplace(json);
        command();
        return std::nullopt;
    } catch (const core::Failure& failure) {
        return failure.finding();
    } catch (const std::exception& problem) {
        return core::error("internal.error", problem.what(),
                           "please report it, with the file that `--log FILE` writes if the command has that option");
    }
}

void Output::show(const gdb::Event& event) {
    text_.show(event);
    if (json_) json_->show(event);
}

core::BuildListener Output::build_listener() {
    return [this](const core::BuildEvent& event) { show(gdb::as_event(event)); };
}

int Output::finish(const gdb::Exited& exited) {
    show(exited);
    if (json_ && json_->failure()) text_.show(*json_->failure());
    return exited.status.code;
}

}  // namespace pycudadbg::cli
