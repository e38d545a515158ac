#include "gdb/mi/cuda.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "core/binary/function_name.hpp"
#include "core/util/at_exit.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::gdb {

std::optional<GpuThread> gpu_thread_in(const MiValue& results) {
    const MiValue& focus = results["CudaFocus"];
    if (focus.empty()) return std::nullopt;
    return GpuThread{focus["kernel"].integer().value_or(0), core::parse_gpu_index(focus["blockIdx"].text),
                     core::parse_gpu_index(focus["threadIdx"].text)};
}

core::Path device_source_in(std::string_view line_info) {
    const auto open = line_info.find('"');
    const auto close = line_info.rfind('"');
    return open < close ? core::from_device_spelling(line_info.substr(open + 1, close - open - 1)) : "";
}

core::Path module_file_in(std::string_view symbol_info) {
    const std::size_t words = symbol_info.find(" of /", symbol_info.find(" in section "));
    return words == std::string_view::npos ? "" : core::trim(symbol_info.substr(symbol_info.find('/', words)));
}

int architecture_in_focus(const MiValue& results) {
    for (const MiValue& row : results["InfoCudaDevicesTable"]["body"].items) {
        if (row["current"].text == "*")
            return core::parse_number<int>(core::word_after(row["sm_type"].text, "sm_")).value_or(0);
    }
    return 0;
}

core::KernelIdentity kernel_in_row(const MiValue& row) {
    const auto dimensions = [&](const char* column) {
        call_log::Dimensions sizes{};
        std::ranges::copy(core::parse_gpu_index(row[column].text), sizes.begin());
        return sizes;
    };
    return {core::short_symbol_name(row["invocation"].text), dimensions("gridDim"), dimensions("blockDim"),
            core::parse_number<std::uint64_t>(row["grid"].text)};
}

std::optional<int> kernel_of(const GridThread& thread, const MiValue& results) {
    std::vector<MiValue> rows = results["InfoCudaKernelsTable"]["body"].items;
    std::erase_if(rows, [&](const MiValue& row) {
        return row["status"].text != "Active" || row["grid"].text != std::to_string(thread.grid);
    });
    // Each GPU counts its own grids.
    if (rows.size() > 1)
        std::erase_if(rows, [&](const MiValue& row) { return row["device"].integer() != thread.device; });
    return rows.size() == 1 ? rows.front()["kernel"].integer() : std::nullopt;
}

std::optional<core::KernelIdentity> kernel_in_focus(const MiValue& results, std::string_view symbol_info) {
    const auto& kernels = results["InfoCudaKernelsTable"]["body"].items;
    const auto row = std::ranges::find_if(kernels, [](const MiValue& kernel) { return kernel["current"].text == "*"; });
    if (row == kernels.end()) return std::nullopt;
    // The table has the arguments' values in place of their types, and the frame is another function's if unwinding
    // failed.
    core::KernelIdentity kernel = kernel_in_row(*row);
    const std::string symbol(symbol_info.substr(0, std::min(symbol_info.find(" + "), symbol_info.find(" in section"))));
    if (core::short_symbol_name(symbol) == kernel.name) kernel.name = symbol;
    return kernel;
}

std::string source_line_for_mi(const std::string& spelling, int line) {
    return fmt::format("--source {} --line {}", mi_quote(spelling), line);
}

std::string kernel_for_mi(std::string_view name) { return "--function " + mi_quote(name.substr(name.rfind(':') + 1)); }

std::uint64_t instructions_left_in(std::string_view line_info, core::Address pc) {
    constexpr std::uint64_t instruction_size = 16;
    const auto end = core::parse_number<std::uint64_t>(core::word_after(line_info, " ends at "), 16).value_or(0);
    return end > pc.value ? (end - pc.value) / instruction_size : 0;
}

std::vector<core::Frame> kernel_frames(const MiValue& results) {
    std::vector<core::Frame> frames;
    for (const MiValue& frame : results["stack"].items) {
        frames.push_back({.language = core::Language::cuda,
                          .function = core::without_files_namespace(core::short_symbol_name(frame["func"].text)),
                          .file = core::from_device_spelling(source_in(frame)),
                          .line = frame["line"].integer().value_or(0),
                          .pc = frame["addr"].address(),
                          .debugger_level = frame["level"].integer()});
    }
    return frames;
}

core::KernelFault dump_gpu_fault(MiClient& debugger, core::PrivateFolder& folder,
                                 const std::optional<core::GpuPlace>& thread) {
    const core::Path file = folder.reserve("gpu.core");
    const core::AtExit tidy([&] { unlink(file.c_str()); });
    debugger.try_console(fmt::format("gcore --no-cpu --cuda-lightweight --cuda-core-file {}", file.string()));
    return core::is_whole_gpu_core(file) ? core::read_gpu_core(file, thread) : core::KernelFault{};
}

std::optional<core::Finding> explain_lack_of_resources(const std::vector<core::LibraryPointer>& libraries,
                                                       const core::UserCode& user_code) {
    for (const auto& library : libraries) {
        if (!user_code.owns(*library) || library->device_code() != core::DeviceCode::debuggable) continue;
        return core::warning("module.too-many-resources",
                             fmt::format("a launch requested too many resources. The likely cause is -G, which makes "
                                         "the kernels of {} use more registers",
                                         library->path().filename().string()),
                             "debug-build just the file that you need, with `pycudadbg build --only FILE`, or launch "
                             "fewer threads in a block");
    }
    return std::nullopt;
}

std::optional<core::Finding> explain_refused_gpu(std::string_view words) {
    for (const auto line : core::split(words, '\n')) {
        if (!core::contains(line, "Attach failed") && !core::contains(line, "Failed to attach") &&
            !core::contains(line, "Attaching not possible"))
            continue;
        return core::warning("cuda.attach-refused",
                             fmt::format("kernels cannot be seen, as cuda-gdb has only the host: {}", core::trim(line)),
                             "run `pycudadbg doctor`, and check that MPS is off; or start the program with `run`");
    }
    return std::nullopt;
}

}  // namespace pycudadbg::gdb
