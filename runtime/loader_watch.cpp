// An LD_AUDIT library (see rtld-audit(7)). It reports each library after it is mapped and before its
// constructors run, however it is loaded. The loader's lock serialises these calls.
#include <link.h>

#include "runtime/channel.hpp"

namespace {

using pycudadbg::protocol::Topic;

// The launcher reads the libraries that a program starts with from /proc.
enum class Phase { starting, reporting, silent };
Phase phase = Phase::starting;

[[gnu::constructor]] void start(int /*argc*/, char** /*argv*/, char** environment) {
    if (!pycudadbg::runtime::find_launcher(environment)) phase = Phase::silent;
}

// The loader sets each cookie to the library's link map.
const link_map& library_of(const uintptr_t* cookie) {
    return *reinterpret_cast<const link_map*>(*cookie);  // NOLINT(performance-no-int-to-ptr)
}

bool is_program(const link_map& library) { return library.l_name[0] == '\0'; }

void report_library(Topic topic, const link_map& library) {
    if (phase == Phase::reporting && !pycudadbg::runtime::report(topic, library.l_addr, library.l_name)) {
        phase = Phase::silent;
    }
}

}  // namespace

// NOLINTBEGIN(readability-non-const-parameter, readability-inconsistent-declaration-parameter-name)
extern "C" {

[[gnu::visibility("default")]] unsigned la_version(unsigned /*offered*/) {
    return 1;  // The oldest version has all that is used here, and every glibc accepts it.
}

[[gnu::visibility("default")]] void la_activity(uintptr_t* cookie, unsigned activity) {
    // Later audit libraries are loaded, each in a namespace of its own, before the program's libraries are.
    if (activity == LA_ACT_CONSISTENT && phase == Phase::starting && is_program(library_of(cookie)))
        phase = Phase::reporting;
}

[[gnu::visibility("default")]] unsigned la_objopen(link_map* library, Lmid_t /*space*/, uintptr_t* /*cookie*/) {
    report_library(Topic::library_opened, *library);
    return 0;  // No symbol bindings are audited, so calls cost nothing.
}

[[gnu::visibility("default")]] unsigned la_objclose(uintptr_t* cookie) {
    const link_map& library = library_of(cookie);
    // At exit the main program is closed first, and nothing is unmapped.
    if (is_program(library)) phase = Phase::silent;
    report_library(Topic::library_closed, library);
    return 0;
}
}
// NOLINTEND(readability-non-const-parameter, readability-inconsistent-declaration-parameter-name)
