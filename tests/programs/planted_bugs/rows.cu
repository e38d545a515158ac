// A kernel with a bug in it.
__global__ void scale_rows(float* values, int rows, int columns, float factor) {
    const int row = blockIdx.x;
    const long index = static_cast<long>(row) * columns * rows + threadIdx.x;
    values[index] *= factor;
}

extern "C" void scale(float* values, int rows, int columns) { scale_rows<<<rows, columns>>>(values, rows, columns, 2); }
