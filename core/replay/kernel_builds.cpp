#include "core/replay/kernel_builds.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/build/command_build.hpp"
#include "core/build/project.hpp"
#include "core/replay/launch_sources.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

using LibraryFiles = std::vector<std::shared_ptr<const ElfFile>>;

LibraryFiles build_run_time_extension(const Path& library, const BuildRequest& request, const BuildListener& listener) {
    const std::string rules = read_file(library.parent_path() / "build.ninja").value_or("");
    const auto ninja = request.environment.find_program(request.python.parent_path() / "ninja", request.project)
                           .value_or(request.environment.find_program("ninja", request.project).value_or("ninja"));
    const Store store(request.project, request.python);
    const Command command{ninja,
                          {"--quiet"},
                          request.environment,
                          store.torch_extensions() / ("replayed-" + digest_of(library.native()))};
    try {
        store.create();
        std::filesystem::create_directories(command.folder);
        replace_file(command.folder / "build.ninja", {rules});
        const auto only_problems = [&](const BuildEvent& event) {
            const auto* finding = std::get_if<Finding>(&event);
            if (finding != nullptr && finding->code == "build.flags-refused") listener(event);
        };
        if (const ExitStatus status = build_with_command(command, {}, true, only_problems); status.code != 0)
            throw cannot_rebuild(fmt::format("ninja {}", describe(status)), "mend what it has printed");
    } catch (const std::filesystem::filesystem_error& problem) {
        throw FatalError(cannot_write(problem));
    } catch (const std::system_error& problem) {
        throw FatalError(cannot_launch(command, problem));
    }
    return {ElfFile::open(command.folder / library.filename())};
}

LibraryFiles libraries_of(const DebugBuild& build) {
    LibraryFiles libraries;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(build.modules)) {
        if (is_shared_library_name(entry.path())) libraries.push_back(ElfFile::open(entry.path()));
    }
    return libraries;
}

// One that only the user knows how to build.
LibraryFiles library_as_it_is(const CapturedLaunch& launch) {
    const auto library = ElfFile::open(launch.library);
    const auto is_newer = [&](const Path& source) {
        std::error_code missing;
        return last_write_time(source, missing) > last_write_time(launch.library, missing);
    };
    if (library && classify_fat_binary(library->section(".nv_fatbin").bytes) == DeviceCode::debuggable &&
        std::ranges::none_of(launch.kernel_sources, is_newer))
        return {library};
    throw cannot_rebuild(
        fmt::format("no pyproject.toml or setup.py builds {}, and it is not a debug build of today's source",
                    launch.library.string()),
        "build it with `pycudadbg build -- COMMAND`, and replay again; or name its project with --project");
}

DeviceFiles device_files_in(const LibraryFiles& libraries) {
    DebugFileLocator debug_files({}, {}, [](const Finding&) {});
    DeviceFiles files;
    for (const auto& file : libraries) {
        if (!file) continue;
        const auto library = std::make_shared<Library>(file, 0, debug_files);
        for (const std::string_view container : library->device_containers())
            files.push_back(std::make_shared<DeviceFile>(library, container));
    }
    return files;
}

}  // namespace

FatalError cannot_rebuild(std::string_view cause, std::string remedy) {
    return FatalError(
        error("replay.cannot-build", fmt::format("the kernel cannot be built again: {}", cause), std::move(remedy)));
}

DeviceFiles device_files_of(const DebugBuild& build) { return device_files_in(libraries_of(build)); }

DeviceFiles build_device_files(const CapturedLaunch& launch, const BuildRequest& request,
                               const BuildListener& listener) {
    const std::set<Path> loaded = sources_of_loaded_extension(launch.library);
    const auto is_from_string = [&](const Path& source) {
        return source.parent_path() == launch.library.parent_path();
    };
    if (launch.library.empty() || std::ranges::any_of(loaded, is_from_string))
        throw cannot_rebuild("the program made it as it ran, in a way that only the program can do again",
                             "replay it without --build, or use `pycudadbg run --build`");
    if (!loaded.empty()) return device_files_in(build_run_time_extension(launch.library, request, listener));
    if (may_have_extensions(request.project)) return device_files_of(update_project(request, listener));
    return device_files_in(library_as_it_is(launch));
}

}  // namespace pycudadbg::core
