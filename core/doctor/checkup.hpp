// The parts of `pycudadbg doctor`, each in the file of its name. They change nothing.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/doctor/gpu.hpp"
#include "core/python/survey.hpp"
#include "core/util/finding.hpp"
#include "core/util/ids.hpp"

namespace pycudadbg::core {

// Whether `run`, attaching and VS Code's adapters will work, by trying on a child of our own.
std::vector<Finding> check_ptrace();

// Whether we could attach to that process.
std::vector<Finding> check_ptrace(ProcessId pid);

// `choice` is --debugger. `torch_cuda` is the version of CUDA that PyTorch was built for, if that is known.
std::vector<Finding> check_tools(const std::string& choice, const Environment& environment, const GpuDriver& driver,
                                 const std::string& torch_cuda);

// Each of `wanted` is an import name or a file. If there are none, the project's own extensions are checked.
std::vector<Finding> check_modules(const std::vector<std::string>& wanted, const Path& project,
                                   const PythonSurvey& python, const GpuDriver& driver);

}  // namespace pycudadbg::core
