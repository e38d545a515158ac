// Tells the launcher what NVRTC is given, so that it can compile the same for debugging. The program gets what it asks
// for.
#pragma once

namespace pycudadbg::runtime {

bool is_watched_in_nvrtc(const char* symbol);

// For what `dlsym` has found. Only the first NVRTC in a process is watched.
void* watch_in_nvrtc(const char* symbol, void* function);

}  // namespace pycudadbg::runtime
