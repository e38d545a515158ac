// The part of CPython's C API that the runtime calls, which is the same in every version that has it. All of it is
// weak, and so null in a process that is not Python, or until late_python.hpp has bound it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

struct PyObject;
struct PyThreadState;
struct PyInterpreterState;

struct PyMethodDef {
    const char* name = nullptr;
    PyObject* (*function)(PyObject*, PyObject*) = nullptr;
    int flags = 0;
    const char* documentation = nullptr;
};

struct PyMemAllocatorEx {
    void* context;
    void* (*malloc)(void*, std::size_t);
    void* (*calloc)(void*, std::size_t, std::size_t);
    void* (*realloc)(void*, void*, std::size_t);
    void (*free)(void*, void*);
};

inline constexpr int PYMEM_DOMAIN_RAW = 0;
inline constexpr int Py_file_input = 257;
inline constexpr int METH_VARARGS = 1;
inline constexpr int METH_KEYWORDS = 2;
inline constexpr int METH_NOARGS = 4;
inline constexpr int METH_O = 8;

[[gnu::weak]] extern const unsigned long Py_Version;
[[gnu::weak]] extern std::byte _PyRuntime[];
[[gnu::weak]] extern std::byte PyCell_Type[];
[[gnu::weak]] extern std::byte PyCode_Type[];
[[gnu::weak]] extern PyObject* PyExc_ImportError;
[[gnu::weak]] extern PyObject* PyExc_KeyboardInterrupt;
[[gnu::weak]] extern PyObject* PyExc_RecursionError;

[[gnu::weak]] int Py_IsInitialized();
[[gnu::weak]] int Py_AtExit(void (*function)());
[[gnu::weak]] int Py_AddPendingCall(int (*function)(void*), void* argument);
[[gnu::weak]] int _PyOS_IsMainThread();
[[gnu::weak]] PyObject* PyImport_GetModuleDict();
[[gnu::weak]] const char* PyUnicode_AsUTF8(PyObject* text);
[[gnu::weak]] PyObject* PyObject_Repr(PyObject* object);
[[gnu::weak]] PyObject* PyObject_GetAttrString(PyObject* object, const char* name);
[[gnu::weak]] void PyErr_SetNone(PyObject* kind);
[[gnu::weak]] PyObject* PyErr_Occurred();
[[gnu::weak]] PyObject* PySys_GetObject(const char* name);
[[gnu::weak]] int PySys_AddAuditHook(int (*hook)(const char*, PyObject*, void*), void* context);
[[gnu::weak]] void PyMem_GetAllocator(int domain, PyMemAllocatorEx* allocator);
[[gnu::weak]] void PyMem_SetAllocator(int domain, PyMemAllocatorEx* allocator);
[[gnu::weak]] PyObject* Py_BuildValue(const char* format, ...);
[[gnu::weak]] PyObject* Py_CompileString(const char* source, const char* file_name, int start);
[[gnu::weak]] PyObject* PyEval_EvalCode(PyObject* code, PyObject* globals, PyObject* locals);
[[gnu::weak]] PyObject* PyEval_GetBuiltins();
[[gnu::weak]] PyObject* Py_NewRef(PyObject* object);
[[gnu::weak]] void Py_IncRef(PyObject* object);
[[gnu::weak]] void Py_DecRef(PyObject* object);

[[gnu::weak]] void* PyMem_RawMalloc(std::size_t size);
[[gnu::weak]] void PyMem_RawFree(void* memory);
[[gnu::weak]] int PyArg_ParseTuple(PyObject* arguments, const char* format, ...);
[[gnu::weak]] PyObject* PyBool_FromLong(long value);
[[gnu::weak]] int PyBytes_AsStringAndSize(PyObject* bytes, char** text, long* size);
[[gnu::weak]] PyObject* PyBytes_FromStringAndSize(const char* text, long size);
[[gnu::weak]] PyObject* PyCFunction_NewEx(PyMethodDef* definition, PyObject* self, PyObject* module);
[[gnu::weak]] PyObject* PyDict_New();
[[gnu::weak]] long PyDict_Size(PyObject* dictionary);
[[gnu::weak]] PyObject* PyDict_GetItemString(PyObject* dictionary, const char* key);
[[gnu::weak]] int PyDict_SetItemString(PyObject* dictionary, const char* key, PyObject* value);
[[gnu::weak]] int PyList_Append(PyObject* list, PyObject* item);
[[gnu::weak]] long PyList_Size(PyObject* list);
[[gnu::weak]] PyObject* PyList_GetItem(PyObject* list, long index);
[[gnu::weak]] PyObject* PyTuple_GetItem(PyObject* tuple, long index);
[[gnu::weak]] PyObject* PyObject_Call(PyObject* function, PyObject* arguments, PyObject* keywords);
[[gnu::weak]] PyObject* PyObject_CallObject(PyObject* function, PyObject* arguments);
[[gnu::weak]] PyObject* PyObject_CallFunction(PyObject* function, const char* format, ...);
[[gnu::weak]] PyObject* PyObject_CallMethod(PyObject* object, const char* name, const char* format, ...);
[[gnu::weak]] int PyObject_IsTrue(PyObject* object);
[[gnu::weak]] int PyObject_SetAttrString(PyObject* object, const char* name, PyObject* value);

