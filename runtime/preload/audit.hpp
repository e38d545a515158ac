// What the audit libraries share. See rtld-audit(7).
#pragma once

#include <link.h>

namespace pycudadbg::runtime {

// The loader sets each cookie to the library's link map.
inline const link_map& library_of(const uintptr_t* cookie) {
    return *reinterpret_cast<const link_map*>(*cookie);  // NOLINT(performance-no-int-to-ptr)
}

inline bool is_program(const link_map& library) { return library.l_name[0] == '\0'; }

// The first such activity means that the program's own libraries are loaded. Later audit libraries come before those,
// each in a namespace of its own.
inline bool ends_start_up(const uintptr_t* cookie, unsigned activity) {
    return activity == LA_ACT_CONSISTENT && is_program(library_of(cookie));
}

}  // namespace pycudadbg::runtime
