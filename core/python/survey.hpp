// What an interpreter says of itself and of where its modules are. No module's code is run.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/process/environment.hpp"

namespace pycudadbg::core {

struct PythonSurvey {
    struct Module {
        std::vector<Path> libraries;  // Its file, or for a package the extensions in it.
        std::string problem;          // If there are none, such as "is not installed".
    };

    Path interpreter;
    Path executable;  // Another file, if `interpreter` is a script that chooses one.
    std::string version;
    std::string torch_cuda;  // Empty without PyTorch, or with one for the CPU.
    std::vector<Path> site_folders;
    std::map<std::string, Module> modules;
};

// Whether this is a file's name rather than an import name.
bool names_module_file(const std::string& name);

// Fails with a finding if the interpreter does not start.
PythonSurvey survey_python(const Path& interpreter, const Environment& environment,
                           const std::vector<std::string>& modules);

}  // namespace pycudadbg::core
