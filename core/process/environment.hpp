#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/util/files.hpp"

namespace pycudadbg::core {

class Environment {
public:
    static Environment current();
    static Environment from(const std::vector<std::string_view>& assignments);

    [[nodiscard]] bool has(const std::string& name) const { return variables_.contains(name); }

    // Empty if it is not set.
    [[nodiscard]] std::string get(const std::string& name) const;
    void set(const std::string& name, std::string value);

    // Unsets it, and returns what it was.
    std::string take(const std::string& name);

    // Adds to the end of a colon-separated list.
    void append(const std::string& name, std::string_view entry);

    // Those whose names match one of the glob patterns.
    [[nodiscard]] Environment only(const std::vector<const char*>& patterns) const;

    [[nodiscard]] std::vector<std::string> assignments() const;

    // As a shell in `folder` would find it. Links are kept: resolving a venv's python loses the venv.
    [[nodiscard]] std::optional<Path> find_program(const std::string& name, const Path& folder) const;

private:
    std::map<std::string, std::string> variables_;
};

}  // namespace pycudadbg::core
