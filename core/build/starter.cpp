#include "core/build/starter.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/util/own_files.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {

std::vector<std::string> starter_names() {
    std::vector<std::string> names;
    for (const Path& folder : list_folder(own_file("projects"))) names.push_back(folder.filename());
    return names;
}

void write_starter(const std::string& name, const Path& folder) {
    if (const auto names = starter_names(); std::ranges::count(names, name) == 0) {
        throw FatalError(error("usage.invalid", fmt::format("there is no template named {}", name),
                               fmt::format("choose one of {}", join(names, ", "))));
    }
    auto files = list_folder(own_file("projects") / name);
    std::erase_if(files, is_folder);  // pip's __pycache__.
    for (const Path& file : files) {
        std::error_code ignored;
        if (const Path copy = folder / file.filename(); exists(std::filesystem::symlink_status(copy, ignored))) {
            throw FatalError(error("new.exists",
                                   fmt::format("{} already exists, so nothing was written", copy.string()),
                                   "name a new or empty folder"));
        }
    }
    try {
        std::filesystem::create_directories(folder);
        for (const Path& file : files) std::filesystem::copy_file(file, folder / file.filename());
    } catch (const std::filesystem::filesystem_error& problem) {
        throw FatalError(cannot_write(problem));
    }
}

}  // namespace pycudadbg::core
