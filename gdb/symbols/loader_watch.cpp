#include "gdb/symbols/loader_watch.hpp"

namespace pycudadbg::gdb {

LoaderWatch::LoaderWatch(MiClient& debugger, core::Libraries& libraries, Symbols& symbols)
    : libraries_(libraries), symbols_(symbols) {
    // The loader calls it once a library is mapped, before its constructors run, and again after one is unmapped.
    const auto hook = libraries.find_export("_dl_debug_state");
    if (!hook) return;
    symbols.load_unwind_table(libraries.at(*hook));
    breakpoint_ = debugger.insert_breakpoint(*hook);
}

bool LoaderWatch::sync() {
    for (const auto& library : libraries_.forget_unmapped()) symbols_.library_closed(library);
    auto answer = protocol::Answer::proceed;
    for (const auto& library : libraries_.discover()) answer = std::max(answer, symbols_.library_opened(library));
    return answer == protocol::Answer::stop_twice;
}

}  // namespace pycudadbg::gdb
