#include "core/binary/cubin.hpp"

#include <elfutils/libdw.h>

#include "core/binary/device_names.hpp"
#include "core/binary/symbol_table.hpp"

namespace pycudadbg::core {
namespace {

using Places = std::vector<DebugInfo::Place>;

constexpr std::size_t deepest_inlining = 64;

struct LineRow {
    Dwarf_Line* line = nullptr;
    std::size_t sequence_start = 0;  // The index of its function's first row.
};

LineRow row_at(Dwarf_Lines* lines, std::size_t count, std::uint64_t pc) {
    LineRow last;
    Dwarf_Addr last_address = 0;
    for (std::size_t i = 0; i < count; ++i) {
        Dwarf_Line* row = dwarf_onesrcline(lines, i);
        Dwarf_Addr address = 0;
        bool is_end = false;
        if (dwarf_lineaddr(row, &address) != 0 || dwarf_lineendsequence(row, &is_end) != 0) continue;
        if (address > pc) return last;
        if (!is_end || address > last_address) last.line = is_end ? nullptr : row;
        if (is_end) last.sequence_start = i + 1;
        last_address = address;
    }
    return {};
}

// The compiler counts the row of a call from the start of its function. libdw counts from the start of the table.
LineRow row_of_call(Dwarf_Lines* lines, std::size_t count, LineRow inlined) {
    const Dwarf_Line* counted_from_table = dwarf_linecontext(lines, inlined.line);
    for (std::size_t i = 0; counted_from_table != nullptr && i < count; ++i) {
        if (dwarf_onesrcline(lines, i) == counted_from_table)
            return {dwarf_onesrcline(lines, inlined.sequence_start + i), inlined.sequence_start};
    }
    return {};
}

// With -lineinfo there is only a line table, in which an inlined row names the row of its call.
Places places_in_line_table(const ElfFile& file, std::uint64_t pc) {
    const std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf(dwarf_begin_elf(file.handle(), DWARF_C_READ, nullptr),
                                                             &dwarf_end);
    Places places;
    Dwarf_CU* unit = nullptr;
    Dwarf_Lines* lines = nullptr;
    std::size_t count = 0;
    for (Dwarf_Off offset = 0;
         dwarf && places.empty() &&
         dwarf_next_lines(dwarf.get(), offset, &offset, &unit, nullptr, nullptr, &lines, &count) == 0;) {
        for (LineRow row = row_at(lines, count, pc); row.line != nullptr && places.size() < deepest_inlining;
             row = row_of_call(lines, count, row)) {
            const char* function = dwarf_linefunctionname(dwarf.get(), row.line);
            const char* source = dwarf_linesrc(row.line, nullptr, nullptr);
            DebugInfo::Place& place = places.emplace_back(
                DebugInfo::Place{function == nullptr ? "" : function, source == nullptr ? "" : source});
            dwarf_lineno(row.line, &place.line);
        }
    }
    return places;
}

}  // namespace

Cubin::Cubin(std::string image) : file_(ElfFile::from_image("cubin", std::move(image), EM_CUDA)) {}

// A function that is compiled into its kernel's section is named $KERNEL$FUNCTION.
std::string Cubin::function_at(std::uint64_t pc) const {
    const auto symbols = file_ ? functions_at(*file_, pc) : std::vector<FunctionSymbol>{};
    return symbols.empty() ? "" : symbols.front().name.substr(symbols.front().name.rfind('$') + 1);
}

std::string Cubin::kernel_at(std::uint64_t pc) const {
    for (const FunctionSymbol& symbol : file_ ? functions_at(*file_, pc) : std::vector<FunctionSymbol>{}) {
        if ((symbol.marks & kernel_mark) != 0) return symbol.name;
    }
    return {};
}

Cubin::Code Cubin::code_around(std::uint64_t pc) const {
    for (const FunctionSymbol& symbol : file_ ? functions_at(*file_, pc) : std::vector<FunctionSymbol>{}) {
        const std::string_view bytes = file_->section(".text." + symbol.name).bytes;
        if (pc - symbol.address < bytes.size()) return {symbol.address, bytes};
    }
    return {};
}

Places Cubin::places_at(std::uint64_t pc) const {
    Places places = file_ ? places_in_line_table(*file_, pc) : Places{};
    // With -G, inlined calls are in the debug info instead.
    if (places.size() == 1 && file_->has_debug_info()) {
        if (Places inlined = DebugInfo(file_).places_at(pc); inlined.size() > 1) places = std::move(inlined);
    }
    for (DebugInfo::Place& place : places) place.file = from_device_spelling(place.file.native());
    return places.empty() ? Places(1) : places;
}

}  // namespace pycudadbg::core
