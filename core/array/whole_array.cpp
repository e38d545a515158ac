#include "core/array/whole_array.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>

#include <cstring>

#include "core/array/tally.hpp"
#include "core/array/walk.hpp"
#include "core/util/at_exit.hpp"
#include "core/util/refusals.hpp"
#include "core/util/text.hpp"
#include "core/util/users_files.hpp"

namespace pycudadbg::core {
namespace {

using ElementKind = ElementType::Kind;

constexpr std::string_view numpy_magic = "\x93NUMPY";

char numpy_letter(ElementKind kind) {
    switch (kind) {
        case ElementKind::boolean: return 'b';
        case ElementKind::signed_integer: return 'i';
        case ElementKind::unsigned_integer: return 'u';
        case ElementKind::complex: return 'c';
        default: return 'f';
    }
}

// Version 1.0 of the format.
std::string numpy_header(const ElementType& element, const std::vector<std::int64_t>& shape) {
    constexpr std::size_t prefix_size = 10;
    constexpr std::size_t alignment = 64;
    std::string fields =
        fmt::format("{{'descr': '<{}{}', 'fortran_order': False, 'shape': ({}{})}}", numpy_letter(element.kind),
                    element.size, join(shape, ", "), shape.empty() ? "" : ",");
    fields.append(alignment - 1 - (prefix_size + fields.size()) % alignment, ' ') += '\n';
    return std::string(numpy_magic) + '\1' + '\0' + static_cast<char>(fields.size() & 0xffU) +
           static_cast<char>(fields.size() >> 8U) + fields;
}

// Elements come in the order of memory, so the file is mapped; and its room is taken first, or a full disk would be a
// SIGBUS. False with errno set if it cannot be written.
bool write_numpy_file(const Descriptor& file, const Array& array, const Memory& memory, const ElementType& written) {
    const std::string header = numpy_header(written, array.shape);
    const std::size_t size = header.size() + static_cast<std::size_t>(array.count()) * written.size;
    errno = posix_fallocate(file.get(), 0, static_cast<off_t>(size));
    void* mapping = errno != 0 ? MAP_FAILED : mmap(nullptr, size, PROT_WRITE, MAP_SHARED, file.get(), 0);
    if (mapping == MAP_FAILED) return false;
    const AtExit unmap([&] { munmap(mapping, size); });

    const ElementType part = array.element.part();
    char* elements = static_cast<char*>(mapping) + header.copy(static_cast<char*>(mapping), header.size());
    for_each_element(array, memory, [&](std::int64_t index, const char* bytes) {
        char* place = elements + static_cast<std::size_t>(index) * written.size;
        if (written.size == array.element.size) return static_cast<void>(std::memcpy(place, bytes, written.size));
        for (std::size_t i = 0; i < written.part_count(); ++i) {
            const auto wide = static_cast<float>(element_value(part, bytes + i * part.size));
            std::memcpy(place + i * sizeof wide, &wide, sizeof wide);
        }
    });
    return true;
}

}  // namespace

std::string summarize(const Array& array, const Memory& memory) {
    if (array.element.kind == ElementKind::complex)
        throw bad_expression("complex numbers have no minimum or maximum", "`save` writes them");
    const Tally tally = tally_elements(array, memory);
    const std::int64_t finite = array.count() - tally.nans - tally.infinities;
    const std::string range =
        finite == 0
            ? ""
            : fmt::format(" min={} max={} mean={:.7g}", number_text(array.element, tally.least),
                          number_text(array.element, tally.greatest), static_cast<double>(tally.sum.value() / finite));
    return fmt::format("count={}{} nan={} inf={}", array.count(), range, tally.nans, tally.infinities);
}

ElementType save_for_numpy(const Array& array, const Memory& memory, const Path& file) {
    const bool is_widened = array.element.is_small_float() && array.element.name != "float16";
    ElementType written =
        is_widened ? element_type_named(array.element.part_count() == 1 ? "float32" : "complex64") : array.element;
    try {
        require_replaceable(file, numpy_magic, "a NumPy array");
        replace_users_file(file,
                           [&](const Descriptor& draft) { return write_numpy_file(draft, array, memory, written); });
    } catch (const Error& failure) {
        throw RequestError(failure.finding());
    }
    return written;
}

}  // namespace pycudadbg::core
