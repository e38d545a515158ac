#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>

namespace pycudadbg::runtime {

// The runtime has no C++ library, and so no vector.
template <class Item>
struct List {
    Item* items;
    std::size_t size;

    // It has room up to the next power of two.
    void add(const Item& item) {
        const bool is_full = (size & (size - 1)) == 0;
        if (void* room = is_full ? std::realloc(items, std::max<std::size_t>(1, 2 * size) * sizeof(Item)) : items)
            (items = static_cast<Item*>(room))[size++] = item;
    }
    void clear() {
        std::free(items);
        *this = {};
    }
    [[nodiscard]] Item* begin() const { return items; }
    [[nodiscard]] Item* end() const { return items + size; }
};

// Items by the driver's handle that each has as its member `handle`.
template <class Item>
class HandleMap {
public:
    // Null if there is none. It holds until the map is changed.
    Item* find(std::uint64_t handle) {
        const List<Item>& bucket = bucket_of(handle);
        Item* found = std::ranges::find(bucket, handle, &Item::handle);
        return found == bucket.end() ? nullptr : found;
    }

    void add(const Item& item) { bucket_of(item.handle).add(item); }

    void remove(Item& item) {
        List<Item>& bucket = bucket_of(item.handle);
        item = bucket.items[--bucket.size];
    }

private:
    List<Item>& bucket_of(std::uint64_t handle) { return buckets_[handle / 16 % buckets_.size()]; }

    std::array<List<Item>, 256> buckets_;
};

}  // namespace pycudadbg::runtime
