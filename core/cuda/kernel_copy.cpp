#include "core/cuda/kernel_copy.hpp"

#include <algorithm>

#include "core/binary/cubin_image.hpp"
#include "core/binary/device_names.hpp"
#include "core/util/bytes.hpp"
#include "core/util/text.hpp"
#include "runtime/shared/kernel_copy.hpp"

namespace pycudadbg::core {
namespace {

using CopyItem = kernel_copy::Item;
using Relocation = CubinImage::Relocation;

class CopyFile {
public:
    void add(CopyItem item, const std::string& name, const std::string& name_in_copy) {
        item.name = add_name(name);
        item.name_in_copy = add_name(name_in_copy);
        items_.push_back(item);
    }

    [[nodiscard]] std::string with(const std::string& image) const {
        constexpr std::size_t alignment = 16;
        const std::uint64_t names_start = sizeof(kernel_copy::Header) + items_.size() * sizeof(CopyItem);
        const std::uint64_t names_end = (names_start + names_.size() + alignment) / alignment * alignment;
        const kernel_copy::Header header{items_.size(), image.empty() ? 0 : names_end};
        std::string file(bytes_of(header));
        for (CopyItem item : items_) {
            item.name += names_start;
            item.name_in_copy += names_start;
            file += bytes_of(item);
        }
        file += names_;
        file.resize(names_end);
        return file + image;
    }

private:
    std::uint64_t add_name(const std::string& name) {
        const auto [known, is_new] = name_offsets_.try_emplace(name, names_.size());
        if (is_new) names_ += name + '\0';
        return known->second;
    }

    std::vector<CopyItem> items_;
    std::string names_;
    std::map<std::string, std::uint64_t> name_offsets_;
};

class Linker {
public:
    Linker(const std::string& cubin, const DeviceModule& original) : cubin_(cubin) {
        for (const std::string& symbol : original.symbols()) {
            // A condition can add a literal.
            if (!is_literals_symbol(symbol)) originals_[name_in_any_build(symbol)] = symbol;
        }
    }

    // Empty if the original has no such symbol.
    [[nodiscard]] std::string original_of(const std::string& symbol) const {
        const auto found = originals_.find(name_in_any_build(symbol));
        return found == originals_.end() ? "" : found->second;
    }

    void add(CopyItem::Kind kind, const std::string& symbol, std::uint64_t number = 0, std::uint64_t place = 0) {
        file_.add({.kind = kind, .place = place, .number = number}, original_of(symbol), symbol);
    }

    void add_symbols() {
        for (const CubinImage::Symbol& symbol : cubin_.symbols()) {
            if (symbol.is_kernel) add(CopyItem::Kind::kernel, symbol.name);
            if (is_originals(symbol, ".nv.constant")) add(CopyItem::Kind::constant, symbol.name, symbol.size);
        }
    }

    // The driver would give the copy variables of its own, so we do those relocations in its place.
    std::string take_relocations() {
        return cubin_.without([this](const Relocation& relocation) {
            const CubinImage::Symbol& symbol = cubin_.symbols()[relocation.symbol];
            if (!is_originals(symbol, ".nv.global")) return false;
            // From Blackwell on, the driver may make the code again from another form of it.
            if (cubin_.has_section_starting(".nv.merc")) throw unshared_variables();
            add(kind_for(relocation), symbol.name, relocation.addend, relocation.place);
            return true;
        });
    }

    [[nodiscard]] const CopyFile& file() const { return file_; }

private:
    static CannotCompile unshared_variables() {
        return CannotCompile("on this GPU, a copy cannot share its file's __device__ variables");
    }

    static CopyItem::Kind kind_for(const Relocation& relocation) {
        switch (relocation.kind) {
            case Relocation::Kind::address: return CopyItem::Kind::address;
            case Relocation::Kind::address_low_half: return CopyItem::Kind::address_low_half;
            case Relocation::Kind::address_high_half: return CopyItem::Kind::address_high_half;
            default: throw unshared_variables();
        }
    }

    [[nodiscard]] bool is_originals(const CubinImage::Symbol& symbol, std::string_view section) const {
        return !symbol.is_function && symbol.size > 0 && cubin_.section_name(symbol.section).starts_with(section) &&
               !original_of(symbol.name).empty();
    }

    CubinImage cubin_;
    std::map<std::string, std::string> originals_;
    CopyFile file_;
};

}  // namespace

KernelCopy link_copy(const std::string& cubin, const DeviceModule& original,
                     const std::vector<KernelCondition>& conditions, std::size_t first_trap) {
    const DeviceModule module(cubin);
    // Those that the program already has lead into the original.
    if (module.has_function_pointers()) throw CannotCompile("its file has virtual functions or pointers to functions");
    Linker linker(cubin, original);
    DeviceModule::Kernels matched;
    for (const std::string& kernel : module.kernels()) matched.insert(linker.original_of(kernel));
    if (matched != original.kernels()) throw CannotCompile("its source no longer gives the same kernels");

    KernelCopy copy;
    for (std::size_t index = 0; index < conditions.size(); ++index) {
        const DeviceModule::Kernels testing = module.kernels_using(trap_variable(index));
        // One line can start with host code and go on with a lambda for the GPU.
        for (const SourceLine& place : conditions[index].places) {
            if (!std::ranges::includes(testing, module.kernels_reaching(place)))
                throw CannotCompile("the first statement on that line is not in each kernel that has the line");
        }
        for (const std::string& kernel : testing) copy.kernels.insert(linker.original_of(kernel));
        linker.add(CopyItem::Kind::trap, trap_variable(index), first_trap + index);
    }
    linker.add_symbols();
    const std::string image = linker.take_relocations();
    copy.file = linker.file().with(image);
    return copy;
}

KernelCopy link_in_place(const DeviceModule& module, const std::vector<std::string>& variables,
                         std::size_t first_trap) {
    CopyFile file;
    for (const std::string& variable : variables)
        file.add({.kind = CopyItem::Kind::trap, .number = first_trap++}, variable, variable);
    for (const std::string& kernel : module.kernels()) file.add({.kind = CopyItem::Kind::kernel}, kernel, kernel);
    return {file.with(""), module.kernels()};
}

}  // namespace pycudadbg::core
