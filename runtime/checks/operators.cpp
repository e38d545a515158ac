#include "runtime/checks/operators.hpp"

#include "runtime/cuda/intern_pool.hpp"
#include "runtime/cuda/list.hpp"

namespace pycudadbg::runtime {
namespace {

struct DescribedOperator {
    std::uint64_t handle = 0;  // A hash of its names.
    Operator description;
};

// It is filled before anything is observed.
HandleMap<DescribedOperator> operators;

std::uint64_t hash_of(std::string_view name, std::string_view overload) {
    InternKey key(InternKey::Of::operator_name);
    for (const char letter : name) key.add(letter);
    key.add('.');
    for (const char letter : overload) key.add(letter);
    return key.value();
}

}  // namespace

void describe_operator(std::string_view name, std::string_view overload, const Operator& description) {
    operators.add({hash_of(name, overload), description});
}

Operator find_operator(std::string_view name, std::string_view overload) {
    if (const DescribedOperator* found = operators.find(hash_of(name, overload))) return found->description;
    const bool is_collective = name.starts_with("c10d") || name.starts_with("_c10d") || name.starts_with("symm_mem::");
    return is_collective ? Operator{call_log::Operation::Kind::collective} : Operator{};
}

}  // namespace pycudadbg::runtime
