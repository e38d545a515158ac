// A program that runs each Python text that it is given, in a new interpreter. With LIBRARY it opens libpython itself.
#include <dlfcn.h>

#include <span>

#ifdef LIBRARY
#define PYTHON(function) \
    reinterpret_cast<decltype(&(function))>(dlsym(dlopen(LIBRARY, RTLD_NOW | RTLD_GLOBAL), #function))
#else
#define PYTHON(function) function
#endif

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
void Py_Initialize();
int PyRun_SimpleString(const char* text);
int Py_FinalizeEx();
}
// NOLINTEND(readability-identifier-naming)

int main(int count, char** words) {
    for (const char* text : std::span(words, static_cast<std::size_t>(count)).subspan(1)) {
        PYTHON(Py_Initialize)();
        PYTHON(PyRun_SimpleString)(text);  // @embedded
        PYTHON(Py_FinalizeEx)();
    }
}
