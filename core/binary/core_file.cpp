#include "core/binary/core_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/procfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "core/util/bytes.hpp"
#include "core/util/own_files.hpp"
#include "core/util/text.hpp"
#include "runtime/arch/processor.hpp"

namespace pycudadbg::core {
namespace {

Elf64_Ehdr header_of(const Descriptor& file) { return first_of<Elf64_Ehdr>(read_range(file, 0, sizeof(Elf64_Ehdr))); }

std::vector<Elf64_Phdr> segments_of(const Descriptor& file) {
    const Elf64_Ehdr header = header_of(file);
    std::uint64_t count = header.e_phnum;
    if (count == PN_XNUM) count = first_of<Elf64_Shdr>(read_range(file, header.e_shoff, sizeof(Elf64_Shdr))).sh_info;
    return items_of<Elf64_Phdr>(read_range(file, header.e_phoff, count * sizeof(Elf64_Phdr)));
}

std::uint64_t size_when_whole(const Descriptor& file) {
    const Elf64_Ehdr header = header_of(file);
    // With too many sections for the header to count, it has at least the one that does.
    const std::uint64_t sections = header.e_shoff == 0 ? 0 : std::max<std::uint64_t>(header.e_shnum, 1);
    std::uint64_t size = std::max({sizeof header, header.e_shoff + sections * header.e_shentsize,
                                   header.e_phoff + std::uint64_t{header.e_phnum} * header.e_phentsize});
    for (const Elf64_Phdr& segment : segments_of(file)) size = std::max(size, segment.p_offset + segment.p_filesz);
    return size;
}

FatalError not_a_core(const Path& path, std::string_view why, std::string remedy) {
    return FatalError(
        error("core.unreadable", fmt::format("cannot open {}: {}", path.string(), why), std::move(remedy)));
}

std::vector<Mapping> mappings_in(std::string_view note) {
    struct Range {
        std::uint64_t begin;
        std::uint64_t end;
        std::uint64_t page;
    };
    const auto [count, unit] = first_of<std::array<std::uint64_t, 2>>(note);
    note.remove_prefix(std::min(2 * word_size, note.size()));
    if (count > note.size() / sizeof(Range)) return {};
    const auto names = split(note.substr(count * sizeof(Range)), '\0');
    std::vector<Mapping> mappings;
    for (const Range& range : items_of<Range>(note.substr(0, std::min(count, names.size()) * sizeof(Range))))
        mappings.push_back({.range = {{range.begin}, {range.end}},
                            .file_offset = range.page * unit,
                            .name = std::string(names[mappings.size()])});
    return mappings;
}

}  // namespace

CoreKind kind_of_core(const Path& path, const FindingSink& report) {
    constexpr const char* what_to_give = "give a Linux core file, a GPU core file or a folder that `catch` wrote";
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (!file) throw not_a_core(path, std::strerror(errno), what_to_give);
    const std::string start = is_file(path) ? read_range(file, 0, SELFMAG) : "";
    if (start.starts_with("\x1f\x8b") || start == "\x28\xb5\x2f\xfd" || start == "\x04\x22\x4d\x18" ||
        start ==
            "\xfd"
            "7zX")
        throw not_a_core(path, "it is compressed",
                         "unpack it first; for one of systemd's, `coredumpctl dump -o FILE` does");
    const Elf64_Ehdr header = header_of(file);
    if (start != ELFMAG || header.e_type != ET_CORE) throw not_a_core(path, "it is not a core file", what_to_give);
    if (header.e_machine != EM_CUDA && header.e_machine != processor::elf_machine)
        throw not_a_core(path, "it is from another kind of processor", "open it on a machine of that kind");

    if (const std::uint64_t size = file_size(path), whole = size_when_whole(file); size < whole) {
        report(warning("core.truncated",
                       fmt::format("{} is cut off: it has {} of at least {} bytes", path.string(), size, whole),
                       "what it holds is shown; check `ulimit -c` and the room on the disk where it was written, or "
                       "copy it again"));
    }
    return header.e_machine == EM_CUDA ? CoreKind::gpu : CoreKind::host;
}

CoreFile::CoreFile(Path path, const FindingSink& report)
    : path_(std::move(path)), file_(open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
    std::vector<Mapping> mappings;
    for (const Elf64_Phdr& segment : segments_of(file_)) {
        if (segment.p_type == PT_LOAD && segment.p_filesz > 0) segments_.push_back(segment);
        if (segment.p_type == PT_NOTE)
            std::ranges::move(read_notes(read_range(file_, segment.p_offset, segment.p_filesz)),
                              std::back_inserter(mappings));
    }
    if (threads_ == 0)
        throw not_a_core(path_, "the part that lists its threads is missing", "copy it again, or take another");
    std::ranges::sort(segments_, {}, &Elf64_Phdr::p_vaddr);
    find_libraries(mappings, report);
}

std::vector<Mapping> CoreFile::read_notes(std::string_view notes) {
    const auto take = [&](std::uint64_t size) {
        const std::string_view taken = notes.substr(0, size);
        notes.remove_prefix(std::min((size + 3) / 4 * 4, notes.size()));
        return taken;
    };
    std::vector<Mapping> mappings;
    while (!notes.empty()) {
        const auto header = first_of<Elf64_Nhdr>(take(sizeof(Elf64_Nhdr)));
        const bool is_kernels = take(header.n_namesz).starts_with("CORE");
        const std::string_view content = take(header.n_descsz);
        if (!is_kernels) continue;
        if (header.n_type == NT_PRPSINFO) pid_ = ProcessId{first_of<elf_prpsinfo>(content).pr_pid};
        if (header.n_type == NT_PRSTATUS && threads_++ == 0) signal_ = first_of<elf_prstatus>(content).pr_cursig;
        if (header.n_type == NT_FILE) mappings = mappings_in(content);
        for (const auto& entry : items_of<Elf64_auxv_t>(header.n_type == NT_AUXV ? content : "")) {
            if (entry.a_type == AT_SYSINFO_EHDR) vdso_ = {entry.a_un.a_val};
        }
    }
    return mappings;
}

void CoreFile::find_libraries(const std::vector<Mapping>& mappings, const FindingSink& report) {
    std::vector<std::string> missing;
    std::vector<std::string> changed;
    std::vector<MappedFile> found;
    for (const Mapping& mapping : mappings) {
        const auto magic = load_bytes(*this, mapping.range.begin, SELFMAG);
        if (mapping.file_offset != 0 || magic.value_or(ELFMAG) != ELFMAG) continue;
        const std::string name = replace_all(mapping.name, " (deleted)", "");
        MappedFile library{ElfFile::open(name)};
        const auto segments = library.file ? library.file->load_segments() : std::vector<Elf64_Phdr>{};
        if (segments.empty()) {
            if (magic && !is_runtime_library(name) && std::ranges::count(missing, name) == 0) missing.push_back(name);
            continue;
        }
        // A small library maps its first page again for its data.
        if (!found.empty() && found.back().file->path() == name) continue;
        library.load_bias = mapping.range.begin.value - (segments.front().p_vaddr - segments.front().p_offset);
        if (is_what_was_mapped(library, mapping.range.begin)) {
            found.push_back(std::move(library));
        } else if (std::ranges::count(changed, name) == 0) {
            changed.push_back(name);
        }
    }
    libraries_ = std::move(found);

    const auto vdso = load<Elf64_Ehdr>(*this, vdso_);
    const std::uint64_t vdso_size = vdso ? vdso->e_shoff + std::uint64_t{vdso->e_shnum} * vdso->e_shentsize : 0;
    if (auto image = load_bytes(*this, vdso_, std::min<std::uint64_t>(vdso_size, 1U << 20U))) {
        if (auto file = ElfFile::from_image("[vdso]", std::move(*image))) libraries_.push_back({file, vdso_.value});
    }

    constexpr const char* put_back =
        "stacks end at its first frame there; put back the build that ran, at the same path";
    for (const std::string& name : changed)
        report(warning("core.binary-mismatch", fmt::format("{} is not the file that the program had loaded", name),
                       put_back));
    if (!missing.empty())
        report(warning("core.binary-missing",
                       fmt::format("the program had loaded what is not here: {}", first_few(missing)), put_back));
}

// The kernel saves each file's first page, which has its build id. Stripping changes the header, but not that.
bool CoreFile::is_what_was_mapped(const MappedFile& library, Address start) const {
    const ElfFile::Section id = library.file->section(".note.gnu.build-id");
    const std::string_view expected =
        id.bytes.empty() ? library.file->image().substr(0, processor::page_size) : id.bytes;
    const auto saved =
        load_bytes(*this, id.bytes.empty() ? start : Address{library.load_bias + id.address}, expected.size());
    return !saved || *saved == expected;
}

bool CoreFile::read(Address from, std::span<std::byte> out) const {
    while (!out.empty()) {
        const std::size_t count = read_some_from(from, out);
        if (count == 0) return false;
        out = out.subspan(count);
        from = from + count;
    }
    return true;
}

std::size_t CoreFile::read_some_from(Address from, std::span<std::byte> out) const {
    const auto after = std::ranges::upper_bound(segments_, from.value, {}, &Elf64_Phdr::p_vaddr);
    if (after != segments_.begin() && from.value - after[-1].p_vaddr < after[-1].p_filesz) {
        const std::uint64_t offset = from.value - after[-1].p_vaddr;
        return std::max<ssize_t>(0, pread(file_.get(), out.data(), std::min(out.size(), after[-1].p_filesz - offset),
                                          static_cast<off_t>(after[-1].p_offset + offset)));
    }
    // What could not have changed is not saved.
    for (const auto& [file, load_bias] : libraries_) {
        for (const Elf64_Phdr& segment : file->load_segments()) {
            const std::uint64_t offset = from.value - load_bias - segment.p_vaddr;
            if ((segment.p_flags & PF_W) != 0 || offset >= segment.p_filesz ||
                segment.p_offset + offset >= file->image().size())
                continue;
            return file->image().copy(reinterpret_cast<char*>(out.data()),
                                      std::min(out.size(), segment.p_filesz - offset), segment.p_offset + offset);
        }
    }
    return 0;
}

}  // namespace pycudadbg::core
