// The source of Python code that has no plain file, such as a notebook's cell or a module in a zip file.
#pragma once

#include <map>
#include <set>
#include <string>

#include "core/python/frames.hpp"

namespace pycudadbg::core {

// A cell of IPython's or of a Jupyter kernel's, or what was typed at Python's own prompt.
bool is_typed_python(const Path& file);

// The files of the modules in `sys.modules`.
std::set<Path> imported_files(const PythonRuntime& runtime, const Memory& memory);

// Those of one process.
class PythonSources {
public:
    // What a module's loader has given.
    void add(const Path& file, std::string_view text);

    // Else from `linecache`, where `inspect.getsource` looks too. Null if it is in neither.
    SourceLines find(const Path& file, const PythonRuntime& runtime, const Memory& memory);

private:
    std::map<Path, SourceLines> added_;
    Address line_cache_;  // The module.
};

}  // namespace pycudadbg::core
