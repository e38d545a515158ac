// The GPU's side of a scan. The program's own NVRTC compiles it, for the two depths that one purpose needs.
#include "runtime/checks/scanner.hpp"

namespace pycudadbg::scan {

constexpr Depth input_depth{INPUT_DEPTH};
constexpr Depth output_depth{OUTPUT_DEPTH};
constexpr unsigned whole_warp = ~0U;
constexpr unsigned warps_in_block = Batch::threads_in_block / 32;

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
float lesser(float one, float other) { return fminf(one, other); }
float greater(float one, float other) { return fmaxf(one, other); }

void merge_into(Word& word, Merge merge, Word value) {
    if (merge == Merge::add) atomicAdd(&word, value);
    if (merge == Merge::add_reals) atomicAdd(reinterpret_cast<double*>(&word), double_from(value));
    if (merge == Merge::greatest) atomicMax(&word, value);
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

    const Share share{(blockIdx.x - entry->first_block) * Batch::threads_in_block + threadIdx.x, entry->job.turns(),
                      entry->blocks * Batch::threads_in_block};
    Word value = merge_block(scan_share<input_depth, output_depth>(entry->job, share, {leftover_times, time}));
    const Word operand = base + entry->operand;
    if (threadIdx.x >= 32 || (entry->blocks > 1 && !merge_job(sums[operand % results_kept], entry->blocks, value)))
        return;
    if (publish(batch.results[operand % results_kept], operand, value) && entry->opens_gate) gate = time;
}

}  // namespace pycudadbg::scan
