#include "core/binary/device_image.hpp"

#include <elf.h>

#include <algorithm>

#include "core/binary/fat_binary.hpp"
#include "core/util/bytes.hpp"
#include "runtime/arch/processor.hpp"

namespace pycudadbg::core {
namespace {

// The CUDA runtime gives the driver one of these.
struct FatBinaryWrapper {
    static constexpr std::uint32_t its_magic = 0x466243b1;

    std::uint32_t magic;
    std::uint32_t version;
    Address container;
};

std::string read_text(const Memory& memory, Address start) {
    std::string text;
    while (text.size() < largest_device_image) {
        const Address next = start + text.size();
        const auto page = load_bytes(memory, next, processor::page_size - next.value % processor::page_size);
        if (!page) break;
        text += page->substr(0, page->find('\0'));
        if (page->find('\0') != std::string::npos) break;
    }
    return text;
}

}  // namespace

Address start_of_device_image(const Memory& memory, Address given) {
    const auto wrapper = load<FatBinaryWrapper>(memory, given);
    return wrapper && wrapper->magic == FatBinaryWrapper::its_magic ? wrapper->container : given;
}

// The driver is not told an image's size, so each kind has its own way of saying it.
std::string copy_device_image(const Memory& memory, Address start) {
    const auto header = load<Elf64_Ehdr>(memory, start).value_or(Elf64_Ehdr{});
    std::uint64_t size = container_size(bytes_of(header));
    if (bytes_of(header).starts_with(ELFMAG)) {
        size = std::max(header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr),
                        header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr));
    }
    if (size == 0) return read_text(memory, start);
    return size <= largest_device_image ? load_bytes(memory, start, size).value_or("") : "";
}

}  // namespace pycudadbg::core
