#include "core/jit/triton_kernels.hpp"

#include <algorithm>

#include "core/binary/device_names.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {

void TritonKernels::add(std::span<const std::string> fields) {
    if (fields.size() < 5) return;
    Kernel kernel{fields[1], from_device_spelling(fields[2]), fields[3], {{}, fields[4] == "1"}};
    for (std::size_t at = 5; at + 2 < fields.size(); at += 3)
        kernel.signature.arguments.push_back({fields[at], fields[at + 1], fields[at + 2]});
    kernels_.emplace(fields[0], std::move(kernel));
}

TritonKernels::Signature TritonKernels::signature_of(const std::string& name, std::string_view code) const {
    std::vector<const Signature*> all;
    std::vector<const Signature*> with_code;
    for (auto [entry, end] = kernels_.equal_range(name); entry != end; ++entry) {
        all.push_back(&entry->second.signature);
        if (!code.empty() && contains(read_file(entry->second.cubin).value_or(""), code))
            with_code.push_back(all.back());
    }
    const auto& candidates = with_code.empty() ? all : with_code;  // The driver changes code that has a call.
    Signature common = candidates.empty() ? Signature{{}, false} : *candidates.front();
    for (const Signature* other : candidates) {
        common.has_block_a_program = common.has_block_a_program && other->has_block_a_program;
        std::erase_if(common.arguments,
                      [&](const Argument& each) { return std::ranges::count(other->arguments, each) == 0; });
    }
    return common;
}

Path TritonKernels::file_of(const std::string& name) const {
    const auto [first, end] = kernels_.equal_range(name);
    const auto differs = [&first = first](const auto& each) { return each.second.file != first->second.file; };
    return first == end || std::any_of(first, end, differs) ? Path() : first->second.file;
}

void TritonKernels::correct_paths(std::span<Frame> kernel) const {
    const auto [first, end] = kernels_.equal_range(kernel.back().function);
    for (Frame& frame : kernel) {
        std::set<Path> files;
        for (auto entry = first; entry != end; ++entry) {
            if (entry->second.recorded_file == frame.file) files.insert(entry->second.file);
        }
        if (files.size() == 1) frame.file = *files.begin();
    }
}

}  // namespace pycudadbg::core
