// The GPU's side of a scan. The program's own NVRTC compiles it, for the two depths that one purpose needs.
#include "runtime/checks/scanner.hpp"

namespace pycudadbg::scan {

constexpr Depth input_depth{INPUT_DEPTH};
constexpr Depth output_depth{OUTPUT_DEPTH};
constexpr unsigned whole_warp = ~0U;
constexpr unsigned warps_in_block = Batch::threads_in_block / 32;
constexpr unsigned words_in_tally = sizeof(Tally) / sizeof(Word);
constexpr unsigned first_word_of_sketch = words_in_tally - sketch_size;

// What the blocks of one job have found so far. The last of them leaves it clear.
struct Sum {
    Word words[words_in_tally];
    Word blocks_done;
};

__device__ Sum sums[results_kept];
__device__ Word gates[results_kept];
__device__ Word leftover_times[1U << leftover_bits];

extern "C" {
// One more than the base of each recording. At 0 its scans are not wanted.
__device__ Word pycudadbg_bases[Batch::most_recordings];
}

void raise_to(Word& word, Word value) { atomicMax(&word, value); }

enum class Merge { add, add_reals, greatest };

constexpr Merge merge_of(unsigned word) {
    constexpr unsigned words_in_specials = sizeof(Specials) / sizeof(Word);
    if (word < 2 * words_in_specials) return word % words_in_specials == 2 ? Merge::greatest : Merge::add;
    if (word >= first_word_of_sketch - 1) return Merge::add_reals;
    return word == first_word_of_sketch - 2 ? Merge::add : Merge::greatest;
}

Word merged(Merge merge, Word one, Word other) {
    if (merge == Merge::add_reals) return bits_of(double_from(one) + double_from(other));
    return merge == Merge::add ? one + other : max(one, other);
}

void merge_into(Word& word, Merge merge, Word value) {
    if (merge == Merge::add) atomicAdd(&word, value);
    if (merge == Merge::add_reals) atomicAdd(reinterpret_cast<double*>(&word), double_from(value));
    if (merge == Merge::greatest) atomicMax(&word, value);
}

// A thread has the chunks of one part of the sketch, and keeps that as the first.
template <class Bits, Depth depth>
void scan_share(const Batch::Entry& entry, ElementScanner& rest) {
    constexpr unsigned loads_in_flight = sizeof(Bits) == 2 ? 4 : sizeof(Bits) == 4 ? 2 : 1;
    using OwnScanner = ChunkScanner<Bits, depth>;
    OwnScanner scanner(entry.job, rest);
    const Word chunks = entry.job.chunks();
    const Word threads = Word{entry.blocks} * Batch::threads_in_block;
    const auto chunk_at = [](Word turn) { return depth == Depth::sketch ? dealt(turn) : turn; };
    double sum = 0;
#pragma unroll 1
    for (Word turn = (blockIdx.x - entry.first_block) * Batch::threads_in_block + threadIdx.x;
         turn < chunks + sketch_size; turn += loads_in_flight * threads) {
        typename OwnScanner::Chunk loaded[loads_in_flight];
#pragma unroll
        for (unsigned load = 0; load < loads_in_flight; ++load)
            loaded[load] = scanner.load(chunk_at(turn + load * threads));
#pragma unroll
        for (unsigned load = 0; load < loads_in_flight; ++load) {
            if (const Word chunk = chunk_at(turn + load * threads); chunk < chunks)
                sum += scanner.take(chunk, loaded[load]);
        }
    }
    scanner.finish();
    if (depth == Depth::sketch) rest.tally.sketch[0] = sum;
}

// Gives each of the first threads one word of the block's tally.
Word merge_block(const Tally& tally) {
    __shared__ Word of_warps[warps_in_block][words_in_tally];
    Word words[words_in_tally];
    memcpy(words, &tally, sizeof tally);
    const unsigned lane = threadIdx.x % 32;
#pragma unroll
    for (unsigned word = 0; word <= first_word_of_sketch; ++word) {
        const unsigned lanes_kept = word == first_word_of_sketch ? sketch_size : 1;
        Word value = words[word];
        if (__any_sync(whole_warp, value != 0)) {
#pragma unroll 1
            for (unsigned distance = 16; distance >= lanes_kept; distance /= 2)
                value = merged(merge_of(word), value, __shfl_xor_sync(whole_warp, value, distance));
        }
        if (lane < lanes_kept) of_warps[threadIdx.x / 32][word + lane] = value;
    }
    __syncthreads();
    Word value = 0;
#pragma unroll 2
    for (unsigned warp = 0; warp < warps_in_block && threadIdx.x < words_in_tally; ++warp)
        value = merged(merge_of(threadIdx.x), value, of_warps[warp][threadIdx.x]);
    return value;
}

// For the first warp. True in the last block to come, which then has the whole job's words.
bool merge_job(Sum& sum, unsigned blocks, Word& value) {
    if (value != 0) merge_into(sum.words[threadIdx.x], merge_of(threadIdx.x), value);
    __threadfence();
    __syncwarp();
    if (!__any_sync(whole_warp, threadIdx.x == 0 && atomicAdd(&sum.blocks_done, 1) + 1 == blocks)) return false;
    __threadfence();
    if (threadIdx.x < words_in_tally) value = atomicExch(&sum.words[threadIdx.x], 0);
    if (threadIdx.x == 0) sum.blocks_done = 0;
    return true;
}

// For the first warp. Says whether the tally has anything special.
bool publish(Result& result, Word operand, Word value) {
    Word words[words_in_tally];
#pragma unroll
    for (unsigned word = 0; word < words_in_tally; ++word) words[word] = __shfl_sync(whole_warp, value, word);
    Tally tally;
    memcpy(&tally, words, sizeof tally);
    if (threadIdx.x == words_in_tally) value = seal_of(tally, operand);
    if (threadIdx.x <= words_in_tally) reinterpret_cast<Word*>(&result)[threadIdx.x] = value;
    return tally.nans.count + tally.infinities.count != 0;
}

extern "C" __global__ void __launch_bounds__(Batch::threads_in_block, 2)
    pycudadbg_scan(const __grid_constant__ Batch batch) {
    Word base = 0;
    if (batch.recording != 0 && (base = pycudadbg_bases[batch.recording % Batch::most_recordings])-- == 0) return;
    const Batch::Entry* entry = batch.entries;
    while (blockIdx.x >= entry->first_block + entry->blocks) ++entry;
    const Word time = base + batch.first_operand + 1;
    Word& gate = gates[time % results_kept];
    if (entry->is_gated && gate != time) return;

    ElementScanner rest{entry->job, {leftover_times, time}};
    with_bits_of(entry->job, [&](auto bits) {
        entry->job.depth == input_depth ? scan_share<decltype(bits), input_depth>(*entry, rest)
                                        : scan_share<decltype(bits), output_depth>(*entry, rest);
    });
    Word value = merge_block(rest.tally);
    const Word operand = base + entry->operand;
    if (threadIdx.x >= 32 || (entry->blocks > 1 && !merge_job(sums[operand % results_kept], entry->blocks, value)))
        return;
    if (publish(batch.results[operand % results_kept], operand, value) && entry->opens_gate) gate = time;
}

}  // namespace pycudadbg::scan
