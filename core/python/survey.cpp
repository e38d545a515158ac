#include "core/python/survey.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/process/child.hpp"
#include "core/util/own_files.hpp"
#include "core/util/rows.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {

bool names_module_file(const std::string& name) { return contains(name, "/") || is_shared_library_name(name); }

PythonSurvey survey_python(const Path& interpreter, const Environment& environment,
                           const std::vector<std::string>& modules) {
    Command command{interpreter, {"-B", own_file("survey.py")}, environment, "."};
    std::ranges::remove_copy_if(modules, std::back_inserter(command.arguments), names_module_file);
    const Answer answer = ask(command);

    PythonSurvey survey{};
    survey.interpreter = interpreter;
    for (Row row : decode_rows(answer.text + '\n')) {
        row.resize(3);
        if (row[0] == "version") survey.version = row[1];
        if (row[0] == "executable") survey.executable = row[1];
        if (row[0] == "torch-cuda") survey.torch_cuda = row[1];
        if (row[0] == "site") survey.site_folders.emplace_back(row[1]);
        if (row[0] == "library") survey.modules[row[1]].libraries.emplace_back(row[2]);
        if (row[0] == "problem") survey.modules[row[1]].problem = row[2];
    }
    if (answer.succeeded && !survey.version.empty()) return survey;
    throw FatalError(error("python.will-not-start",
                           fmt::format("{} does not start: {}", interpreter.string(),
                                       answer.succeeded ? "it does not answer as Python would" : answer.text),
                           "check PYTHONHOME, make the environment again, or choose another with --python"));
}

}  // namespace pycudadbg::core
