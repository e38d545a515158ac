#pragma once

#include <set>

#include "core/binary/elf_file.hpp"

namespace pycudadbg::core {

// Writes an ELF file that holds `file`'s unwind table and nothing else. With it a debugger can walk
// through a library's frames without reading its symbols. It claims no code, so the real symbols can
// be loaded beside it later.
void write_unwind_copy(const ElfFile& file, const Path& destination);

// The same with only the entries for the code at these addresses of the file. A debugger sorts a whole table before it
// uses any, which for PyTorch's takes 0.1 s. False if the table has no index that we can read.
bool write_unwind_excerpt(const ElfFile& file, const std::set<std::uint64_t>& code, const Path& destination);

}  // namespace pycudadbg::core
