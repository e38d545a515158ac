#include "core/python/module_names.hpp"

#include <deque>

namespace pycudadbg::core {

std::string ModuleNames::of(std::span<const Address> callers) {
    std::string name;
    Address outer;
    for (const Address module : callers) {
        const auto& parts = parts_of(outer);
        const auto part = parts.find(module);
        if (part != parts.end()) name += (name.empty() ? "" : ".") + part->second;
        // An autograd function or a wrapper can come between a module and its part.
        if (part != parts.end() || (name.empty() && !parts_of(module).empty())) outer = module;
    }
    return name;
}

// At any depth, as a ModuleList is never called. A part that has two names is given the shorter.
const std::map<Address, std::string>& ModuleNames::parts_of(Address module) {
    constexpr std::size_t most_parts = 100'000;
    const auto [known, is_new] = parts_.try_emplace(module);
    std::map<Address, std::string>& parts = known->second;
    if (!is_new || !module) return parts;
    for (std::deque<std::pair<Address, std::string>> next{{module, ""}}; !next.empty() && parts.size() < most_parts;
         next.pop_front()) {
        const auto& [holder, prefix] = next.front();
        const Address children = reader_.attribute(holder, "_modules");
        if (reader_.kind_of(children) != ObjectReader::Kind::dict) continue;
        for (const auto& [name, child] : reader_.named_entries(children)) {
            if (child != module && parts.emplace(child, prefix + name).second)
                next.emplace_back(child, prefix + name + '.');
        }
    }
    return parts;
}

}  // namespace pycudadbg::core
