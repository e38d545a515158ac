// The extension that most tests debug. They find lines by the @names in its comments.
#include "sample.hpp"

#include <Python.h>
#include <sys/syscall.h>

#include <array>
#include <cstdlib>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace arithmetic {

thread_local long calls_on_this_thread = 0;

long add(long left, long right) {
    const long sum = left + right;  // @add
    // @comment
    ++calls_on_this_thread;  // @after_comment
    return sum;              // @add_return
}

}  // namespace arithmetic

namespace {

struct Record {
    std::string name;
    std::vector<int> scores;
};

PyObject* add(PyObject* /*module*/, PyObject* arguments) {
    long left = 0;
    long right = 0;
    if (PyArg_ParseTuple(arguments, "ll", &left, &right) == 0) return nullptr;
    return PyLong_FromLong(arithmetic::add(left, right));  // @call_add
}

PyObject* call(PyObject* /*module*/, PyObject* callback) {
    static thread_local int marker = 42;
    PyObject* result = PyObject_CallFunction(callback, "i", marker);  // @call_back
    return result;                                                    // @called_back
}

PyObject* containers(PyObject* /*module*/, PyObject* /*nothing*/) {
    const std::string text = "héllo, \"world\"\x1b[2J";
    const std::vector<int> numbers = {1, 2, 3};
    const std::vector<std::string> words = {"a", ""};
    const std::map<int, int> squares = {{2, 4}};
    const Record record = {"r", {7}};
    const std::string& reference = record.name;
    const auto total = text.size() + numbers.size() + words.size() + squares.size() + reference.size();
    return PyLong_FromSize_t(total);  // @containers
}

[[noreturn]] void fail() { throw std::runtime_error("failed"); }

PyObject* steps(PyObject* /*module*/, PyObject* /*nothing*/) {
    std::vector<long> values = {1, 2};   // @step_1
    values.push_back(twice(values[1]));  // @step_2
    try {
        fail();  // @step_throw
    } catch (const std::exception&) {
        values.clear();  // @step_caught
    }
    return PyLong_FromSize_t(values.size());  // @step_end
}

// NOLINTBEGIN: these faults are the point
int overflow(int depth) { return depth < 0 ? 0 : overflow(depth + 1) + 1; }

PyObject* crash(PyObject* /*module*/, PyObject* how) {
    int* volatile nowhere = nullptr;
    void (*volatile no_function)() = nullptr;
    const long kind = PyLong_AsLong(how);
    if (kind == 0) *nowhere = 1;   // @segfault
    if (kind == 1) std::abort();   // @abort
    if (kind == 2) no_function();  // @null_call
    if (kind == 3) fail();         // @uncaught
    return PyLong_FromLong(overflow(0));
}
// NOLINTEND

PyObject* spin(PyObject* /*module*/, PyObject* /*nothing*/) {
    volatile bool spinning = true;
    const std::string_view news = "spinning\n";
    for (ssize_t written = 0; spinning;) written = written > 0 ? 1 : write(1, news.data(), news.size());  // @spin
    Py_RETURN_NONE;
}

PyObject* in_native_thread(PyObject* /*module*/, PyObject* /*nothing*/) {
    std::thread([] {
        arithmetic::add(5, 6);
        syscall(SYS_exit, 0);  // @thread_exit
    }).join();
    Py_RETURN_NONE;
}

std::array<PyMethodDef, 8> methods = {{{"add", add, METH_VARARGS, nullptr},
                                       {"call", call, METH_O, nullptr},
                                       {"containers", containers, METH_NOARGS, nullptr},
                                       {"steps", steps, METH_NOARGS, nullptr},
                                       {"crash", crash, METH_O, nullptr},
                                       {"spin", spin, METH_NOARGS, nullptr},
                                       {"in_native_thread", in_native_thread, METH_NOARGS, nullptr},
                                       {}}};

PyModuleDef definition = {PyModuleDef_HEAD_INIT, "sample", nullptr, -1, methods.data(), {}, {}, {}, {}};

}  // namespace

PyMODINIT_FUNC PyInit_sample() { return PyModule_Create(&definition); }  // NOLINT(readability-identifier-naming)
