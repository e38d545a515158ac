#include <cstddef>

// std::string_view calls these. They are hidden, so the program still gets libc's.
asm(".hidden strlen\n.hidden memcmp\n.hidden memchr");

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

// <cstring> has other declarations under its own name.
extern "C" const void* find_byte(const void* bytes, int wanted, std::size_t size) asm("memchr");
extern "C" const void* find_byte(const void* bytes, int wanted, std::size_t size) {
    for (const auto* byte = static_cast<const unsigned char*>(bytes); size-- > 0; ++byte) {
        if (*byte == static_cast<unsigned char>(wanted)) return byte;
    }
    return nullptr;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
