#pragma once

#include "gdb/values/gpu_memory.hpp"
#include "gdb/values/kernel_variables.hpp"
#include "gdb/values/native_values.hpp"

namespace pycudadbg::gdb {

// The values of the selected frame of a Triton or Numba kernel, for one request. Expressions are Python's: what is
// ours to read becomes a literal, and the debugger does the sums.
class PythonKernelValues final : core::KernelNames {
public:
    PythonKernelValues(MiClient& debugger, Selection& selection, Stacks& stacks, NativeValues& native,
                       const Readers& readers, const core::Path& scratch_file);

    Value evaluate(std::string_view expression, std::string_view format);
    std::vector<Value> variables(bool with_locals);
    std::optional<PlacedSpan> find_array(std::string_view expression);

private:
    std::string variable(std::string_view name) override;
    std::string attribute(const std::string& owner, std::string_view name) override;
    std::string subscript(const std::string& owner, const std::vector<Index>& indices) override;
    std::string counted(const std::string& pointer, const std::string& count) override;

    std::string in_c(std::string_view expression);
    Value show(std::string_view expression, const std::string& c, std::string_view format, std::size_t most_shown);
    // Gives what stands for it in C.
    std::string keep(KernelValue value, std::string own_name = "");
    KernelValue part_of(core::Array array, const std::vector<Index>& indices);
    std::int64_t integer(const std::string& c);

    MiClient& debugger_;
    NativeValues& native_;
    const Readers& readers_;
    GpuMemory local_;
    KernelVariables variables_;
    std::map<std::string, KernelValue> kept_;
};

}  // namespace pycudadbg::gdb
