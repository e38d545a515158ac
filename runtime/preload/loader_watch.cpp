// An LD_AUDIT library (see rtld-audit(7)). It reports each library after it is mapped and before its
// constructors run, however it is loaded. The loader's lock serialises these calls.
#include <link.h>

#include "runtime/preload/audit.hpp"
#include "runtime/preload/reserved_place.hpp"
#include "runtime/preload/static_tls.hpp"
#include "runtime/support/channel.hpp"

namespace {

using namespace pycudadbg::runtime;
using pycudadbg::protocol::LibraryClosed;
using pycudadbg::protocol::LibraryOpened;

// The launcher reads the libraries that a program starts with from /proc.
enum class Phase { starting, reporting, silent };
Phase phase = Phase::starting;
bool has_launcher = false;

[[gnu::constructor]] void start(int /*argc*/, char** /*argv*/, char** environment) {
    has_launcher = find_launcher(environment);
    if (!has_launcher) phase = Phase::silent;
}

template <class Message>
void report_library(const link_map& library) {
    if (phase == Phase::reporting && !report(Message{library.l_addr}, library.l_name)) {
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
    if (!ends_start_up(cookie, activity)) return;
    finish_making_room();
    if (phase == Phase::starting) phase = Phase::reporting;
}

[[gnu::visibility("default")]] unsigned la_objopen(link_map* library, Lmid_t space, uintptr_t* /*cookie*/) {
    make_room_for_tls(*library, space);
    remove_plugs();
    report_library<LibraryOpened>(*library);
    // A program that opens Python only now is about to start afresh, as far as the launcher is concerned.
    const bool is_python = std::string_view(library->l_name).find("libpython3.") != std::string_view::npos;
    if (is_python && has_launcher && phase == Phase::silent) phase = Phase::starting;
    if (phase == Phase::reporting) reserve_place();
    return 0;  // No symbol bindings are audited, so calls cost nothing.
}

[[gnu::visibility("default")]] unsigned la_objclose(uintptr_t* cookie) {
    const link_map& library = library_of(cookie);
    // At exit the main program is closed first, and nothing is unmapped.
    if (is_program(library)) phase = Phase::silent;
    report_library<LibraryClosed>(library);
    return 0;
}
}
// NOLINTEND(readability-non-const-parameter, readability-inconsistent-declaration-parameter-name)
