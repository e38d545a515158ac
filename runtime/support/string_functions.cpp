#include <cstddef>

// std::string_view calls these two. They are hidden, so the program still gets libc's.
asm(".hidden strlen\n.hidden memcmp");

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" std::size_t strlen(const char* text) {
    std::size_t length = 0;
    while (text[length] != '\0') ++length;
    return length;
}

extern "C" int memcmp(const void* left, const void* right, std::size_t size) {
    for (std::size_t i = 0; i < size; ++i) {
        const int difference = static_cast<const unsigned char*>(left)[i] - static_cast<const unsigned char*>(right)[i];
        if (difference != 0) return difference;
    }
    return 0;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
