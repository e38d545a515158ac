#include "cli/render/output.hpp"

namespace pycudadbg::cli {

std::optional<core::Error> Output::attempt(const std::string& json, const std::function<void()>& command) {
    try {
        if (!json.empty()) json_.emplace(json);
        command();
        return std::nullopt;
    } catch (const core::Error& failure) {
        return failure;
    } catch (const std::exception& problem) {
        return core::FatalError(
            core::error("internal.error", problem.what(),
                        "please report it, with the file that `--log FILE` writes if the command has that option"));
    }
}

int Output::run_program(const std::string& json, const std::function<core::ExitStatus()>& program) {
    core::ExitStatus status{own_failure_status};
    if (const auto failure = attempt(json, [&] { status = program(); })) show(*failure);
    return finish({status});
}

void Output::show(const gdb::Event& event) {
    text_.show(event);
    if (json_) json_->show(event);
    const auto* finding = std::get_if<core::Finding>(&event);
    has_shown_error_ = has_shown_error_ || (finding != nullptr && finding->status == core::Finding::Status::error);
}

void Output::show(const core::Error& failure) {
    for (const core::Finding& finding : failure.findings()) show(finding);
}

void Output::show_rendered(std::string_view text, std::string_view records) {
    text_.write(text);
    if (json_) json_->write(records);
}

void Output::show_result(const gdb::Event& event, bool is_stdout_free) {
    const TextOutput usual = std::exchange(text_, TextOutput(is_stdout_free ? STDOUT_FILENO : STDERR_FILENO));
    show(event);
    text_ = usual;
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
