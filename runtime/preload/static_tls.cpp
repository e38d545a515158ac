#include "runtime/preload/static_tls.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <span>

#include "runtime/preload/initial_stack.hpp"
#include "runtime/shared/protocol.hpp"
#include "runtime/support/freestanding.hpp"

namespace pycudadbg::runtime {
namespace {

constexpr std::string_view room_tunable = "glibc.rtld.optional_static_tls=";
constexpr std::string_view tunables_entry = "GLIBC_TUNABLES=";
constexpr std::string_view room_entry = "PYCUDADBG_TLS_ROOM=";

// glibc's figures, in bytes.
constexpr std::size_t room_for_an_auditor = 288;  // Ours leave it unused, having no libc.
constexpr std::size_t default_optional_room = 512;
constexpr std::size_t room_before_the_tunable = 1600;
constexpr std::size_t static_alignment = 64;

constexpr const char* own_program = "/proc/self/exe";

char** first_environment = nullptr;  // Null once the program's libraries are loaded.
std::size_t all_storage = 0;
std::size_t initial_exec_storage = 0;

[[gnu::constructor]] void remember_environment(int /*argc*/, char** /*argv*/, char** environment) {
    first_environment = environment;
}

// Decimal, or hexadecimal after 0x.
std::size_t number_at(const char* text) {
    const bool is_hexadecimal = text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
    const std::size_t base = is_hexadecimal ? 16 : 10;
    std::size_t number = 0;
    for (text += is_hexadecimal ? 2 : 0; *text != '\0' && *text != ':'; ++text)
        number = number * base + (*text <= '9' ? *text - '0' : (*text | ' ') - 'a' + 10);
    return number;
}

class Decimal {
public:
    explicit Decimal(std::size_t number) {
        for (; number != 0; number /= 10) digits_[--start_] = static_cast<char>('0' + number % 10);
    }
    [[nodiscard]] std::string_view text() const { return {&digits_[start_], digits_.size() - start_}; }

private:
    std::array<char, 20> digits_{};
    std::size_t start_ = digits_.size();
};

// A restart adds two entries at the end: the room, and a second GLIBC_TUNABLES, which leaves the user's as it is.
std::span<char*> users_entries() {
    std::size_t count = 0;
    while (first_environment[count] != nullptr) ++count;
    const bool was_restarted = count >= 2 && std::string_view(first_environment[count - 2]).starts_with(room_entry);
    return {first_environment, was_restarted ? count - 2 : count};
}

std::size_t room_given() {
    const char* entry = first_environment[users_entries().size()];
    return entry == nullptr ? 0 : number_at(entry + room_entry.size());
}

std::size_t users_optional_room() {
    std::size_t room = default_optional_room;
    for (const char* entry : users_entries()) {
        if (!std::string_view(entry).starts_with(tunables_entry)) continue;
        for (; *entry != '\0'; ++entry) {
            if (std::string_view(entry).starts_with(room_tunable)) room = number_at(entry + room_tunable.size());
        }
    }
    return room;
}

// Its size is 0 if there is none.
Elf64_Phdr tls_segment_of(const char* path) {
    const long file = call(SYS_openat, AT_FDCWD, word(path), O_RDONLY | O_CLOEXEC);
    if (file < 0) return {};
    Elf64_Ehdr header{};
    std::array<Elf64_Phdr, 64> segments;  // NOLINT(*-member-init): filled by the read
    call(SYS_pread64, file, word(&header), sizeof header, 0);
    const long size =
        call(SYS_pread64, file, word(segments.data()), sizeof segments, static_cast<long>(header.e_phoff));
    call(SYS_close, file);
    for (long index = 0; index < std::min<long>(header.e_phnum, size / long{sizeof(Elf64_Phdr)}); ++index) {
        if (segments[index].p_type == PT_TLS) return segments[index];
    }
    return {};
}

bool uses_initial_exec(const link_map& library) {
    for (const Elf64_Dyn* entry = library.l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag == DT_FLAGS) return (entry->d_un.d_val & DF_STATIC_TLS) != 0;
    }
    return false;
}

// Zeroed, and never given back. Null if there is no memory.
template <class T>
T* allocate(std::size_t count) {
    const long start = call(SYS_brk);
    const long end = start + static_cast<long>(count * sizeof(T));
    return call(SYS_brk, end) == end ? reinterpret_cast<T*>(start) : nullptr;  // NOLINT(performance-no-int-to-ptr)
}

std::span<char> read_whole(const char* path, std::size_t most) {
    char* start = allocate<char>(most);
    if (start == nullptr) return {};
    const long file = call(SYS_openat, AT_FDCWD, word(path), O_RDONLY | O_CLOEXEC);
    std::size_t size = 0;
    for (long count = 0; (count = call(SYS_read, file, word(start + size), static_cast<long>(most - size))) > 0;)
        size += count;
    call(SYS_close, file);
    return {start, size};
}

// It came with glibc 2.32, and distributions have added it to older ones, so its name is looked for in the loader.
bool loader_has_tunable() {
    const std::uint64_t base = auxiliary_value(first_environment, AT_BASE);
    if (base == 0) return true;  // The loader was run as the program, and a tunable that it lacks does no harm.
    // NOLINTBEGIN(performance-no-int-to-ptr)
    const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(base);
    const std::span segments(reinterpret_cast<const Elf64_Phdr*>(base + header.e_phoff), header.e_phnum);
    return std::ranges::any_of(segments, [&](const Elf64_Phdr& segment) {
        const std::span bytes(reinterpret_cast<const char*>(base + segment.p_vaddr), segment.p_filesz);
        const std::span name(room_tunable.data(), room_tunable.size() - 1);
        return segment.p_type == PT_LOAD && !std::ranges::search(bytes, name).empty();
    });
    // NOLINTEND(performance-no-int-to-ptr)
}

bool is_own_program(const char* path) {
    struct stat own {};
    struct stat other {};
    return call(SYS_newfstatat, AT_FDCWD, word(own_program), word(&own)) == 0 &&
           call(SYS_newfstatat, AT_FDCWD, word(path), word(&other)) == 0 && own.st_dev == other.st_dev &&
           own.st_ino == other.st_ino;
}

// Repeats the execve that started this process. It returns only if that fails.
void restart(std::initializer_list<const char*> more_entries) {
    constexpr std::size_t most_words = 1U << 20U;  // Linux takes 6 MiB of arguments and pointers.
    // The loader drops words from argv when it is run as the program.
    const auto command_line = read_whole("/proc/self/cmdline", most_words * sizeof(char*));
    const char** arguments = allocate<const char*>(most_words);
    if (command_line.empty() || arguments == nullptr) return;
    const char** end = arguments;
    for (std::size_t at = 0; at < command_line.size(); at += std::string_view(&command_line[at]).size() + 1)
        *end++ = &command_line[at];
    const char** environment = ++end;
    for (const char* entry : users_entries()) *end++ = entry;
    for (const char* entry : more_entries) *end++ = entry;

    const char* program = executed_path(first_environment);
    if (!is_own_program(program)) {
        // Before a script's name, the kernel has put its interpreter and at most one option.
        const bool may_be_script = auxiliary_value(first_environment, AT_BASE) != 0;
        const auto is_script = [&](int index) {
            return may_be_script && arguments + index + 1 < environment &&
                   std::string_view(arguments[index]) == program;
        };
        const int script = is_script(1) ? 1 : is_script(2) ? 2 : 0;
        arguments += script;
        if (script == 0) program = own_program;
    }
    call(SYS_execve, word(program), word(arguments), word(environment));
}

void restart_with_room(std::size_t room) {
    static PathBuffer note;
    static PathBuffer tunables;
    restart({note.assign({room_entry, Decimal(room).text()}),
             tunables.assign({tunables_entry, room_tunable, Decimal(users_optional_room() + room).text()})});
}

// The start-up hook puts the variable back for the process's children.
void restart_without_auditors() {
    static PathBuffer set_aside;
    for (char*& entry : users_entries()) {
        if (!std::string_view(entry).starts_with("LD_AUDIT=")) continue;
        // NOLINTNEXTLINE(*-const-cast): execve only reads it
        entry = const_cast<char*>(set_aside.assign({protocol::set_aside_prefix, entry}));
    }
    restart({});
}

}  // namespace

void make_room_for_tls(const link_map& library, Lmid_t space) {
    if (first_environment == nullptr || space != LM_ID_BASE) return;
    const Elf64_Phdr storage = tls_segment_of(library.l_name);
    if (storage.p_memsz == 0) return;
    // Each counts, as any other library may reach into its storage by the initial-exec model.
    all_storage += storage.p_memsz + storage.p_align;
    if (uses_initial_exec(library)) {
        initial_exec_storage += storage.p_memsz + storage.p_align;
        if (storage.p_align > static_alignment) restart_without_auditors();  // No tunable raises that.
    }
    if (all_storage <= room_for_an_auditor + room_given()) return;
    if (loader_has_tunable()) {
        restart_with_room(all_storage);
    } else if (initial_exec_storage > room_before_the_tunable) {
        restart_without_auditors();
    }
}

void finish_making_room() {
    if (first_environment == nullptr) return;
    char** added = first_environment + users_entries().size();
    first_environment = nullptr;
    if (*added == nullptr) return;
    // Go and others look for the auxiliary vector right after the environment, so the gap becomes an entry of that.
    added[0] = nullptr;
    added[1] = reinterpret_cast<char*>(AT_IGNORE);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace pycudadbg::runtime
