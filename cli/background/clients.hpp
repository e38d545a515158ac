#pragma once

#include <list>
#include <memory>

#include "cli/background/backlog.hpp"
#include "cli/background/client_connection.hpp"

namespace pycudadbg::cli {

// One order, from its arrival until it is answered.
struct Call {
    std::optional<ClientConnection> connection;
    Order order;  // With the commands that are left.
    std::chrono::steady_clock::time_point arrival;
    core::EventLoop::Watch timer;
    Backlog news;
    bool is_open = false;  // Its client is waiting.
    bool awaits_stop = false;
    bool has_heard_stop = false;
    bool has_failed = false;
    bool had_bad_arguments = false;
    bool starts_job = false;

    [[nodiscard]] bool has_work() const { return is_open || !order.commands.empty(); }
};
using CallPointer = std::shared_ptr<Call>;

// Those who have called a job, and what each has yet to hear.
class Clients {
public:
    static constexpr std::size_t most_clients = 16;

    // The call gets what has been kept for its client. The client that has been away longest may be forgotten.
    void open(const CallPointer& call);
    // Gives its news.
    std::vector<Part> close(Call& call);

    // For its open calls, or else to be kept for its next.
    void tell(const std::string& client, const Part& part);
    void tell_all(const Part& part);
    // Those who have yet to hear of a stop are told that it is over.
    void outdate_stop();

    [[nodiscard]] bool knows(const std::string& client) const;
    // Of one client, or of all.
    [[nodiscard]] std::vector<CallPointer> open_calls(const std::string& client = {}) const;
    // What has been kept for the client that called last.
    std::vector<Part> take_unheard() { return clients_.front().backlog.take(); }

private:
    struct Client {
        std::string name;
        Backlog backlog{};
        bool has_unheard_stop = false;
        std::vector<CallPointer> calls{};

        void hear(const Part& part);
    };

    std::list<Client> clients_;  // The one that called last is first.
};

}  // namespace pycudadbg::cli
