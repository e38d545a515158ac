#pragma once

#include <functional>
#include <optional>

#include "cli/json_output.hpp"
#include "cli/text_output.hpp"

namespace pycudadbg::cli {

// Everything that a command says, as text and, if asked, as JSON Lines too.
class Output {
public:
    // Opens the JSON file, unless `json` is empty, and runs the command. Returns the finding that ended
    // it, if one did; that has not been shown yet.
    std::optional<core::Finding> attempt(const std::string& json, const std::function<void()>& command);

    void show(const gdb::Event& event);
    void send_text_to(TextOutput text) { text_ = std::move(text); }

    [[nodiscard]] core::BuildListener build_listener();

    // Shows the last event, and returns its status.
    int finish(const gdb::Exited& exited);

private:
    TextOutput text_;
    std::optional<JsonOutput> json_;
};

}  // namespace pycudadbg::cli
