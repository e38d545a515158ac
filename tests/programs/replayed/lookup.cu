#include <Python.h>

__global__ void look_up(const float* table, const long* tokens, float* out, long rows, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    const long row = tokens[i];
    out[i] = table[row];  // The bug: a token may be past the table.
}

static PyObject* launch(PyObject*, PyObject* arguments) {
    long table, tokens, out, rows, n, stream;
    if (!PyArg_ParseTuple(arguments, "llllll", &table, &tokens, &out, &rows, &n, &stream)) return nullptr;
    look_up<<<(n + 255) / 256, 256, 0, reinterpret_cast<cudaStream_t>(stream)>>>(
        reinterpret_cast<float*>(table), reinterpret_cast<long*>(tokens), reinterpret_cast<float*>(out), rows, n);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {{"launch", launch, METH_VARARGS, nullptr}, {}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "lookup", nullptr, -1, methods};

PyMODINIT_FUNC PyInit_lookup() { return PyModule_Create(&module); }
