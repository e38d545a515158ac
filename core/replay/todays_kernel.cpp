#include "core/replay/todays_kernel.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/binary/device_image.hpp"
#include "core/binary/device_names.hpp"
#include "core/binary/function_name.hpp"
#include "core/build/command_build.hpp"
#include "core/build/fingerprint.hpp"
#include "core/build/project.hpp"
#include "core/replay/kernel_module.hpp"
#include "core/replay/launch_sources.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

using LibraryFiles = std::vector<std::shared_ptr<const ElfFile>>;

// PyTorch's `load` leaves a build.ninja beside the library, with absolute paths to the sources.
bool was_built_by_ninja_alone(const Path& library) {
    const Path folder = library.parent_path();
    return contains(read_file(folder / "build.ninja").value_or(""), "-DTORCH_EXTENSION_NAME=") && !is_file(folder / "CMakeCache.txt");
}

LibraryFiles build_run_time_extension(const Path& library, const BuildRequest& request, const BuildListener& listener) {
    const std::string rules = read_file(library.parent_path() / "build.ninja").value_or("");
    if (contains(rules, fmt::format("cuda_compile {}/", library.parent_path().string())))
        throw cannot_rebuild("`load_inline` made its source from a string, which only the program can do again",
                             "use `pycudadbg run --build`");
    const auto ninja = request.environment.find_program(request.python.parent_path() / "ninja", request.project)
                           .value_or(request.environment.find_program("ninja", request.project).value_or("ninja"));
    const Store store(request.project, request.python);
    const Command command{ninja, {"--quiet"}, request.environment,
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

LibraryFiles build_wheel(const BuildRequest& request, const BuildListener& listener) {
    LibraryFiles libraries;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(update_project(request, listener).modules)) {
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
    throw cannot_rebuild(fmt::format("no pyproject.toml or setup.py builds {}, and it is not a debug build of today's source",
                                     launch.library.string()),
                         "build it with `pycudadbg build -- COMMAND`, and replay again; or name its project with --project");
}

LibraryFiles build_libraries(const CapturedLaunch& launch, const BuildRequest& request, const BuildListener& listener) {
    if (launch.library.empty())
        throw cannot_rebuild("the program compiled it as it ran, and not with Triton", "use `pycudadbg run --build`");
    if (was_built_by_ninja_alone(launch.library)) return build_run_time_extension(launch.library, request, listener);
    return may_have_extensions(request.project) ? build_wheel(request, listener) : library_as_it_is(launch);
}

std::map<std::string, std::string> by_name_in_any_build(const std::set<std::string>& symbols) {
    std::map<std::string, std::string> named;
    for (const std::string& symbol : symbols) {
        if (!is_literals_symbol(symbol)) named[name_in_any_build(symbol)] = symbol;
    }
    return named;
}

// Types that stay in their places cannot tell that two of one type have been swapped.
void check_order_of_parameters(const CapturedLaunch& launch) {
    std::vector<std::string> then(launch.parameters.size());
    std::ranges::transform(launch.parameters, then.begin(), &KernelParameter::name);
    for (const Path& source : launch.kernel_sources) {
        const auto now = parameter_names_in(read_file(source).value_or(""), launch.kernel);
        if (now && *now != then && std::ranges::is_permutation(*now, then))
            throw parameters_changed(fmt::format("they were ({}), and are now ({})", join(then, ", "), join(*now, ", ")));
    }
}

}  // namespace

FatalError cannot_rebuild(std::string_view cause, std::string remedy) {
    return FatalError(error("replay.cannot-build", fmt::format("the kernel cannot be built again: {}", cause), std::move(remedy)));
}

FatalError parameters_changed(std::string_view how) {
    return FatalError(error("replay.parameters-changed", fmt::format("the kernel's parameters have changed: {}", how),
                            "capture the launch again, as its arguments no longer fit"));
}

TodaysKernel build_todays_kernel(const SavedCapture& capture, const BuildRequest& request, const BuildListener& listener) {
    const CapturedLaunch& launch = capture.launch;
    check_order_of_parameters(launch);
    const std::string image = read_file(capture.module_file(), largest_device_image).value_or("");
    const auto captured = by_name_in_any_build(DeviceModule(code_for(image, launch.architecture)).symbols());
    const std::string wanted = name_in_any_build(launch.kernel);

    // Several files can have a static kernel of one name. It is the one that has most in common with its own.
    TodaysKernel best;
    std::string namesake;
    for (const auto& library : build_libraries(launch, request, listener)) {
        for (const std::string_view container : split_fat_binary(library ? library->section(".nv_fatbin").bytes : "")) {
            const DeviceModule module(code_for(container, launch.architecture));
            const auto todays = by_name_in_any_build(module.symbols());
            std::map<std::string, std::string> common;
            for (const auto& [name, symbol] : todays) {
                if (captured.contains(name)) common[captured.at(name)] = symbol;
                if (!captured.contains(name) && module.has_kernel(symbol) && short_function_name(name) == short_function_name(wanted))
                    namesake = name;
            }
            if (todays.contains(wanted) && common.size() > best.variables.size())
                best = {library, container, todays.at(wanted), std::move(common)};
        }
    }
    if (best.library) return best;
    if (!namesake.empty()) throw parameters_changed(fmt::format("it was {}, and is now {}", wanted, namesake));
    throw cannot_rebuild(fmt::format("the build of {} has no {} for sm_{}", request.project.string(), short_function_name(wanted),
                                     launch.architecture),
                         "name the project that has it with --project, or capture the launch again");
}

}  // namespace pycudadbg::core
