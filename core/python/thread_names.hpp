#pragma once

#include <map>

#include "core/python/frames.hpp"

namespace pycudadbg::core {

// What `threading` calls each thread. Empty unless that module has started one that is still running.
std::map<OsThreadId, std::string> read_thread_names(const PythonRuntime& runtime, const Memory& memory);

}  // namespace pycudadbg::core
