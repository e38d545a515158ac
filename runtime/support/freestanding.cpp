#include "runtime/support/freestanding.hpp"

#include <cerrno>

#include "runtime/arch/processor.hpp"

namespace pycudadbg::runtime {

long call(long number, long first, long second, long third, long fourth, long fifth, long sixth) {
    long result = -EINTR;
    while (result == -EINTR) result = processor::system_call(number, first, second, third, fourth, fifth, sixth);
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
