// Preloaded, it takes the page of TAKEN_ADDRESS in a replay's first UNLUCKY_TRIES, as a library might by chance.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

namespace {

unsigned long number_in(const char* variable) {
    const char* text = std::getenv(variable);
    return text != nullptr ? std::strtoul(text, nullptr, 10) : 0;
}

[[gnu::constructor]] void take_address() {
    if (number_in("PYCUDADBG_REPLAY_TRIES") > number_in("UNLUCKY_TRIES")) return;
    const unsigned long page = number_in("TAKEN_ADDRESS") / getpagesize() * getpagesize();
    // NOLINTNEXTLINE(performance-no-int-to-ptr, bugprone-unused-return-value): if it fails, the page is taken already.
    mmap(reinterpret_cast<void*>(page), 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
}

}  // namespace
