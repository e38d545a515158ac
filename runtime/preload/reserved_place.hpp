// Part of the LD_AUDIT library. A debugger can read a library's debug info only for the address that it will have. So
// one library that the launcher expects is given its place early, and is read while the program imports the rest.
//
// The loader takes no address, but Linux gives it the highest gap that fits. So a gap is kept, and just before the
// library is loaded any higher ones are plugged. If it lands elsewhere all the same, it is simply read again.
#pragma once

namespace pycudadbg::runtime {

// Asks the launcher, the first time.
void reserve_place();

// Around each load.
void clear_way_to_place(const char* name);
void remove_plugs();

}  // namespace pycudadbg::runtime
