// Part of each preloaded library. AddressSanitizer ends a program in which another library comes before its own, lest
// that define malloc. Ours do not.

// Null unless the program starts with the sanitizer. One that loads it later is refused without us too.
extern "C" [[gnu::weak]] void __asan_init();

extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {
    return &__asan_init != nullptr ? "verify_asan_link_order=0" : "";
}
