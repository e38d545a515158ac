#include "gdb/cuda.hpp"

#include <fmt/core.h>

#include "core/binary/fat_binary.hpp"
#include "core/binary/function_name.hpp"
#include "core/text.hpp"

namespace pycudadbg::gdb {
namespace {

// "(3,0,0)"
GpuThread::Index parse_index(std::string_view text) {
    GpuThread::Index index{};
    if (text.size() < 2) return index;
    const auto parts = core::split(text.substr(1, text.size() - 2), ',');
    for (std::size_t i = 0; i < std::min(parts.size(), index.size()); ++i) {
        index[i] = core::parse_number<int>(parts[i]).value_or(0);
    }
    return index;
}

}  // namespace

std::optional<GpuThread> gpu_thread_in(const MiValue& results) {
    const MiValue& focus = results["CudaFocus"];
    if (focus.empty()) return std::nullopt;
    return GpuThread{focus["kernel"].integer().value_or(0), parse_index(focus["blockIdx"].text),
                     parse_index(focus["threadIdx"].text)};
}

std::string coordinates(const GpuThread& thread) {
    return fmt::format("kernel {} block {} thread {}", thread.kernel, core::join(thread.block, ","),
                       core::join(thread.thread, ","));
}

bool is_gpu_fault(const MiValue& stop) { return stop["signal-name"].text.starts_with("CUDA_EXCEPTION"); }

std::optional<core::Frame> faulting_frame(const MiValue& stop, std::string_view line_info) {
    const auto line = stop["line"].integer();
    if (!line) return std::nullopt;
    // The stop has only the file's name: `Line 14 of "/p/scale.cu" starts at ...` has its path.
    const auto open = line_info.find('"');
    const auto close = line_info.rfind('"');
    return core::Frame{.language = core::Language::cuda,
                       .function = core::short_function_name(stop["function"].text),
                       .file = open < close ? from_device_spelling(line_info.substr(open + 1, close - open - 1)) : "",
                       .line = *line,
                       .pc = stop["pc"].address()};
}

std::vector<core::Frame> kernel_frames(const MiValue& results) {
    std::vector<core::Frame> frames;
    for (const MiValue& frame : results["stack"].items) {
        frames.push_back({.language = core::Language::cuda,
                          .function = core::short_function_name(core::demangle(frame["func"].text)),
                          .file = from_device_spelling(frame["fullname"].text),
                          .line = frame["line"].integer().value_or(0),
                          .pc = frame["addr"].address(),
                          .debugger_level = frame["level"].integer()});
    }
    return frames;
}

std::string device_spelling(const core::Path& path) {
    std::string spelling;
    for (const char letter : path.native()) {
        const auto byte = static_cast<unsigned char>(letter);
        spelling += byte >= 0x80 ? fmt::format("\\{:03o}", byte) : std::string(1, letter);
    }
    if (const auto last = spelling.find_last_of("/\\"); last != std::string::npos) spelling[last] = '/';
    return spelling;
}

core::Path from_device_spelling(std::string_view spelling) {
    if (!core::contains(spelling, "\\") || core::is_file(spelling)) return core::Path(spelling).lexically_normal();
    const core::Path plain = c_unescape(spelling);
    std::string rejoined(spelling);
    if (const auto last = rejoined.rfind('/'); last != std::string::npos) rejoined[last] = '\\';
    // A cut through a character leaves the folder's name ending in half of it.
    const std::string folder = plain.parent_path().filename();
    const bool was_cut = !core::is_file(plain) && core::printable(folder) != folder;
    return (was_cut || core::is_file(c_unescape(rejoined)) ? core::Path(c_unescape(rejoined)) : plain)
        .lexically_normal();
}

std::optional<core::Finding> explain_failed_launch(std::string_view warning,
                                                   const std::vector<core::LibraryPointer>& libraries,
                                                   const core::UserCode& user_code) {
    // Error 701, as cuda-gdb 13 and earlier versions write it.
    if (!core::contains(warning, "(CUresult=701)") && !core::contains(warning, "returned (0x2bd)")) return std::nullopt;
    for (const auto& library : libraries) {
        if (!user_code.owns(*library) ||
            core::classify_fat_binary(library->file().section(".nv_fatbin").bytes) != core::DeviceCode::debuggable)
            continue;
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

bool is_cuda_source(const core::Path& file) { return file.extension() == ".cu" || file.extension() == ".cuh"; }

}  // namespace pycudadbg::gdb
