// What a build tells its front end.
#pragma once

#include <functional>
#include <variant>
#include <vector>

#include "core/binary/module_report.hpp"
#include "core/util/finding.hpp"

namespace pycudadbg::core {

struct ModuleTable {
    std::vector<ModuleReport> modules;
};

using BuildEvent = std::variant<Message, ModuleTable, Finding>;
using BuildListener = std::function<void(const BuildEvent&)>;

}  // namespace pycudadbg::core
