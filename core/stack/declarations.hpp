// Debug info has a variable from the start of its block, long before it holds anything but what was on the stack.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "core/stack/stack.hpp"

namespace pycudadbg::core {

class Declarations {
public:
    // The variables of a native frame whose declarations have yet to run. One that is in any doubt is left out.
    std::set<std::string> not_reached_in(const Frame& frame);

private:
    class Functions;
    std::map<LibraryPointer, std::shared_ptr<Functions>> by_library_;
};

}  // namespace pycudadbg::core
