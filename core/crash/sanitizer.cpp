#include "core/crash/sanitizer.hpp"

#include "core/binary/function_name.hpp"
#include "core/doctor/gpu.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

// From "thread (3,0,0) in block (4,0,0)".
GpuIndex index_after(std::string_view line, std::string_view marker) {
    line.remove_prefix(line.find(marker) + marker.size());
    return parse_gpu_index(line.substr(0, line.find(')') + 1));
}

// "NAME+0x70 in FILE:9", or before CUDA 12.4 "0x70 in FILE:9:NAME". With no line table, the file is left out.
Frame device_frame(std::string_view text) {
    std::string_view name = text.substr(0, text.find(" in "));
    std::string_view place = text.substr(std::min(name.size() + 4, text.size()));
    if (name.starts_with("0x")) {
        const auto colon = place.rfind(':');
        name = place.substr(colon + 1);
        place = place.substr(0, colon == std::string_view::npos ? 0 : colon);
    }
    const auto colon = place.rfind(':');
    return {.language = Language::cuda,
            .function = std::string(name.substr(0, name.rfind("+0x"))),
            .file = from_device_spelling(place.substr(0, colon)),
            .line = parse_number<int>(place.substr(colon + 1)).value_or(0)};
}

std::optional<KernelFault> fault_in(const std::vector<std::string_view>& lines) {
    KernelFault fault{.signal = "", .detail = std::string(lines.front())};
    bool is_in_backtrace = false;
    for (const std::string_view line : std::span(lines).subspan(1)) {
        is_in_backtrace = is_in_backtrace || line.starts_with("Saved host backtrace");
        if (line.starts_with("at ")) {
            fault.stack.frames.push_back(device_frame(line.substr(3)));
        } else if (line.starts_with("Device Frame:")) {
            fault.stack.frames.push_back(device_frame(trim(line.substr(line.find(':') + 1))));
        } else if (line.starts_with("by thread (") && contains(line, "block (")) {
            fault.place = {index_after(line, "block "), index_after(line, "thread ")};
        } else if (!is_in_backtrace) {
            fault.detail += (line.starts_with("and ") ? " " : ". ") + std::string(line);
        }
    }
    if (!fault.place || fault.stack.frames.empty()) return std::nullopt;
    fault.kernel = {fault.stack.frames.back().function};
    for (Frame& frame : fault.stack.frames) frame.function = short_symbol_name(frame.function);
    return fault;
}

}  // namespace

void run_under_sanitizer(Launch& launch, const Path& log) {
    Environment& environment = launch.environment();
    const Path program = require_sanitizer(environment);
    // In a pool, one tensor's overrun is another's memory. A launch that blocks proves itself the culprit.
    environment.set("PYTORCH_NO_CUDA_MEMORY_CACHING", "1");
    environment.set("CUDA_LAUNCH_BLOCKING", "1");
    launch.run_under(
        program,
        {"--tool",           "memcheck", "--target-processes",  "all", "--log-file", log,   "--demangle",    "no",
         "--strip-paths",    "no",       "--report-api-errors", "no",  "--padding",  "256", "--print-limit", "10",
         "--launch-timeout", "0",        "--require-cuda-init", "no"});
}

SanitizerLog parse_sanitizer_log(std::string_view text) {
    SanitizerLog log;
    std::vector<std::string_view> paragraph;
    const auto end_paragraph = [&] {
        if (!log.first_fault && !paragraph.empty()) log.first_fault = fault_in(paragraph);
        paragraph.clear();
    };
    for (std::string_view line : split(text, '\n')) {
        line.remove_prefix(std::min(line.find_first_not_of('='), line.size()));
        if (!line.starts_with("  ")) end_paragraph();
        line = trim(line);
        if (line.starts_with("Error: ")) log.complaints.emplace_back(line.substr(line.find(' ') + 1));
        if (!line.empty()) paragraph.push_back(line);
    }
    end_paragraph();
    return log;
}

}  // namespace pycudadbg::core
