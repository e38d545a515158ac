// Writing the items of the call log's intern pool, each once for as long as it stays in the ring.
#pragma once

#include <initializer_list>
#include <span>
#include <string_view>

#include "runtime/shared/call_log.hpp"

namespace pycudadbg::runtime {

using call_log::InternId;

// A hash of all that an interned item's content follows from.
class InternKey {
public:
    enum class Of : std::uint64_t {
        text = 1,
        code,
        python_stack,
        callers,
        kernel,
        collective,
        verdict,
        loaded_copy,
        site,
        parameters,
        captured_node,
        match,
        shape,
        parameter_uses,
        operator_name,
        forward_operation
    };

    explicit InternKey(Of kind) { add(static_cast<std::uint64_t>(kind)); }

    InternKey& add(std::uint64_t word) {
        const auto product = static_cast<unsigned __int128>(value_ ^ word) * 0x9e3779b97f4a7c15U;
        value_ = static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U);
        return *this;
    }

    [[nodiscard]] std::uint64_t value() const { return value_; }

private:
    std::uint64_t value_ = 0x243f6a8885a308d3U;
};

void use_intern_pool(call_log::InternPool& intern_pool);

// None if it is unknown, or so old that it might be overwritten while it is still referred to.
InternId find_interned(InternKey key);
void remember_interned(InternKey key, InternId interned);

// What does not fit in the largest interned item is cut off.
InternId intern(InternKey key, std::initializer_list<std::span<const std::byte>> parts);

InternId intern_text(std::string_view text);
std::string_view text_of(InternId interned);

// For a plain structure that can be worked out again. Null as for find_interned.
template <class T>
const T* find_cached(InternKey key) {
    return reinterpret_cast<const T*>(text_of(find_interned(key)).data());
}

template <class T>
const T& cache(InternKey key, const T& value) {
    return *reinterpret_cast<const T*>(text_of(intern(key, {std::as_bytes(std::span(&value, 1))})).data());
}

}  // namespace pycudadbg::runtime
