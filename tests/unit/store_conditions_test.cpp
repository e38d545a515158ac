#include "core/numbers/store_conditions.hpp"

#include <gtest/gtest.h>

#include "core/util/files.hpp"

namespace pycudadbg::core {
namespace {

TEST(StoreConditions, EachPlainStoreOfAKernelGetsOne) {
    const auto lines = source_lines_in(R"(__global__ void other(float* out) { out[0] = 1; }
__global__ void kernel(float* out, const float* in, int n) {
    float cache[2] = {0, 0};
    const float x = in[threadIdx.x];  // out[1] = x;
    out[threadIdx.x] = x;
    if (threadIdx.x < n) out[n + 1] /= sqrtf(x);
    *out = fmaxf(x,
                 in[0] == 1 ? 2 : 3);
    atomicAdd(&out[f(1, 2)], x * x);
    out[2] = in[n++];
    out[3] = __shfl_xor_sync(~0U, x, 1);
}
void later(float* out) {
    out[0] = 2;
})");
    const std::vector<StoreCondition> expected = {
        {5, "x != x"},
        {6, "(threadIdx.x < n) && (out[n + 1] / (sqrtf(x))) != (out[n + 1] / (sqrtf(x)))"},
        {7, "(fmaxf(x, in[0] == 1 ? 2 : 3)) != (fmaxf(x, in[0] == 1 ? 2 : 3))"},
        {9, "(x * x) != (x * x)"}};
    EXPECT_EQ(conditions_for_cuda_stores(lines, 2), expected);
}

TEST(StoreConditions, ThoseOfTritonKeepToTheirMasks) {
    const auto lines = source_lines_in(R"(@triton.jit
def kernel(out, n):
    tl.store(out + offsets, y)  # a, comment
    tl.store(
        out + f(1, 2),
        y / z,
        mask=offsets < n,
    )

def other(out):
    tl.store(out, 1))");
    const std::vector<StoreCondition> expected = {{3, "y != y"}, {4, "(offsets < n) & ((y / z) != (y / z))"}};
    EXPECT_EQ(conditions_for_triton_stores(lines, "kernel"), expected);
}

}  // namespace
}  // namespace pycudadbg::core
