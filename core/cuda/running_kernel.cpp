#include "core/cuda/running_kernel.hpp"

#include "core/cuda/blame_json.hpp"
#include "core/stack/stack_json.hpp"

namespace pycudadbg::core {

Json running_kernels_json(const std::vector<RunningKernel>& kernels) {
    Json array = Json::array();
    for (const RunningKernel& kernel : kernels) {
        Json object = kernel_json(kernel.identity);
        object["name"] = short_name_of(kernel.identity);
        object["warps"] = Json::array();
        for (const WarpGroup& group : kernel.warps) {
            Json& warps = object["warps"].emplace_back(frame_json(group.place));
            warps.update({{"count", group.count}, {"barrier", group.is_at_barrier}});
        }
        const Candidate* launch = kernel.launch.proved();
        object["proved"] = launch != nullptr;
        array.push_back(with_attribution(with_frames(std::move(object), launch == nullptr ? Stack{} : launch->stack),
                                         kernel.launch));
    }
    return array;
}

std::vector<RunningKernel> running_kernels_from(const Json& array) {
    std::vector<RunningKernel> kernels;
    for (const Json& object : array) {
        RunningKernel& kernel = kernels.emplace_back(RunningKernel{kernel_from(object), {}, attribution_from(object)});
        for (const Json& group : object.at("warps"))
            kernel.warps.push_back({frame_from(group), group.at("barrier"), group.at("count")});
    }
    return kernels;
}

}  // namespace pycudadbg::core
