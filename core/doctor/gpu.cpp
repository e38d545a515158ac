#include "core/doctor/gpu.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>

#include "core/process/child.hpp"
#include "core/util/text.hpp"
#include "runtime/arch/processor.hpp"

namespace pycudadbg::core {
namespace {

bool can_load(std::string_view library, const Environment& environment) {
    const std::string folders = fmt::format("{}:/usr/lib/wsl/lib:/usr/lib64:{}", environment.get("LD_LIBRARY_PATH"),
                                            processor::debian_library_folder);
    return contains(read_file("/etc/ld.so.cache").value_or(""), library) ||
           std::ranges::any_of(split(folders, ':'),
                               [&](std::string_view folder) { return is_file(Path(folder) / library); });
}

}  // namespace

int major_of(std::string_view version) { return parse_number<int>(version.substr(0, version.find('.'))).value_or(0); }

int GpuDriver::newest_cuda() const {
    // From the CUDA toolkit's release notes.
    constexpr std::array<std::pair<int, int>, 3> least_drivers{{{580, 13}, {525, 12}, {450, 11}}};
    for (const auto& [driver, cuda] : least_drivers) {
        if (major_of(version) >= driver) return cuda;
    }
    return 10;
}

std::optional<int> GpuDriver::newest_ptx() const {
    // From the release history in the PTX ISA manual.
    const std::map<int, int> by_driver{{525, 80}, {530, 81}, {535, 82}, {545, 83}, {550, 84}, {555, 85},
                                       {560, 85}, {565, 86}, {570, 87}, {575, 88}, {580, 90}};
    const auto found = by_driver.find(major_of(version));
    return found == by_driver.end() ? std::nullopt : std::optional(found->second);
}

bool are_all_gpus_idle(const Environment& environment) {
    const auto program = environment.find_program("nvidia-smi", "/");
    if (!program) return false;
    const auto answer = ask({*program, {"--query-gpu=utilization.gpu", "--format=csv,noheader,nounits"}, environment},
                            std::chrono::seconds(5));
    return answer.succeeded && contains(answer.text, "0") && answer.text.find_first_not_of("0 \n") == std::string::npos;
}

GpuDriver find_gpu_driver(const Environment& environment) {
    const auto program = environment.find_program("nvidia-smi", "/");
    if (!program)
        return {.problem = access("/dev/nvidiactl", F_OK) == 0 ? "it is not on PATH, though there is a GPU" : ""};
    const auto answer =
        ask({*program, {"--query-gpu=driver_version,compute_cap,name", "--format=csv,noheader"}, environment});
    if (!answer.succeeded) return {.problem = answer.text};

    GpuDriver driver;
    for (const auto line : split(answer.text, '\n')) {
        const auto fields = split(line, ',');
        if (fields.size() < 3) continue;
        driver.version = trim(fields[0]);
        const auto architecture = parse_number<int>(replace_all(std::string(trim(fields[1])), ".", ""));
        driver.gpus.push_back({std::string(trim(fields[2])), architecture.value_or(0)});
    }
    // Older drivers have it inside libcuda.
    constexpr int first_with_library = 520;
    driver.has_debugger_library =
        major_of(driver.version) < first_with_library || can_load("libcudadebugger.so.1", environment);
    return driver;
}

std::optional<Path> find_cuda_program(const std::string& name, Environment environment) {
    if (const std::string home = environment.get("CUDA_HOME"); !home.empty()) environment.append("PATH", home + "/bin");
    environment.append("PATH", "/usr/local/cuda/bin");
    return environment.find_program(name, std::filesystem::current_path());
}

Path require_sanitizer(const Environment& environment) {
    if (auto program = find_cuda_program("compute-sanitizer", environment)) return std::move(*program);
    throw FatalError(error("sanitizer.not-found", "cannot find compute-sanitizer",
                           "install the CUDA toolkit, and put its bin folder on PATH or set CUDA_HOME"));
}

}  // namespace pycudadbg::core
