#include "core/build/shim.hpp"
#include "core/build/watch.hpp"
#include "runtime/shared/build_tools.hpp"

// The compiler hook executes this with the tool's path in place of the program's name. Under its own name it is the
// watch: `pycudadbg-shim FOLDER COMMAND...`.
int main(int argc, char** argv) {
    using namespace pycudadbg;
    if (argc > 2 && core::Path(argv[0]).filename() == build_tools::shim_name)
        return core::run_under_watch(argv[1], {argv + 2, argv + argc});
    return core::run_shim(argv[0], {argv + 1, argv + argc});
}
