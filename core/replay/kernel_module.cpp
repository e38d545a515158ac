#include "core/replay/kernel_module.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/binary/fat_binary.hpp"
#include "core/binary/gpu_instruction.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

constexpr const char* debug_in_program = "debug it in the program, with `pycudadbg run`";

bool waits_for_other_ranks(std::string_view kernel) {
    static constexpr auto marks = std::to_array<std::string_view>(
        {"nccl", "nvshmem", "mscclpp", "cross_device_reduce", "symm_mem", "symmetric_memory", "SymmetricMemory"});
    return contains_any(kernel, marks);
}

std::string readable_code(std::string_view image, const CapturedLaunch& launch) {
    if (waits_for_other_ranks(launch.kernel))
        throw not_captured("by its name it is a collective, which needs the other ranks", debug_in_program);
    return code_for(image, launch.architecture);
}

}  // namespace

std::string code_for(std::string_view image, int architecture) {
    return container_size(image) > 0 ? image_in(image, architecture).content : std::string(image);
}

KernelModule::KernelModule(std::string_view image, const CapturedLaunch& launch)
    : kernel_(launch.kernel), code_(readable_code(image, launch)), module_(code_), cubin_(code_) {
    if (!module_.has_kernel(kernel_))
        throw not_captured("its module is in a form that cannot be read, so its variables are not known",
                           debug_in_program);
    if (uses_textures(launch.architecture))
        throw not_captured("it uses a texture or a surface, which only its own process has", debug_in_program);
    if (module_.has_function_pointers())
        throw not_captured(
            "its file has virtual functions or pointers to functions, and a replay has those at other addresses",
            debug_in_program);
}

bool KernelModule::uses_textures(int architecture) const {
    static constexpr auto in_ptx =
        std::to_array<std::string_view>({"\ttex.", "\ttld4.", "\tsuld.", "\tsust.", "\tsured."});
    if (!code_.starts_with(ELFMAG)) return contains_any(code_, in_ptx);
    return std::ranges::any_of(cubin_.symbols(), [&](const CubinImage::Symbol& symbol) {
        std::string_view code = symbol.is_function ? cubin_.bytes_of_symbol(symbol) : "";
        for (; code.size() >= GpuInstruction::size; code.remove_prefix(GpuInstruction::size)) {
            if (GpuInstruction(code, architecture).uses_texture_or_surface())
                return module_.kernels_calling(symbol.name.substr(symbol.name.rfind('$') + 1)).contains(kernel_);
        }
        return false;
    });
}

std::vector<CapturedBuffer> KernelModule::find_variables(LentDriver::Handle function, LentDriver& driver) const {
    const auto module = driver.ask<LentDriver::Handle>("cuFuncGetModule", {driver.out(), function});
    std::set<std::string> lost;
    std::map<Address, CapturedBuffer> variables;
    for (const std::string& symbol : module_.symbols()) {
        if (module_.has_kernel(symbol) || symbol.empty() || symbol.starts_with('.')) continue;
        const auto found = driver.try_ask<std::array<std::uint64_t, 2>>(
            "cuModuleGetGlobal_v2", {driver.out(), driver.out(word_size), module, driver.text(symbol)});
        const auto [start, size] = found.value_or(std::array<std::uint64_t, 2>{});
        if (start == 0 || size == 0) {
            lost.insert(symbol);
            continue;
        }
        variables[{start}] = {.kind = CapturedBuffer::Kind::variable, .start = {start}, .size = size, .symbol = symbol};
    }
    for (const CubinImage::Relocation& relocation : cubin_.relocations()) {
        const std::string_view section = cubin_.section_name(relocation.section);
        const std::string& target = cubin_.symbols()[relocation.symbol].name;
        if ((section == ".nv.global.init" || section == ".nv.constant3") && lost.contains(target))
            throw not_captured(
                fmt::format("a variable of its file points to {}, which the driver does not find", target),
                debug_in_program);
    }
    std::vector<CapturedBuffer> all(variables.size());
    std::ranges::transform(variables, all.begin(), [](auto& entry) { return std::move(entry.second); });
    return all;
}

bool KernelModule::is_first_value(const std::string& variable, std::uint64_t offset, std::string_view bytes) const {
    const auto symbol = std::ranges::find(cubin_.symbols(), variable, &CubinImage::Symbol::name);
    if (symbol == cubin_.symbols().end()) return false;
    const std::string_view first = cubin_.bytes_of_symbol(*symbol);
    return first.empty() ? bytes.find_first_not_of('\0') == std::string_view::npos
                         : first.substr(std::min(offset, first.size())).starts_with(bytes);
}

}  // namespace pycudadbg::core
