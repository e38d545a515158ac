#include "runtime/freestanding.hpp"

#include <cerrno>

#include "runtime/processor.hpp"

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

namespace pycudadbg::runtime {

long call(long number, long first, long second, long third, long fourth, long fifth) {
    long result = -EINTR;
    while (result == -EINTR) result = processor::system_call(number, first, second, third, fourth, fifth);
    return result;
}

std::string_view variable(const char* const* environment, std::string_view name) {
    for (; environment != nullptr && *environment != nullptr; ++environment) {
        const char* assignment = *environment;
        if (std::string_view(assignment).starts_with(name) && assignment[name.size()] == '=') {
            return &assignment[name.size() + 1];
        }
    }
    return {};
}

const char* PathBuffer::assign(std::initializer_list<std::string_view> parts) {
    std::size_t length = 0;
    for (const auto part : parts) {
        if (part.size() >= letters_.size() - length) {
            length = 0;
            break;
        }
        for (const char letter : part) letters_[length++] = letter;
    }
    letters_[length] = '\0';
    return c_str();
}

}  // namespace pycudadbg::runtime
