#include "core/build/shim.hpp"

// The compiler hook executes this with the tool's path in place of the program's name.
int main(int argc, char** argv) { return pycudadbg::core::run_shim(argv[0], {argv + 1, argv + argc}); }
