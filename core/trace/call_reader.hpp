#pragma once

#include <functional>
#include <map>
#include <tuple>
#include <unordered_map>

#include "core/cuda/runtime_calls.hpp"
#include "core/stack/user_code.hpp"
#include "core/trace/calls.hpp"

namespace pycudadbg::core {

// The cost of each site, over all processes. It grows with the program's code, and not with its calls.
class CallSites {
public:
    // With globs, only the calls are wanted whose name or whose runtime call's name one matches.
    CallSites(const UserCode& user_code, std::vector<std::string> globs)
        : user_code_(user_code), globs_(std::move(globs)) {}

    // Null if it is not wanted.
    CostRow* find(const CallLogReader& shared, const call_log::Call& call, const Path& folder);

    [[nodiscard]] std::vector<CostRow> all() const;

private:
    [[nodiscard]] Frame line_in(Stack stack) const;

    const UserCode& user_code_;
    std::vector<std::string> globs_;
    RuntimeCalls runtime_calls_;
    std::map<std::tuple<std::string, std::string, std::string, std::string, int>, CostRow> sites_;
};

// Takes the calls out of one process's call log.
class CallReader {
public:
    using Sink = std::function<void(const TracedCall&)>;

    CallReader(std::shared_ptr<CallLogReader> shared, CallSites& sites, std::uint64_t start_ns);

    [[nodiscard]] const CallLogReader& shared() const { return *shared_; }
    [[nodiscard]] std::uint64_t dropped() const { return torn_ + shared_->raw().calls_dropped; }

    // Adds the new calls to their sites, and gives each to the sink, if there is one. It reads at most one ring's
    // worth.
    void read(const Sink& sink, bool is_last_time);

private:
    struct Key {
        std::uint32_t entry_point;
        call_log::InternId stack, callers, text;
        bool operator==(const Key&) const = default;
    };
    struct Hash {
        std::size_t operator()(const Key& key) const noexcept;
    };

    void take(const call_log::Call& call, const Sink& sink);

    std::shared_ptr<CallLogReader> shared_;
    CallSites& sites_;
    std::uint64_t start_ns_;
    Path folder_;
    std::unordered_map<Key, CostRow*, Hash> known_;
    std::uint64_t next_ = 0;
    std::uint64_t torn_ = 0;
};

}  // namespace pycudadbg::core
