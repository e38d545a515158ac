#include "cli/background/clients.hpp"

#include <algorithm>

#include "cli/background/parts.hpp"

namespace pycudadbg::cli {

void Clients::open(const CallPointer& call) {
    if (const auto known = std::ranges::find(clients_, call->order.client, &Client::name); known != clients_.end()) {
        clients_.splice(clients_.begin(), clients_, known);
    } else {
        clients_.push_front({call->order.client});
    }
    Client& client = clients_.front();
    client.calls.push_back(call);
    call->is_open = true;
    call->news = std::exchange(client.backlog, {});
    call->has_heard_stop = std::exchange(client.has_unheard_stop, false);

    const auto is_away = [](const Client& each) { return each.calls.empty(); };
    const auto oldest = std::find_if(clients_.rbegin(), clients_.rend(), is_away);
    if (clients_.size() > most_clients && oldest != clients_.rend()) clients_.erase(std::next(oldest).base());
}

std::vector<Part> Clients::close(Call& call) {
    call.is_open = false;
    for (Client& client : clients_) std::erase_if(client.calls, [](const CallPointer& each) { return !each->is_open; });
    return call.news.take();
}

void Clients::Client::hear(const Part& part) {
    const bool is_stop = part.kind == Part::Kind::stop;
    for (const CallPointer& call : calls) {
        call->news.add(part);
        call->has_heard_stop = call->has_heard_stop || is_stop;
    }
    if (!calls.empty()) return;
    backlog.add(part);
    has_unheard_stop = has_unheard_stop || is_stop;
}

void Clients::tell(const std::string& client, const Part& part) {
    if (const auto known = std::ranges::find(clients_, client, &Client::name); known != clients_.end())
        known->hear(part);
}

void Clients::tell_all(const Part& part) {
    for (Client& client : clients_) client.hear(part);
}

void Clients::outdate_stop() {
    for (Client& client : clients_) {
        if (std::exchange(client.has_unheard_stop, false)) client.backlog.add(resumed_part());
    }
}

bool Clients::knows(const std::string& client) const { return std::ranges::count(clients_, client, &Client::name) > 0; }

std::vector<CallPointer> Clients::open_calls(const std::string& client) const {
    std::vector<CallPointer> calls;
    for (const Client& each : clients_) {
        if (client.empty() || each.name == client) std::ranges::copy(each.calls, std::back_inserter(calls));
    }
    return calls;
}

}  // namespace pycudadbg::cli
