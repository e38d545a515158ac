// An extension with two bugs in it.
#include <Python.h>

#include <array>
#include <vector>

namespace {

double mean_of(const std::vector<int>& samples) {
    int total = 0;
    for (const int sample : samples) total += sample;
    return static_cast<double>(total) / static_cast<double>(samples.size());
}

struct Channel {
    int gain;
};

const Channel* find_channel(int number) {
    static const std::array<Channel, 7> channels = {{{1}, {2}, {3}, {4}, {5}, {6}, {7}}};
    return number < static_cast<int>(channels.size()) ? &channels.at(number) : nullptr;
}

PyObject* mean(PyObject* /*module*/, PyObject* list) {
    std::vector<int> samples(PyList_Size(list));
    Py_ssize_t index = 0;
    for (int& sample : samples) sample = static_cast<int>(PyLong_AsLong(PyList_GetItem(list, index++)));
    return PyFloat_FromDouble(mean_of(samples));
}

PyObject* gain(PyObject* /*module*/, PyObject* argument) {
    const int number = static_cast<int>(PyLong_AsLong(argument));
    const Channel* channel = find_channel(number);
    return PyLong_FromLong(channel->gain);
}

std::array<PyMethodDef, 3> methods = {{{"mean", mean, METH_O, nullptr}, {"gain", gain, METH_O, nullptr}, {}}};
PyModuleDef definition = {PyModuleDef_HEAD_INIT, "signals", nullptr, -1, methods.data(), {}, {}, {}, {}};

}  // namespace

PyMODINIT_FUNC PyInit_signals() { return PyModule_Create(&definition); }  // NOLINT(readability-identifier-naming)
