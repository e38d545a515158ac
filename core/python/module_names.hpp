// The names that PyTorch gives to the nn.Modules of a model.
#pragma once

#include <map>
#include <span>

#include "core/python/object_reader.hpp"

namespace pycudadbg::core {

class ModuleNames {
public:
    explicit ModuleNames(const ObjectReader& reader) : reader_(reader) {}

    // "layers.17.attn", for the objects whose forward methods have called each other, outermost first. It ends with the
    // last that is part of its caller, so an address that has since been reused is given no name.
    std::string of(std::span<const Address> callers);

private:
    const std::map<Address, std::string>& parts_of(Address module);

    const ObjectReader& reader_;
    std::map<Address, std::map<Address, std::string>> parts_;
};

}  // namespace pycudadbg::core
