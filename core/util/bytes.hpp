// Plain structures as bytes, which need not be aligned.
#pragma once

#include <cstring>
#include <string_view>
#include <vector>

namespace pycudadbg::core {

template <class T>
std::string_view bytes_of(const T& value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <class T>
std::vector<T> items_of(std::string_view bytes) {
    std::vector<T> items(bytes.size() / sizeof(T));
    if (!items.empty()) std::memcpy(items.data(), bytes.data(), items.size() * sizeof(T));
    return items;
}

// Zeros stand for what is missing.
template <class T>
T first_of(std::string_view bytes) {
    T item{};
    bytes.copy(reinterpret_cast<char*>(&item), sizeof item);
    return item;
}

}  // namespace pycudadbg::core