[[gnu::weak]] int Py_GetRecursionLimit();
[[gnu::weak]] void Py_SetRecursionLimit(int limit);
[[gnu::weak]] void PyErr_Clear();
[[gnu::weak]] int PyErr_ExceptionMatches(PyObject* kind);
[[gnu::weak]] void PyErr_Fetch(PyObject** kind, PyObject** value, PyObject** traceback);
[[gnu::weak]] void PyErr_Restore(PyObject* kind, PyObject* value, PyObject* traceback);
[[gnu::weak]] PyObject* PyErr_NoMemory();

[[gnu::weak]] PyObject* PyEval_GetFrame();
[[gnu::weak]] PyThreadState* PyEval_SaveThread();
[[gnu::weak]] void PyEval_RestoreThread(PyThreadState* thread);
[[gnu::weak]] int PyFrame_GetLineNumber(PyObject* frame);
[[gnu::weak]] void PyFrame_LocalsToFast(PyObject* frame, int clear);
[[gnu::weak]] int PyGILState_Check();
[[gnu::weak]] int PyGILState_Ensure();
[[gnu::weak]] void PyGILState_Release(int state);
[[gnu::weak]] PyInterpreterState* PyInterpreterState_Main();
[[gnu::weak]] PyThreadState* PyThreadState_GetUnchecked();   // From 3.13.
[[gnu::weak]] PyThreadState* _PyThreadState_UncheckedGet();  // Before that.
[[gnu::weak]] PyThreadState* PyGILState_GetThisThreadState();
[[gnu::weak]] PyInterpreterState* PyInterpreterState_Get();
[[gnu::weak]] PyThreadState* PyInterpreterState_ThreadHead(PyInterpreterState* interpreter);
[[gnu::weak]] PyThreadState* PyThreadState_Get();
[[gnu::weak]] PyThreadState* PyThreadState_Next(PyThreadState* thread);
[[gnu::weak]] int PyThreadState_SetAsyncExc(unsigned long thread, PyObject* exception);
[[gnu::weak]] void PyThreadState_EnterTracing(PyThreadState* thread);  // These two are from 3.11.
[[gnu::weak]] void PyThreadState_LeaveTracing(PyThreadState* thread);

// As in 3.10 and 3.11.
using FrameFunction = PyObject* (*)(PyThreadState* thread, void* frame, int is_throwing);
[[gnu::weak]] PyObject* _PyEval_EvalFrameDefault(PyThreadState* thread, void* frame, int is_throwing);
[[gnu::weak]] FrameFunction _PyInterpreterState_GetEvalFrameFunc(PyInterpreterState* interpreter);
[[gnu::weak]] void _PyInterpreterState_SetEvalFrameFunc(PyInterpreterState* interpreter, FrameFunction function);
[[gnu::weak]] long _PyEval_RequestCodeExtraIndex(void (*free)(void*));
[[gnu::weak]] int _PyCode_GetExtra(PyObject* code, long index, std::uintptr_t* extra);
[[gnu::weak]] int _PyCode_SetExtra(PyObject* code, long index, std::uintptr_t extra);
}
// NOLINTEND(readability-identifier-naming)

namespace pycudadbg::runtime {

inline PyObject* new_none() { return Py_BuildValue(""); }

// Of the versions that we support, only 3.10 lacks Py_Version.
inline int python_minor() { return &Py_Version == nullptr ? 10 : static_cast<int>((Py_Version >> 16U) & 0xffU); }

// Whether this thread holds the GIL, in the main interpreter. PyGILState_Check always says so once there are others.
inline bool can_run_python() {
    PyThreadState* running =
        &PyThreadState_GetUnchecked != nullptr ? PyThreadState_GetUnchecked() : _PyThreadState_UncheckedGet();
    return running != nullptr && running == PyGILState_GetThisThreadState() &&
           PyInterpreterState_Get() == PyInterpreterState_Main();
}

// Owns one reference, or holds null.
class Reference {
public:
    explicit Reference(PyObject* object) : object_(object) {}
    Reference(const Reference&) = delete;
    Reference& operator=(const Reference&) = delete;
    ~Reference() { Py_DecRef(object_); }

    [[nodiscard]] PyObject* get() const { return object_; }

private:
    PyObject* object_;
};

// Takes away the thread's pending exception, and in the end puts that back in place of any other.
class ExceptionPutAside {
public:
    ExceptionPutAside() { PyErr_Fetch(&kind_, &value_, &traceback_); }
    ExceptionPutAside(const ExceptionPutAside&) = delete;
    ExceptionPutAside& operator=(const ExceptionPutAside&) = delete;
    ~ExceptionPutAside() { PyErr_Restore(kind_, value_, traceback_); }

    // The one that is pending now is kept instead.
    void drop() {
        for (PyObject* part : {kind_, value_, traceback_}) Py_DecRef(part);
        PyErr_Fetch(&kind_, &value_, &traceback_);
    }

private:
    PyObject* kind_ = nullptr;
    PyObject* value_ = nullptr;
    PyObject* traceback_ = nullptr;
};

}  // namespace pycudadbg::runtime
