#include "gdb/breakpoints/project_search.hpp"

#include <algorithm>

#include "core/binary/symbol_table.hpp"
#include "core/util/text.hpp"
#include "gdb/api/breakpoints.hpp"

namespace pycudadbg::gdb {
namespace {

bool is_definition_of(std::string_view function, std::string_view line) {
    auto words = core::split_word(core::trim(line));
    if (words.first == "async") words = core::split_word(words.second);
    return words.first == "def" && core::trim(words.second.substr(0, words.second.find_first_of("(["))) == function;
}

bool defines(const core::Path& file, std::string_view function) {
    if (is_python_file(file)) {
        return std::ranges::any_of(core::read_source_lines(file).value_or(std::vector<std::string>{}),
                                   [&](const std::string& line) { return is_definition_of(function, line); });
    }
    const auto library = core::is_shared_library_name(file) ? core::ElfFile::open(file) : nullptr;
    return library && std::ranges::count(core::functions_named_like(*library, function), function) > 0;
}

}  // namespace

bool project_defines(const core::UserCode& user_code, std::string_view function) {
    bool is_defined = false;
    core::for_each_file_under(user_code.project(), [&](const core::Path& file) {
        is_defined = is_defined || ((!is_python_file(file) || user_code.owns_source(file)) && defines(file, function));
    });
    return is_defined;
}

}  // namespace pycudadbg::gdb
