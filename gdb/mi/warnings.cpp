#include "gdb/mi/warnings.hpp"

#include <fmt/core.h>

#include <array>
#include <utility>

#include "core/util/text.hpp"

namespace pycudadbg::gdb {
namespace {

bool is_worth_showing(std::string_view warning) {
    static constexpr auto noise = std::to_array<std::string_view>({
        "location number not found",      // gdb 13, at every hit in a PLT entry.
        "sysroot", "dynamic linker",      // After an exec: it is meant to find no files.
        "load symbols for executable",    // The same, in gdb 18.
        "\t",                             // "19\tfile.cpp: No such file", which we say ourselves.
        "Error in re-setting breakpoint"  // One whose library is not loaded.
    });
    return !warning.empty() && warning != "warning:" && !core::contains_any(warning, noise);
}

}  // namespace

void Warnings::pass_on(std::string_view warning) {
    if (!is_worth_showing(warning) || ++counts_[std::string(warning)] > 1) return;
    listener_(Message{fmt::format("{}: {}\n", speaker_, warning)});
}

void Warnings::tell_of_repeats() {
    for (const auto& [warning, count] : std::exchange(counts_, {})) {
        if (count > 1) listener_(Message{fmt::format("{}, {} times in all: {}\n", speaker_, count, warning)});
    }
}

}  // namespace pycudadbg::gdb
