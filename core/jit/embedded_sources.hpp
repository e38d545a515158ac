// Finds C++ that a program compiles from a string in the user's own files: in a Python literal, or as a whole file.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "core/binary/device_module.hpp"
#include "core/stack/user_code.hpp"

namespace pycudadbg::core {

// For each line of a text, where the user wrote it. The file is empty if that is not known.
using Origins = std::vector<SourceLine>;

class EmbeddedSources {
public:
    using ImportedFiles = std::function<std::set<Path>()>;

    explicit EmbeddedSources(const UserCode& user_code) : user_code_(user_code) {}

    // Where several files have the same text, it is that of the one that was imported, or else nobody's.
    Origins origins_of(std::string_view text, const ImportedFiles& imported);

private:
    struct Literal {
        Path file;
        int first_line = 0;
        std::vector<std::string> lines;  // As they may be once Python has made the string.
    };

    void read_new_files();
    void read(const Path& file);

    const UserCode& user_code_;
    std::set<Path> files_read_;
    std::vector<Literal> literals_;
};

// With `# LINE "FILE"` wherever that is needed, and with no comments. The other lines are those of `own_file`.
std::string with_origins_marked(std::string_view text, const Origins& origins, const Path& own_file);

}  // namespace pycudadbg::core
