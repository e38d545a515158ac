#pragma once

#include <unistd.h>

#include "core/stack/printer.hpp"
#include "gdb/api/events.hpp"

namespace pycudadbg::cli {

// Shows events to a person.
class TextOutput {
public:
    // At a prompt a step shows only where it ended; in a batch every stop has its stack.
    explicit TextOutput(int descriptor, bool is_prompt = false);
    TextOutput() : TextOutput(STDERR_FILENO) {}

    void show(const gdb::Event& event) const { write(render(event)); }
    void write(std::string_view text) const { core::write_all(descriptor_, text); }
    [[nodiscard]] std::string render(const gdb::Event& event) const;

private:
    [[nodiscard]] std::string text(const gdb::Stopped& stopped) const;
    [[nodiscard]] std::string text(const gdb::Exited& exited) const;
    [[nodiscard]] std::string text(const gdb::StackShown& shown) const;
    [[nodiscard]] std::string text(const gdb::SnapshotShown& shown) const;
    [[nodiscard]] std::string text(const gdb::KernelsShown& shown) const;
    [[nodiscard]] std::string text(const core::RanksCompared& compared) const;
    static std::string text(const gdb::ProcessEnded& ended);
    [[nodiscard]] std::string text(const gdb::ProcessListed& listed) const;
    static std::string text(const gdb::Waiting& waiting);
    [[nodiscard]] std::string text(const gdb::FocusMoved& moved) const;
    [[nodiscard]] std::string text(const gdb::SourceShown& shown) const;
    [[nodiscard]] std::string text(const gdb::Value& value) const;
    [[nodiscard]] std::string text(const core::Finding& finding) const;
    [[nodiscard]] std::string text(const core::ModuleTable& table) const;
    [[nodiscard]] std::string text(const core::TracedCall& traced) const;
    [[nodiscard]] std::string text(const core::TraceSummary& summary) const;
    [[nodiscard]] std::string text(const core::IncidentShown& shown) const;
    [[nodiscard]] std::string text(const core::JobReport& report) const;
    [[nodiscard]] std::string text(const core::CaptureSaved& saved) const;
    [[nodiscard]] std::string text(const core::OutputCompared& compared) const;
    [[nodiscard]] std::string text(const core::SanitizerVerdict& verdict) const;
    [[nodiscard]] std::string text(const core::ChecksumsSaved& saved) const;
    [[nodiscard]] std::string text(const core::RunsCompared& compared) const;
    static std::string text(const gdb::Message& message);
    static std::string text(const gdb::Resuming& /*resuming*/) { return {}; }
    static std::string text(const gdb::Fact& /*fact*/) { return {}; }

    [[nodiscard]] std::string verdict_on(const core::RunningKernel& kernel) const;
    [[nodiscard]] std::string sources_of(const core::Stack& stack) const;
    [[nodiscard]] std::string candidates_in(const core::Incident& incident) const;
    [[nodiscard]] std::string selected_frame(const gdb::View& view) const;
    [[nodiscard]] std::string source_around(const gdb::View& view) const;

    int descriptor_;
    bool is_prompt_;
    core::TextStyle style_;
};

}  // namespace pycudadbg::cli
