#include "core/binary/symbol_table.hpp"

#include <algorithm>
#include <cstring>
#include <span>

#include "core/binary/function_name.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

class Table {
public:
    static Table exported(const ElfFile& file) { return {file, ".dynsym", ".dynstr"}; }
    static Table full(const ElfFile& file) { return {file, ".symtab", ".strtab"}; }
    static Table fullest(const ElfFile& file) { return file.has_section(".symtab") ? full(file) : exported(file); }

    [[nodiscard]] std::span<const Elf64_Sym> symbols() const { return symbols_; }

    [[nodiscard]] std::string_view name(const Elf64_Sym& symbol) const {
        const auto rest = names_.substr(std::min<std::size_t>(symbol.st_name, names_.size()));
        return rest.substr(0, rest.find('\0'));
    }

    [[nodiscard]] FunctionSymbol function(const Elf64_Sym& symbol) const {
        return {std::string(name(symbol)), symbol.st_value, symbol.st_size, symbol.st_other};
    }

    [[nodiscard]] bool mentions(std::string_view text) const {
        return !names_.empty() && memmem(names_.data(), names_.size(), text.data(), text.size()) != nullptr;
    }

private:
    Table(const ElfFile& file, std::string_view symbols, std::string_view names) : names_(file.section(names).bytes) {
        const auto bytes = file.section(symbols).bytes;
        symbols_ = {reinterpret_cast<const Elf64_Sym*>(bytes.data()), bytes.size() / sizeof(Elf64_Sym)};
    }

    std::string_view names_;
    std::span<const Elf64_Sym> symbols_;
};

bool is_defined(const Elf64_Sym& symbol) { return symbol.st_shndx != SHN_UNDEF; }

bool is_function(const Elf64_Sym& symbol) {
    const auto type = ELF64_ST_TYPE(symbol.st_info);
    return is_defined(symbol) && (type == STT_FUNC || type == STT_GNU_IFUNC);
}

std::string_view last_component(std::string_view name) {
    const auto scope = name.rfind("::");
    return scope == std::string_view::npos ? name : name.substr(scope + 2);
}

std::string as_mangled(std::string_view identifier) {
    return std::to_string(identifier.size()) + std::string(identifier);
}

std::optional<std::uint64_t> address_in(const Table& table, std::string_view name) {
    if (!table.mentions(name)) return std::nullopt;
    for (const auto& symbol : table.symbols()) {
        if (is_defined(symbol) && table.name(symbol) == name) return symbol.st_value;
    }
    return std::nullopt;
}

}  // namespace

std::optional<std::uint64_t> exported_address(const ElfFile& file, std::string_view name) {
    return address_in(Table::exported(file), name);
}

std::optional<std::uint64_t> symbol_address(const ElfFile& file, std::string_view name) {
    return address_in(Table::fullest(file), name);
}

std::vector<FunctionSymbol> functions_at(const ElfFile& file, std::uint64_t address) {
    const auto table = Table::fullest(file);
    std::vector<FunctionSymbol> functions;
    for (const auto& symbol : table.symbols()) {
        if (address - symbol.st_value < symbol.st_size && is_function(symbol))
            functions.push_back(table.function(symbol));
    }
    std::ranges::stable_sort(functions, {}, &FunctionSymbol::size);
    return functions;
}

std::vector<FunctionSymbol> functions_where(const ElfFile& file, bool (*is_wanted)(std::string_view)) {
    const auto table = Table::fullest(file);
    std::vector<FunctionSymbol> functions;
    for (const auto& symbol : table.symbols()) {
        if (is_function(symbol) && is_wanted(table.name(symbol))) functions.push_back(table.function(symbol));
    }
    return functions;
}

std::string_view function_symbol_at(const ElfFile& file, std::uint64_t address) {
    const auto table = Table::fullest(file);
    std::string_view best;
    for (const auto& symbol : table.symbols()) {
        if (address - symbol.st_value >= symbol.st_size || !is_function(symbol)) continue;
        // Among aliases the shortest is the public one: "raise" rather than "__GI_raise".
        const auto name = table.name(symbol).substr(0, table.name(symbol).find('@'));
        if (best.empty() || name.size() < best.size()) best = name;
    }
    return best;
}

std::unordered_map<std::uint64_t, std::uint64_t> function_extents(const ElfFile& file) {
    const auto table = Table::fullest(file);
    std::unordered_map<std::uint64_t, std::uint64_t> extents;
    for (const auto& symbol : table.symbols()) {
        if (is_function(symbol) && symbol.st_size > 0 && !is_generated_function(table.name(symbol)))
            extents.emplace(symbol.st_value, symbol.st_value + symbol.st_size);
    }
    return extents;
}

std::vector<std::string> functions_named_like(const ElfFile& file, std::string_view name) {
    const auto table = Table::fullest(file);
    const auto identifier = last_component(name);
    std::vector<std::string> names;
    if (!table.mentions(identifier)) return names;

    const std::string mangled = as_mangled(identifier);
    for (const auto& symbol : table.symbols()) {
        if (!is_function(symbol) || (table.name(symbol) != identifier && !contains(table.name(symbol), mangled))) {
            continue;
        }
        std::string found = short_symbol_name(table.name(symbol));
        if (last_component(found) == identifier) names.push_back(std::move(found));
    }
    return names;
}

bool has_thread_local_named(const ElfFile& file, std::string_view name) {
    const auto table = Table::full(file);
    const auto identifier = last_component(name);
    const std::string mangled = as_mangled(identifier);
    return std::ranges::any_of(table.symbols(), [&](const Elf64_Sym& symbol) {
        if (ELF64_ST_TYPE(symbol.st_info) != STT_TLS) return false;
        const std::string_view found = table.name(symbol);
        // C's compilers call a function's own "name.0" or "function.name".
        return contains(found, mangled) || std::ranges::count(split(found, '.'), identifier) > 0;
    });
}

bool is_kernel_launcher(const ElfFile& file, std::string_view symbol) {
    const std::string kernel = symbol.starts_with("_Z") ? std::string(symbol) : "_Z" + as_mangled(symbol);
    const auto table = Table::fullest(file);
    if (table.mentions("__device_stub_" + kernel)) return true;
    // From CUDA 13 a template's launcher is static, which puts an L before its name.
    for (std::size_t at = 0; (at = kernel.find('L', at + 1)) != std::string::npos;) {
        if (std::isdigit(static_cast<unsigned char>(kernel[at + 1])) != 0 &&
            table.mentions("__device_stub_" + std::string(kernel).erase(at, 1)))
            return true;
    }
    return false;
}

std::vector<LinkedObject> linked_objects(const ElfFile& file) {
    const auto table = Table::fullest(file);
    std::vector<LinkedObject> objects;
    LinkedObject rest;
    for (const auto& symbol : table.symbols()) {
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FILE) objects.push_back({Path(table.name(symbol)).filename()});
        if (!is_function(symbol)) continue;
        // A linker makes hidden functions local. GNU ld lists them under a file with no name.
        const bool is_static = ELF64_ST_BIND(symbol.st_info) == STB_LOCAL &&
                               ELF64_ST_VISIBILITY(symbol.st_other) == STV_DEFAULT && !objects.empty() &&
                               !objects.back().name.empty();
        (is_static ? objects.back() : rest).functions.push_back(table.function(symbol));
    }
    std::erase_if(objects, [](const LinkedObject& object) { return object.name.empty(); });
    objects.push_back(std::move(rest));
    return objects;
}

}  // namespace pycudadbg::core
