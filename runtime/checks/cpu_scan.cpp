#include "runtime/checks/cpu_scan.hpp"

#include "runtime/checks/scanner.hpp"

namespace pycudadbg {

void scan::raise_to(Word& word, Word value) {
    std::atomic_ref shared(word);
    for (Word seen = shared; seen < value && !shared.compare_exchange_weak(seen, value);) continue;
}

namespace runtime {
namespace {

using scan::Depth;

std::array<scan::Word, 1U << scan::leftover_bits> leftover_times;
call_log::Counter cpu_time;

template <Depth depth>
scan::Tally scan_whole(const scan::Job& job, scan::Word time) {
    scan::ElementScanner rest{job, {leftover_times.data(), time}};
    with_bits_of(job, [&](auto bits) {
        scan::ChunkScanner<decltype(bits), depth> scanner(job, rest);
        for (scan::Word chunk = 0, end = job.chunks(); chunk < end; ++chunk) {
            const double sum = scanner.take(chunk, scanner.load(chunk));
            if (depth == Depth::sketch) rest.tally.sketch[scan::dealt(chunk) % scan::sketch_size] += sum;
        }
        scanner.finish();
    });
    return rest.tally;
}

}  // namespace

scan::Word new_cpu_time() { return ++cpu_time; }

scan::Tally scan_on_cpu(const scan::Job& job, scan::Word time) {
    switch (job.depth) {
        case Depth::counts: return scan_whole<Depth::counts>(job, time);
        case Depth::range: return scan_whole<Depth::range>(job, time);
        case Depth::checksum: return scan_whole<Depth::checksum>(job, time);
        default: return scan_whole<Depth::sketch>(job, time);
    }
}

}  // namespace runtime
}  // namespace pycudadbg
