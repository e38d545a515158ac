// With an audit library, glibc fixes the size of static thread-local storage before it has seen the program's
// libraries, and then refuses one that needs more, as jemalloc does. So a process whose libraries outgrow it is
// executed again with room for them, before any of its code has run. Only a process that needs the room gets it, as it
// comes out of every thread's stack.
#pragma once

#include <link.h>

namespace pycudadbg::runtime {

// For la_objopen. It does not return if the process has to start again.
void make_room_for_tls(const link_map& library, Lmid_t space);

// For when the program's first libraries are all loaded. It leaves the environment as the process was first given it.
void finish_making_room();

}  // namespace pycudadbg::runtime
