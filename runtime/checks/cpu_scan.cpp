#include "runtime/checks/cpu_scan.hpp"

#include <bit>

#include "runtime/checks/scanner.hpp"

namespace pycudadbg {

void scan::raise_to(Word& word, Word value) {
    std::atomic_ref shared(word);
    for (Word seen = shared; seen < value && !shared.compare_exchange_weak(seen, value);) continue;
}

float scan::lesser(float one, float other) { return std::min(one, other); }
float scan::greater(float one, float other) { return std::max(one, other); }

namespace runtime {
namespace {

using scan::Depth;

std::array<scan::Word, 1U << scan::leftover_bits> leftover_times;
call_log::Counter cpu_time;

using TallyWords = std::array<scan::Word, scan::words_in_tally>;

void merge_share(const scan::Tally& share, unsigned part_of_sketch, TallyWords& whole) {
    const auto words = std::bit_cast<TallyWords>(share);
    for (unsigned word = 0; word <= scan::first_word_of_sketch; ++word) {
        scan::Word& sum = whole[word == scan::first_word_of_sketch ? word + part_of_sketch : word];
        sum = merged(scan::merge_of(word), sum, words[word]);
    }
}

}  // namespace

scan::Word new_cpu_time() { return ++cpu_time; }

// In runs that stay in the cache.
scan::Tally scan_on_cpu(const scan::Job& job, scan::Word time) {
    constexpr scan::Word turns_in_run = 1024;
    const auto scan_share = has_checksum(job.depth) ? scan::scan_share<Depth::checksum, Depth::sketch>
                                                    : scan::scan_share<Depth::counts, Depth::range>;
    const unsigned shares = job.depth == Depth::sketch ? scan::sketch_size : 1;
    TallyWords whole{};
    for (scan::Word first = 0; first < job.turns(); first += turns_in_run) {
        const scan::Word end = std::min(first + turns_in_run, job.turns());
        for (unsigned part = 0; part < shares; ++part)
            merge_share(scan_share(job, {first + part, end, shares}, {leftover_times.data(), time}), part, whole);
    }
    return std::bit_cast<scan::Tally>(whole);
}

}  // namespace runtime
}  // namespace pycudadbg
