#include "runtime/preload/reserved_place.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <utility>

#include "runtime/arch/processor.hpp"
#include "runtime/support/channel.hpp"
#include "runtime/support/freestanding.hpp"

namespace pycudadbg::runtime {
namespace {

constexpr long fence = processor::page_size;    // At each end, so that the gap joins no other.
constexpr long room_for_alignment = 2L << 20U;  // Linux may put a large file on a huge page's boundary.

protocol::ExpectedLibrary expected;
long gap = 0;  // 0 unless it is kept.
std::array<long, 64> plugs;
std::size_t plug_count = 0;

long library_size() { return static_cast<long>(expected.size); }
long gap_size() { return library_size() + room_for_alignment; }

long map_nothing(long address, long size) {
    return call(SYS_mmap, address, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

std::string_view base_name_of(std::string_view path) {
    path.remove_prefix(path.rfind('/') + 1);
    return path;
}

// Gives where the library would now be loaded, or 0 if that is not in the gap.
long open_gap() {
    const long file = call(SYS_openat, AT_FDCWD, word(expected.path.data()), O_RDONLY | O_CLOEXEC);
    call(SYS_munmap, gap, gap_size());
    long place = 0;
    while (file >= 0 && place == 0 && plug_count < plugs.size()) {
        const long trial = call(SYS_mmap, 0, library_size(), PROT_NONE, MAP_PRIVATE, file, 0);
        if (trial < 0) break;
        plugs[plug_count++] = trial;
        if (trial >= gap && trial < gap + gap_size()) place = plugs[--plug_count];
    }
    if (place != 0) call(SYS_munmap, place, library_size());
    if (file >= 0) call(SYS_close, file);
    return place;
}

}  // namespace

void reserve_place() {
    static bool has_asked = false;
    if (std::exchange(has_asked, true)) return;
    if (ask(protocol::PlaceOffered{}, {reinterpret_cast<char*>(&expected), sizeof expected}) != sizeof expected) return;
    const long fenced = map_nothing(0, gap_size() + 2 * fence);
    if (fenced < 0) return;
    gap = fenced + fence;
    const long place = open_gap();
    remove_plugs();
    // Another thread may have been given the gap meanwhile.
    const long kept = map_nothing(gap, gap_size());
    if (kept != gap && kept > 0) call(SYS_munmap, kept, gap_size());
    if (kept != gap) gap = 0;
    if (gap != 0 && place != 0) report(protocol::PlaceReserved{static_cast<std::uint64_t>(place)});
}

void clear_way_to_place(const char* name) {
    if (gap == 0 || base_name_of(name) != base_name_of(expected.path.data())) return;
    open_gap();
    gap = 0;
}

void remove_plugs() {
    while (plug_count > 0) call(SYS_munmap, plugs[--plug_count], library_size());
}

}  // namespace pycudadbg::runtime
