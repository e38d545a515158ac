#include <pybind11/functional.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

namespace py = pybind11;

namespace {

int apply(const py::function& callback, int number) {
    const int result = callback(number).cast<int>();  // @pybind11_enter
    return result + 1;                                // @pybind11_next
}

int survive(const py::function& callback) {
    try {
        callback(0);  // @pybind11_try
    } catch (const py::error_already_set&) {
        return 1;  // @pybind11_caught
    }
    return 0;
}

py::ssize_t look(const py::object& anything, const py::array& array) {
    PyObject* raw = anything.ptr();
    const std::vector<py::object> several = {anything, py::none()};
    return raw != nullptr ? array.size() : 0;  // @pybind11_look
}

}  // namespace

PYBIND11_MODULE(pybind_module, module) {
    module.def("apply", &apply);
    module.def("survive", &survive);
    module.def("look", &look);
    module.def("negate", [](int number) { return -number; });  // @pybind11_lambda
}
