#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "scale.hpp"

static void scale_on_cpu(std::vector<float>& values, float factor) {
    for (std::size_t index = 0; index < values.size(); ++index) {
        const float value = values[index];
        values[index] = value * factor;
    }
}

static bool uses_gpu() {
#ifdef WITH_CUDA
    return has_gpu();
#else
    return false;
#endif
}

static std::vector<float> scale(std::vector<float> values, float factor) {
#ifdef WITH_CUDA
    if (uses_gpu()) {
        scale_on_gpu(values, factor);
        return values;
    }
#endif
    scale_on_cpu(values, factor);
    return values;
}

PYBIND11_MODULE(scaling, module) {
    module.def("scale", &scale, "Multiply each value by the factor");
    module.def("uses_gpu", &uses_gpu);
}
