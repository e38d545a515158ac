// A library with no Python in it, for ctypes or as another library's dependency.

namespace {

int loads = 0;

[[gnu::constructor]] void on_load() {
    ++loads;  // @constructor
}

}  // namespace

extern "C" int triple(int value) {
    const int tripled = value * 3 * loads;  // @triple_entry
    return tripled;                         // @triple
}
