#pragma once

#include "core/binary/elf_file.hpp"

namespace pycudadbg::core {

// Writes an ELF file that holds `file`'s unwind table and nothing else. With it a debugger can walk
// through a library's frames without reading its symbols. It claims no code, so the real symbols can
// be loaded beside it later.
void write_unwind_copy(const ElfFile& file, const Path& destination);

}  // namespace pycudadbg::core
