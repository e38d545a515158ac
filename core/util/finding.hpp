#pragma once

#include <exception>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace pycudadbg::core {

// A problem, as every front end shows it. Codes are stable, and each is listed in docs/findings.md.
struct Finding {
    enum class Status { ok, warning, error };

    Status status = Status::error;
    std::string_view code;
    std::string cause;          // What was observed.
    std::string remedy;         // What to do next.
    std::string_view reason{};  // A more exact code, if there is one.
};

// Anything else that is said: whole lines, which may hold anything.
struct Message {
    std::string text;
};

using FindingSink = std::function<void(const Finding&)>;

inline Finding ok(std::string_view code, std::string seen) { return {Finding::Status::ok, code, std::move(seen), ""}; }

inline Finding warning(std::string_view code, std::string cause, std::string remedy) {
    return {Finding::Status::warning, code, std::move(cause), std::move(remedy)};
}

inline Finding error(std::string_view code, std::string cause, std::string remedy) {
    return {Finding::Status::error, code, std::move(cause), std::move(remedy)};
}

// For a problem that is not to end anything.
inline Finding as_warning(Finding finding) {
    finding.status = Finding::Status::warning;
    return finding;
}

// Something that could not be done. Its kind says how much ends with it.
class Error : public std::exception {
public:
    explicit Error(Finding finding) : findings_{std::move(finding)} {}
    // For one that has several causes.
    explicit Error(std::vector<Finding> findings) : findings_(std::move(findings)) {}
    [[nodiscard]] const Finding& finding() const { return findings_.front(); }
    [[nodiscard]] const std::vector<Finding>& findings() const { return findings_; }
    [[nodiscard]] const char* what() const noexcept override { return finding().cause.c_str(); }

private:
    std::vector<Finding> findings_;
};

// Ends one request. The job goes on, if there is someone to make another.
struct RequestError : Error {
    using Error::Error;
};

// Ends the whole job.
struct FatalError : Error {
    using Error::Error;
};

}  // namespace pycudadbg::core
