#pragma once

#include <functional>
#include <optional>

#include "cli/render/json_output.hpp"
#include "cli/render/text_output.hpp"

namespace pycudadbg::cli {

inline constexpr int own_failure_status = 125;
inline constexpr int failure_status = 1;
inline constexpr int usage_status = 2;

// For the commands that do not exit as a program did.
inline int status_after(const core::Error& failure) {
    return failure.finding().code == "usage.invalid" ? usage_status : failure_status;
}

// Everything that a command says, as text and, if asked, as JSON Lines too.
class Output {
public:
    // Opens the JSON file, unless `json` is empty, and runs the command. Returns the failure that ended
    // it, if one did; that has not been shown yet.
    std::optional<core::Error> attempt(const std::string& json, const std::function<void()>& command);

    // For a command that exits as its program did.
    int run_program(const std::string& json, const std::function<core::ExitStatus()>& program);

    void show(const gdb::Event& event);
    void show(const core::Error& failure);
    // What another process has rendered.
    void show_rendered(std::string_view text, std::string_view records);
    // What the command was asked for, as against its talk. The text goes to stdout if that is free.
    void show_result(const gdb::Event& event, bool is_stdout_free);
    [[nodiscard]] bool has_shown_error() const { return has_shown_error_; }

    void send_text_to(TextOutput text) { text_ = std::move(text); }

    [[nodiscard]] core::BuildListener build_listener();

    // Shows the last event, and returns its status.
    int finish(const gdb::Exited& exited);

private:
    TextOutput text_;
    std::optional<JsonOutput> json_;
    bool has_shown_error_ = false;
};

}  // namespace pycudadbg::cli
