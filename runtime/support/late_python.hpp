// For a program that opens libpython with dlopen, so that the loader has left our references to Python's API null.
#pragma once

namespace pycudadbg::runtime {

// Gives each of those that are null its address in this library, which must be loaded. False if it is no Python.
bool bind_to_python(const char* library);

// From now on, when a libpython has been loaded and before any of it has run, binds to it and calls this.
void await_python(void (*on_arrival)());

}  // namespace pycudadbg::runtime
