#pragma once

#include <cstdlib>
#include <cstring>
#include <new>
#include <type_traits>

namespace pycudadbg::runtime {

// Most operations have a few tensors, and so need no allocation.
template <class Item>
class ShortList {
    static_assert(std::is_trivially_destructible_v<Item>);

public:
    ShortList() {}  // NOLINT(*-member-init): `= default` would have `{}` clear its room
    ShortList(const ShortList&) = delete;
    ShortList& operator=(const ShortList&) = delete;
    ~ShortList() {
        if (capacity_ > short_size) std::free(items_);
    }

    void add(const Item& item) {
        if (size_ < capacity_ || grow()) new (items_ + size_++) Item(item);
    }

    [[nodiscard]] Item* begin() const { return items_; }
    [[nodiscard]] Item* end() const { return items_ + size_; }
    [[nodiscard]] std::size_t size() const { return size_; }
    Item& operator[](std::size_t index) const { return items_[index]; }

private:
    static constexpr std::size_t short_size = 8;

    bool grow() {
        void* larger = std::malloc(4 * capacity_ * sizeof(Item));  // NOLINT(bugprone-sizeof-expression)
        if (larger == nullptr) return false;
        std::memcpy(larger, static_cast<void*>(items_), size_ * sizeof(Item));  // NOLINT(bugprone-sizeof-expression)
        if (capacity_ > short_size) std::free(items_);
        items_ = static_cast<Item*>(larger);
        capacity_ *= 4;
        return true;
    }

    alignas(Item) std::byte room_[short_size * sizeof(Item)];  // NOLINT(*-c-arrays, bugprone-sizeof-expression)
    Item* items_ = reinterpret_cast<Item*>(room_);
    std::size_t size_ = 0;
    std::size_t capacity_ = short_size;
};

}  // namespace pycudadbg::runtime
