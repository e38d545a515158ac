#include "core/stack/declarations.hpp"

#include <algorithm>
#include <array>

#include "core/binary/dwarf_entries.hpp"
#include "core/binary/library.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

// The last line whose variables have been constructed. Until its statement has run, that is not the frame's own.
int last_line_reached(const Frame& frame, bool is_at_start_of_block) {
    static constexpr auto headers = std::to_array<std::string_view>({"for ", "for(", "if ", "if(", "while", "switch"});
    const auto lines = read_source_lines(frame.file);
    const bool is_known = lines && frame.line > 0 && frame.line <= std::ssize(*lines);
    const std::string_view text = is_known ? trim((*lines)[static_cast<std::size_t>(frame.line) - 1]) : "";
    // A thread comes back to such a line, or goes on in it, after its declaration.
    const bool has_more = starts_with_any(text, headers) || std::ranges::count(text, ';') > 1;
    return has_more && !is_at_start_of_block ? frame.line : frame.line - 1;
}

bool is_declared_after(Dwarf_Die& variable, int last_line, const Frame& frame) {
    int line = 0;
    // A lambda's captures are artificial, and have the lines of their uses.
    if (dwarf_tag(&variable) != DW_TAG_variable || dwarf_hasattr_integrate(&variable, DW_AT_artificial) != 0 ||
        dwarf_decl_line(&variable, &line) != 0 || line <= last_line)
        return false;
    const char* file = dwarf_decl_file(&variable);
    return file != nullptr && Path(file).filename() == frame.file.filename();
}

// A name counts only if every variable that has it does.
void judge_variables(Dwarf_Die& scope, const Frame& frame, std::uint64_t address,
                     std::map<std::string, bool>& verdicts) {
    Dwarf_Addr start = 0;
    const int last_line = last_line_reached(frame, dwarf_lowpc(&scope, &start) == 0 && start == address);
    Dwarf_Die entry;
    for (int end = dwarf_child(&scope, &entry); end == 0; end = dwarf_siblingof(&entry, &entry)) {
        const int tag = dwarf_tag(&entry);
        const char* name = dwarf_diename(&entry);
        if (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) {
            if (dwarf_haspc(&entry, address) == 1) judge_variables(entry, frame, address, verdicts);
        } else if (name != nullptr && (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)) {
            verdicts.try_emplace(name, true).first->second &= is_declared_after(entry, last_line, frame);
        }
    }
}

}  // namespace

// Finding one takes a walk over its whole unit, so each unit's are listed once.
class Declarations::Functions {
public:
    explicit Functions(Dwarf* dwarf) : dwarf_(dwarf) {}

    Dwarf_Die* at(std::uint64_t address) {
        Dwarf_CU* unit = nullptr;
        for (Dwarf_Die entry; known_at(address) == nullptr &&
                              dwarf_get_units(dwarf_, unit, &unit, nullptr, nullptr, &entry, nullptr) == 0;) {
            if (dwarf_haspc(&entry, address) == 1 && listed_.insert(unit).second) {
                Dwarf_Die full = full_unit(entry);
                dwarf_getfuncs(&full, add, this, 0);
            }
        }
        return known_at(address);
    }

private:
    static int add(Dwarf_Die* function, void* self) {
        if (Dwarf_Addr start = 0; dwarf_lowpc(function, &start) == 0)
            static_cast<Functions*>(self)->by_start_.emplace(start, *function);
        return DWARF_CB_OK;
    }

    Dwarf_Die* known_at(std::uint64_t address) {
        auto after = by_start_.upper_bound(address);
        return after != by_start_.begin() && dwarf_haspc(&(--after)->second, address) == 1 ? &after->second : nullptr;
    }

    Dwarf* dwarf_;
    std::set<Dwarf_CU*> listed_;
    std::map<std::uint64_t, Dwarf_Die> by_start_;
};

std::set<std::string> Declarations::not_reached_in(const Frame& frame) {
    if (!frame.library || frame.library->debug_info() == nullptr) return {};
    auto& functions = by_library_[frame.library];
    if (!functions) functions = std::make_shared<Functions>(frame.library->debug_info()->dwarf());

    const std::uint64_t address = frame.pc.value - frame.library->load_bias();
    std::map<std::string, bool> verdicts;
    if (Dwarf_Die* function = functions->at(address)) judge_variables(*function, frame, address, verdicts);
    std::set<std::string> names;
    for (const auto& [name, is_below] : verdicts) {
        if (is_below) names.insert(name);
    }
    return names;
}

}  // namespace pycudadbg::core
