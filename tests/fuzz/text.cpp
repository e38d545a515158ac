// The smaller readers: values and names as gdb prints them, compute-sanitizer's log, and a .env file.
#include "core/util/text.hpp"

#include "core/binary/function_name.hpp"
#include "core/crash/sanitizer.hpp"
#include "gdb/values/value_text.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "vscode/dap/env_file.hpp"

void pycudadbg::fuzz::try_input(std::string_view input) {
    gdb::leading_address(input);
    if (const std::string_view value = gdb::bare_value(input); value.starts_with('{')) {
        for (const std::string_view member : gdb::members_of(value)) gdb::split_member(member);
    }
    core::short_function_name(input);
    core::parse_sanitizer_log(input);
    require(core::printable(input).find_first_of("\a\b\r\x1b") == std::string::npos, "no control character is left");

    core::Environment environment;
    vscode::dap::apply_env_file(as_file(".env", input), environment);
}
