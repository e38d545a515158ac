#include "core/process/environment.hpp"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>

#include "core/util/text.hpp"

namespace pycudadbg::core {

Environment Environment::current() {
    std::vector<std::string_view> assignments;
    for (char** entry = environ; *entry != nullptr; ++entry) assignments.emplace_back(*entry);
    return from(assignments);
}

Environment Environment::from(const std::vector<std::string_view>& assignments) {
    Environment environment;
    for (const auto assignment : assignments) {
        if (const auto equals = assignment.find('='); equals != std::string_view::npos) {
            environment.variables_.emplace(assignment.substr(0, equals), assignment.substr(equals + 1));
        }
    }
    return environment;
}

std::string Environment::get(const std::string& name) const {
    const auto found = variables_.find(name);
    return found == variables_.end() ? std::string() : found->second;
}

void Environment::set(const std::string& name, std::string value) { variables_[name] = std::move(value); }

std::string Environment::take(const std::string& name) {
    auto entry = variables_.extract(name);
    return entry ? std::move(entry.mapped()) : std::string();
}

void Environment::append(const std::string& name, std::string_view entry) {
    std::string& list = variables_[name];
    if (!list.empty()) list += ':';
    list += entry;
}

Environment Environment::only(const std::vector<const char*>& patterns) const {
    Environment kept = *this;
    std::erase_if(kept.variables_, [&](const auto& variable) {
        return std::ranges::none_of(
            patterns, [&](const char* pattern) { return fnmatch(pattern, variable.first.c_str(), 0) == 0; });
    });
    return kept;
}

std::vector<std::string> Environment::assignments() const {
    std::vector<std::string> result;
    result.reserve(variables_.size());
    for (const auto& variable : variables_) result.push_back(variable.first + '=' + variable.second);
    return result;
}

std::optional<Path> Environment::find_program(const std::string& name, const Path& folder) const {
    const std::string search_path = variables_.contains("PATH") ? get("PATH") : "/usr/local/bin:/usr/bin:/bin";
    for (const auto entry : contains(name, "/") ? std::vector<std::string_view>{""} : split(search_path, ':')) {
        const Path candidate = folder / entry / name;
        if (is_file(candidate) && access(candidate.c_str(), X_OK) == 0) {
            // Dropping ".." is wrong after a link, but "." is only noise.
            return Path(replace_all(candidate, "/./", "/"));
        }
    }
    return std::nullopt;
}

}  // namespace pycudadbg::core
