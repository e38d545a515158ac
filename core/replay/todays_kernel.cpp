#include "core/replay/todays_kernel.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/binary/device_image.hpp"
#include "core/binary/device_names.hpp"
#include "core/binary/function_name.hpp"
#include "core/replay/edited_file.hpp"
#include "core/replay/kernel_module.hpp"
#include "core/replay/launch_sources.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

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
            throw parameters_changed(
                fmt::format("they were ({}), and are now ({})", join(then, ", "), join(*now, ", ")));
    }
}

class KernelSearch {
public:
    explicit KernelSearch(const SavedCapture& capture)
        : architecture_(capture.launch.architecture), wanted_(name_in_any_build(capture.launch.kernel)) {
        const std::string image = read_file(capture.module_file(), largest_device_image).value_or("");
        captured_ = by_name_in_any_build(DeviceModule(code_for(image, architecture_)).symbols());
    }

    // Several files can have a static kernel of one name. It is the one that has most in common with its own.
    [[nodiscard]] std::optional<TodaysKernel> find_in(const DeviceFiles& files) const {
        std::optional<TodaysKernel> best;
        for (const DeviceFilePointer& file : files) {
            const auto todays = by_name_in_any_build(file->part_for(architecture_).module.symbols());
            if (!todays.contains(wanted_)) continue;
            TodaysKernel found{file, todays.at(wanted_), {}};
            for (const auto& [name, symbol] : todays) {
                if (captured_.contains(name)) found.symbols[captured_.at(name)] = symbol;
            }
            if (!best || found.symbols.size() > best->symbols.size()) best = std::move(found);
        }
        return best;
    }

    [[nodiscard]] FatalError explain_absence_from(const DeviceFiles& files) const {
        const std::string bare = short_function_name(wanted_);
        for (const DeviceFilePointer& file : files) {
            for (const auto& [name, symbol] : by_name_in_any_build(file->part_for(architecture_).module.kernels())) {
                if (!captured_.contains(name) && short_function_name(name) == bare)
                    return parameters_changed(fmt::format("it was {}, and is now {}", wanted_, name));
            }
        }
        return cannot_rebuild(fmt::format("today's build has no {} for sm_{}", bare, architecture_),
                              "name the project that has it with --project, or capture the launch again");
    }

private:
    int architecture_;
    std::string wanted_;
    std::map<std::string, std::string> captured_;
};

// Null unless that is known to give what a build of the whole project would.
DeviceFilePointer compile_its_file_alone(const KernelSearch& search, int architecture, const BuildRequest& request,
                                         const BuildListener& listener) {
    const auto current = Store(request.project, request.python).use_current();
    if (!current || !has_only_edited_sources(current->build, request)) return nullptr;
    const auto before = search.find_in(device_files_of(current->build));
    return before ? compile_edited_file(*before->file, architecture, current->build, listener) : nullptr;
}

}  // namespace

FatalError parameters_changed(std::string_view how) {
    return FatalError(error("replay.parameters-changed", fmt::format("the kernel's parameters have changed: {}", how),
                            "capture the launch again, as its arguments no longer fit"));
}

TodaysKernel build_todays_kernel(const SavedCapture& capture, const BuildRequest& request,
                                 const BuildListener& listener) {
    const CapturedLaunch& launch = capture.launch;
    check_order_of_parameters(launch);
    const KernelSearch search(capture);
    const DeviceFilePointer edited =
        launch.library.empty() ? nullptr : compile_its_file_alone(search, launch.architecture, request, listener);
    if (auto found = edited ? search.find_in({edited}) : std::nullopt) return std::move(*found);
    const DeviceFiles files = build_device_files(launch, request, listener);
    if (auto found = search.find_in(files)) return std::move(*found);
    throw search.explain_absence_from(files);
}

}  // namespace pycudadbg::core
