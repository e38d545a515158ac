// Blame as it stands in JSON output and in reports.
#pragma once

#include "core/cuda/blame.hpp"

namespace pycudadbg::core {

Json kernel_json(const KernelIdentity& kernel);

// Each adds its keys to the object.
Json with_attribution(Json object, const Attribution& attribution);
Json with_blame(Json object, const Blame& blame);

// They throw Json::exception if the shape is wrong.
KernelIdentity kernel_from(const Json& object);
Attribution attribution_from(const Json& object);
Blame blame_from(const Json& object);

}  // namespace pycudadbg::core
