#include <fmt/core.h>

#include <map>

#include "core/doctor/checkup.hpp"
#include "core/doctor/debuggers.hpp"
#include "core/process/child.hpp"
#include "core/ptrace/place.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

class ToolCheck {
public:
    ToolCheck(const Environment& environment, const GpuDriver& driver) : environment_(environment), driver_(driver) {}

    void check_debuggers(const std::string& choice) {
        const DebuggerTrial trial = [patience = check_patience()](const Path& path, const Environment& environment) {
            return ask({path, {"--version"}, environment}, patience);
        };
        PrivateFolder folder;
        std::vector<Finding> problems;
        bool has_one = false;
        for (const std::string& name : debugger_candidates(choice, environment_)) {
            auto outcome = find_debugger(name, environment_, folder, trial);
            if (const auto* debugger = std::get_if<DebuggerProgram>(&outcome)) {
                findings.push_back(
                    ok("debugger.ok", fmt::format("{} {} starts{}", debugger->path.string(), debugger->version,
                                                  std::exchange(has_one, true) ? "" : ", and will be used")));
                if (debugger->is_cuda) cuda_gdb_ = debugger->version;
            } else {
                problems.push_back(std::get<Finding>(std::move(outcome)));
            }
        }
        for (Finding& problem : problems) {
            if (has_one && problem.code == "debugger.not-found") {
                if (!cuda_gdb_.empty() || driver_.gpus.empty()) continue;  // The other does all that is needed.
                problem.cause += ", so kernels cannot be debugged";
            }
            if (has_one) problem.status = Finding::Status::warning;
            findings.push_back(std::move(problem));
        }
    }

    void check_driver() {
        if (!driver_.problem.empty()) {
            return findings.push_back(
                warning("cuda.driver-broken", "nvidia-smi fails: " + driver_.problem,
                        "reboot if the driver was just updated; in a container, start it with `--gpus all`"));
        }
        if (driver_.gpus.empty())
            return findings.push_back(ok("cuda.no-gpu", "no GPU was found, so only host code can be debugged"));
        std::map<std::string, int> counts;
        for (const Gpu& gpu : driver_.gpus) ++counts[fmt::format("{} (sm_{})", gpu.name, gpu.architecture)];
        for (const auto& [gpu, count] : counts)
            findings.push_back(ok("cuda.ok", fmt::format("{} x {}, driver {}", count, gpu, driver_.version)));
        if (major_of(driver_.version) < least_driver_for_fault_reports) {
            findings.push_back(warning(
                "cuda.old-driver",
                fmt::format(
                    "driver {} does not record which instruction caused a GPU fault, so `catch` cannot give its line",
                    driver_.version),
                fmt::format("update to driver {} or later, or find the fault with `run`",
                            least_driver_for_fault_reports)));
        }
        if (driver_.has_debugger_library) return;
        findings.push_back(
            error("cuda.no-debugger-library", "the driver's libcudadebugger.so.1 is missing, and cuda-gdb needs it",
                  is_container(find_place("/", environment_))
                      ? "install it on the host, update the NVIDIA Container Toolkit, and start the container again"
                      : "install the driver's package that has it: `apt-file search libcudadebugger.so.1` names that"));
    }

    void check_compiler() {
        const auto nvcc = find_cuda_program("nvcc", environment_);
        if (!nvcc && driver_.gpus.empty()) return;
        const auto answer = nvcc ? ask({*nvcc, {"--version"}, environment_}) : Answer{};
        if (answer.succeeded) nvcc_ = word_after(answer.text, " release ");
        if (!nvcc_.empty())
            return findings.push_back(ok("cuda.ok", fmt::format("{} {} starts", nvcc->string(), nvcc_)));
        findings.push_back(warning("cuda.no-nvcc",
                                   nvcc ? fmt::format("{} does not start: {}", nvcc->string(), answer.text)
                                        : "cannot find nvcc, so kernels cannot be rebuilt with -G",
                                   "install the CUDA toolkit, or set CUDA_HOME"));
    }

    void check_versions(const std::string& torch_cuda) {
        const auto mismatch = [&](const std::string& cause, std::string remedy) {
            findings.push_back(warning("cuda.version-mismatch", cause, std::move(remedy)));
        };
        for (const auto& [name, version] :
             {std::pair{"nvcc", nvcc_}, {"cuda-gdb", cuda_gdb_}, {"PyTorch", torch_cuda}}) {
            if (driver_.gpus.empty() || major_of(version) <= driver_.newest_cuda()) continue;
            mismatch(fmt::format("{} is for CUDA {}, but driver {} runs only up to CUDA {}.x", name, version,
                                 driver_.version, driver_.newest_cuda()),
                     fmt::format("update the driver, install NVIDIA's cuda-compat package, or use a {} for CUDA {}",
                                 name, driver_.newest_cuda()));
        }
        if (!cuda_gdb_.empty() && major_of(cuda_gdb_) < major_of(nvcc_)) {
            mismatch(fmt::format("cuda-gdb {} is older than nvcc {}, and may not read its kernels", cuda_gdb_, nvcc_),
                     "use the cuda-gdb that is beside that nvcc");
        }
        if (!nvcc_.empty() && !torch_cuda.empty() && major_of(nvcc_) != major_of(torch_cuda)) {
            mismatch(
                fmt::format("PyTorch is for CUDA {}, and will not build extensions with nvcc {}", torch_cuda, nvcc_),
                fmt::format("set CUDA_HOME to a CUDA {} toolkit", major_of(torch_cuda)));
        }
    }

    std::vector<Finding> findings;

private:
    std::chrono::seconds check_patience() {
        try {
            return debugger_patience();
        } catch (const Error& invalid) {
            findings.push_back(invalid.finding());
            return default_debugger_patience;
        }
    }

    const Environment& environment_;
    const GpuDriver& driver_;
    std::string nvcc_;  // Their versions.
    std::string cuda_gdb_;
};

}  // namespace

std::vector<Finding> check_tools(const std::string& choice, const Environment& environment, const GpuDriver& driver,
                                 const std::string& torch_cuda) {
    ToolCheck check(environment, driver);
    check.check_debuggers(choice);
    check.check_driver();
    check.check_compiler();
    check.check_versions(torch_cuda);
    return std::move(check.findings);
}

}  // namespace pycudadbg::core
