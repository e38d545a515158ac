#pragma once

#include <sched.h>

#include <atomic>

#include "runtime/cuda/connection.hpp"

namespace pycudadbg::runtime {

// State that threads share. A fork starts afresh, as it has another log and no GPU.
template <class State>
class Guarded {
public:
    class Access {
    public:
        explicit Access(Guarded& guarded) : guarded_(guarded) {
            const unsigned own = connection().number;
            while (guarded.holder_.exchange(own, std::memory_order_acquire) == own) sched_yield();
            if (guarded.owner_ != own && guarded.owner_ != 0) guarded.state_ = {};
            guarded.owner_ = own;
        }
        Access(const Access&) = delete;
        Access& operator=(const Access&) = delete;
        ~Access() { guarded_.holder_.store(0, std::memory_order_release); }

        State* operator->() const { return &guarded_.state_; }
        State& operator*() const { return guarded_.state_; }

    private:
        Guarded& guarded_;
    };

    Access lock() { return Access(*this); }

private:
    std::atomic<unsigned> holder_{};  // The number of the connection in which it was locked, or 0.
    unsigned owner_ = 0;
    State state_{};
};

}  // namespace pycudadbg::runtime
