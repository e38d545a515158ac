#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

namespace nb = nanobind;

namespace {

int apply(const nb::callable& callback, int number) {
    const int result = nb::cast<int>(callback(number));  // @nanobind_enter
    return result + 1;                                   // @nanobind_next
}

std::size_t look(const nb::object& anything, const nb::ndarray<>& array) {
    return anything.is_none() ? 0 : array.size();  // @nanobind_look
}

}  // namespace

NB_MODULE(nanobind_module, module) {  // NOLINT(performance-unnecessary-value-param)
    module.def("apply", &apply);
    module.def("look", &look);
}
