#pragma once

template <class T>
__device__ __forceinline__ T clamped(T value, T limit) {
    return value < limit ? value : limit;  // @clamped
}
