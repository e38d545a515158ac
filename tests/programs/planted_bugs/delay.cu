// A kernel with a bug in it.
__global__ void delay_kernel(const float* input, float* output, unsigned lag) {
    const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned source = index - lag;
    output[index] = input[source];
}

extern "C" void delay(const float* input, float* output, int count, unsigned lag) {
    delay_kernel<<<count / 256, 256>>>(input, output, lag);
}
