#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <vector>

static std::vector<float> scale(std::vector<float> values, float factor) {
    for (float& value : values) value *= factor;
    return values;
}

PYBIND11_MODULE(scaling, module) { module.def("scale", &scale, "Multiply each value by the factor"); }
