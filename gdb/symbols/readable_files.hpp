#pragma once

#include "core/binary/library.hpp"
#include "core/process/private_folder.hpp"

namespace pycudadbg::gdb {

// A path with no special characters at which any debugger finds this file and can read it, if need be that of a copy.
core::Path path_for_debugger(const core::ElfFile& file, core::PrivateFolder& folder);

// The same for the file that has a library's debug info, from which it must find the files that hold parts of that.
core::Path debug_info_for_debugger(const core::Library& library, core::PrivateFolder& folder);

}  // namespace pycudadbg::gdb
