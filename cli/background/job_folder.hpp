// Where the user's background jobs are found. All of it throws core::Error.
#pragma once

#include <optional>

#include "cli/background/protocol.hpp"

namespace pycudadbg::cli {

// One job's folder, with its socket and its record. A job lives as long as something listens there.
class JobFolder {
public:
    explicit JobFolder(std::string name);

    // Oldest first. What the user was told of over a day ago is removed instead.
    static std::vector<JobFolder> all();

    [[nodiscard]] const std::string& name() const { return name_; }

    // Gives the socket to listen on, or none if there is a job of this name. One that is over gives way if asked to.
    [[nodiscard]] core::Descriptor claim(const JobSummary& job, bool replaces_old) const;
    // None unless the job lives.
    [[nodiscard]] core::Descriptor connect() const;

    // Its state and, once it has ended, what nobody has heard. It is only a courtesy, so it may fail.
    void write(const Answer& record) const;
    // Nothing if there is no such job. One that has died is cleaned away.
    [[nodiscard]] std::optional<Answer> read() const;
    // False if it has been before.
    [[nodiscard]] bool mark_as_listed() const;
    void remove() const;

private:
    std::string name_;
    core::Path path_;
};

// The whole text of the last answer that was cut for a client. It outlasts the job, as that may have been its last.
core::Path whole_answer_file(std::string_view client, std::string_view job);
// Of any job. Empty if there is none.
core::Path latest_whole_answer_file(std::string_view client);

}  // namespace pycudadbg::cli
