#include "core/binary/thread_locals.hpp"

#include <link.h>

#include "runtime/arch/processor.hpp"

namespace pycudadbg::core {
namespace {

constexpr int most_libraries = 100'000;

std::optional<Address> find_link_map(const Library& library, const Libraries& libraries, const Memory& memory) {
    const auto loader = libraries.find_export("_r_debug");
    auto at = loader ? load<Address>(memory, *loader + offsetof(r_debug, r_map)) : std::nullopt;
    for (int seen = 0; at && *at && seen < most_libraries; ++seen) {
        if (load<std::uint64_t>(memory, *at + offsetof(link_map, l_addr)) == library.load_bias()) return at;
        at = load<Address>(memory, *at + offsetof(link_map, l_next));
    }
    return std::nullopt;
}

}  // namespace

std::optional<Address> thread_local_block(const Library& library, Address pthread, const Libraries& libraries,
                                          const Memory& memory) {
    const auto map = find_link_map(library, libraries, memory);
    // glibc describes each private field for debuggers with three words: its size, its count and its offset.
    const auto field = [&](std::string_view description) -> std::int64_t {
        const auto words = libraries.find_export(description);
        const auto offset = words ? load<std::uint32_t>(memory, *words + 2 * sizeof(std::uint32_t)) : std::nullopt;
        return map && offset ? load<std::int64_t>(memory, *map + *offset).value_or(0) : 0;
    };
    if (const auto offset = field("_thread_db_link_map_l_tls_offset"); offset > 0) {
        return Address{processor::static_thread_locals(pthread.value, static_cast<std::uint64_t>(offset))};
    }

    // The thread's table has an entry of two words for each module, and its length in the entry before the first.
    constexpr std::uint64_t entry_size = 2 * sizeof(Address);
    const auto module = static_cast<std::uint64_t>(field("_thread_db_link_map_l_tls_modid"));
    const auto table = load<Address>(memory, pthread + processor::thread_local_table_offset);
    if (module == 0 || !table || load<std::uint64_t>(memory, {table->value - entry_size}).value_or(0) < module) {
        return std::nullopt;
    }
    const auto block = load<Address>(memory, *table + module * entry_size);
    const bool is_allocated = block && *block && block->value != ~std::uint64_t{0};
    return is_allocated ? block : std::nullopt;
}

}  // namespace pycudadbg::core
