#pragma once

#include <exception>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

namespace pycudadbg::core {

// A problem, as every front end shows it. Codes are stable, and each is listed in docs/findings.md.
struct Finding {
    enum class Status { warning, error };

    Status status = Status::error;
    std::string_view code;
    std::string cause;   // What was observed.
    std::string remedy;  // What to do next.
};

// Anything else that is said: whole lines, which may hold anything.
struct Message {
    std::string text;
};

using FindingSink = std::function<void(const Finding&)>;

inline Finding warning(std::string_view code, std::string cause, std::string remedy) {
    return {Finding::Status::warning, code, std::move(cause), std::move(remedy)};
}

inline Finding error(std::string_view code, std::string cause, std::string remedy) {
    return {Finding::Status::error, code, std::move(cause), std::move(remedy)};
}

// Ends the whole job.
class Failure : public std::exception {
public:
    explicit Failure(Finding finding) : finding_(std::move(finding)) {}

    [[nodiscard]] const Finding& finding() const { return finding_; }
    [[nodiscard]] const char* what() const noexcept override { return finding_.cause.c_str(); }

private:
    Finding finding_;
};

// Ends one request. The job goes on, if there is someone to make another.
class Refusal : public Failure {
public:
    using Failure::Failure;
};

}  // namespace pycudadbg::core
