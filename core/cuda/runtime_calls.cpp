#include "core/cuda/runtime_calls.hpp"

namespace pycudadbg::core {
namespace {

bool is_runtime_function(std::string_view symbol) {
    if (symbol.starts_with("__cudaLaunchKernel")) return true;  // What <<<>>> calls since CUDA 13.
    return symbol.size() > 4 && symbol.starts_with("cuda") && symbol[4] >= 'A' && symbol[4] <= 'Z';
}

}  // namespace

std::string RuntimeCalls::among(const CallLogReader& shared, call_log::InternId callers, const Path& folder) {
    for (const call_log::Caller& caller : shared.items_in<call_log::Caller>(callers)) {
        const auto [library, is_new] = by_library_.try_emplace(folder / shared.interned(caller.library).value_or(""));
        if (const auto file = is_new ? ElfFile::open(library->first) : nullptr)
            library->second = functions_where(*file, is_runtime_function);
        for (const FunctionSymbol& function : library->second) {
            if (caller.address - function.address >= function.size) continue;
            const auto start = function.name.find('c');
            return function.name.substr(start, function.name.find_first_of("_.", start) - start);
        }
    }
    return {};
}

}  // namespace pycudadbg::core
