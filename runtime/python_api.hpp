// The part of CPython's C API that the runtime calls, which is the same in every version. All of it is
// weak, and so null in a process that is not Python.
#pragma once

#include <cstddef>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

struct PyObject;

struct PyMemAllocatorEx {
    void* context;
    void* (*malloc)(void*, std::size_t);
    void* (*calloc)(void*, std::size_t, std::size_t);
    void* (*realloc)(void*, void*, std::size_t);
    void (*free)(void*, void*);
};

inline constexpr int PYMEM_DOMAIN_RAW = 0;
inline constexpr int Py_file_input = 257;

[[gnu::weak]] int Py_IsInitialized();
[[gnu::weak]] int PySys_AddAuditHook(int (*hook)(const char*, PyObject*, void*), void* context);
[[gnu::weak]] void PyMem_GetAllocator(int domain, PyMemAllocatorEx* allocator);
[[gnu::weak]] void PyMem_SetAllocator(int domain, PyMemAllocatorEx* allocator);
[[gnu::weak]] PyObject* Py_BuildValue(const char* format, ...);
[[gnu::weak]] PyObject* Py_CompileString(const char* source, const char* file_name, int start);
[[gnu::weak]] PyObject* PyEval_EvalCode(PyObject* code, PyObject* globals, PyObject* locals);
[[gnu::weak]] PyObject* PyEval_GetBuiltins();
[[gnu::weak]] void Py_DecRef(PyObject* object);
}
// NOLINTEND(readability-identifier-naming)
