#include "core/ptrace/file_calls.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>
#include <climits>

#include "core/process/memory.hpp"
#include "runtime/arch/processor.hpp"

namespace pycudadbg::core {
namespace {

using Use = FileUse::Kind;

// These are newer than the oldest headers that we build with.
constexpr unsigned sys_io_uring_setup = 425;
constexpr unsigned sys_openat2 = 437;
constexpr unsigned sys_faccessat2 = 439;
constexpr unsigned sys_fchmodat2 = 452;

constexpr int no_argument = -1;

// What says whether a link at the end of the path is followed.
enum class Link { followed, itself, by_at_flags, if_at_flags_ask, by_open_flags };

struct FileArgument {
    unsigned call;
    Use use;
    int folder;  // The argument that holds the descriptor which the path starts from.
    int path;
    Link link = Link::followed;
    int flags = no_argument;
};

constexpr auto file_arguments = std::to_array<FileArgument>({
    {SYS_openat, Use::read, 0, 1, Link::by_open_flags, 2},
    {SYS_open, Use::read, no_argument, 0, Link::by_open_flags, 1},
    {sys_openat2, Use::read, 0, 1, Link::by_open_flags, 2},
    {SYS_newfstatat, Use::look, 0, 1},
    {SYS_statx, Use::look, 0, 1},
    {SYS_stat, Use::look, no_argument, 0},
    {SYS_lstat, Use::look, no_argument, 0},
    {SYS_access, Use::look, no_argument, 0},
    {SYS_faccessat, Use::look, 0, 1},
    {sys_faccessat2, Use::look, 0, 1},
    {SYS_chdir, Use::look, no_argument, 0},
    {SYS_execve, Use::execute, no_argument, 0},
    {SYS_execveat, Use::execute, 0, 1},
    {SYS_creat, Use::replace, no_argument, 0},
    {SYS_truncate, Use::change, no_argument, 0},
    {SYS_chmod, Use::change, no_argument, 0},
    {SYS_fchmod, Use::change, 0, no_argument},
    {SYS_fchmodat, Use::change, 0, 1},
    {sys_fchmodat2, Use::change, 0, 1, Link::by_at_flags, 3},
    {SYS_chown, Use::change, no_argument, 0},
    {SYS_lchown, Use::change, no_argument, 0, Link::itself},
    {SYS_fchown, Use::change, 0, no_argument},
    {SYS_fchownat, Use::change, 0, 1, Link::by_at_flags, 4},
    {SYS_utime, Use::change, no_argument, 0},
    {SYS_utimes, Use::change, no_argument, 0},
    {SYS_futimesat, Use::change, 0, 1},
    {SYS_utimensat, Use::change, 0, 1, Link::by_at_flags, 3},
    {SYS_setxattr, Use::change, no_argument, 0},
    {SYS_lsetxattr, Use::change, no_argument, 0, Link::itself},
    {SYS_fsetxattr, Use::change, 0, no_argument},
    {SYS_removexattr, Use::change, no_argument, 0},
    {SYS_lremovexattr, Use::change, no_argument, 0, Link::itself},
    {SYS_fremovexattr, Use::change, 0, no_argument},
    {SYS_mkdir, Use::create, no_argument, 0, Link::itself},
    {SYS_mkdirat, Use::create, 0, 1, Link::itself},
    {SYS_mknod, Use::create, no_argument, 0, Link::itself},
    {SYS_mknodat, Use::create, 0, 1, Link::itself},
    {SYS_symlink, Use::create, no_argument, 1, Link::itself},
    {SYS_symlinkat, Use::create, 1, 2, Link::itself},
    {SYS_unlink, Use::remove, no_argument, 0, Link::itself},
    {SYS_unlinkat, Use::remove, 0, 1, Link::itself},
    {SYS_rmdir, Use::remove, no_argument, 0, Link::itself},
    // Under its new name a file can be both read and written.
    {SYS_link, Use::change, no_argument, 0, Link::itself},
    {SYS_link, Use::create, no_argument, 1, Link::itself},
    {SYS_linkat, Use::change, 0, 1, Link::if_at_flags_ask, 4},
    {SYS_linkat, Use::create, 2, 3, Link::itself},
    {SYS_rename, Use::change, no_argument, 0, Link::itself},
    {SYS_rename, Use::replace, no_argument, 1, Link::itself},
    {SYS_renameat, Use::change, 0, 1, Link::itself},
    {SYS_renameat, Use::replace, 2, 3, Link::itself},
    {SYS_renameat2, Use::change, 0, 1, Link::itself},
    {SYS_renameat2, Use::replace, 2, 3, Link::itself},
});

Use use_by_open_flags(std::uint64_t flags) {
    if ((flags & O_PATH) != 0 || (flags & O_TMPFILE) == O_TMPFILE) return Use::look;
    if ((flags & O_CREAT) != 0 && (flags & O_EXCL) != 0) return Use::create;
    if ((flags & O_TRUNC) != 0) return Use::replace;
    return (flags & (O_ACCMODE | O_CREAT)) != 0 ? Use::change : Use::read;
}

std::string path_at(const Memory& memory, Address address) {
    std::string path;
    while (address && path.size() < PATH_MAX) {
        const auto piece = load_bytes(memory, address, processor::page_size - address.value % processor::page_size);
        if (!piece) return {};
        const auto end = piece->find('\0');
        path += piece->substr(0, end);
        if (end != std::string::npos) break;
        address = address + piece->size();
    }
    return path;
}

// Empty if it is no file's, as for a pipe.
Path absolute_for(OsThreadId thread, int folder, const std::string& path) {
    if (path.starts_with('/') && !path.starts_with("/proc/") && !path.starts_with("/dev/")) return path;
    const std::string own = fmt::format("/proc/{}/", number(thread));
    for (const std::string_view itself : {"/proc/self/", "/proc/thread-self/"}) {
        if (path.starts_with(itself)) return own + path.substr(itself.size());
    }
    if (path.starts_with("/dev/fd/")) return own + "fd/" + Path(path).filename().native();
    if (path.starts_with('/')) return path;
    const Path start = link_target(folder == AT_FDCWD ? own + "cwd" : fmt::format("{}fd/{}", own, folder));
    if (!start.is_absolute()) return {};
    return path.empty() ? start : start / path;
}

}  // namespace

bool stop_at_file_calls() {
    std::vector<sock_filter> program = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, processor::audit_architecture, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
    };
    const auto on_call = [&](unsigned call, unsigned action) {
        program.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1));
        program.push_back(BPF_STMT(BPF_RET | BPF_K, action));
    };
    // glibc's fstat, which follows nearly every open, is a newfstatat that names no file.
    program.insert(program.end(), {
                                      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_newfstatat, 0, 4),
                                      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[3])),
                                      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AT_EMPTY_PATH, 0, 1),
                                      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
                                      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE),
                                  });
    for (const FileArgument& argument : file_arguments) on_call(argument.call, SECCOMP_RET_TRACE);
    // A ring opens files with no system call. Programs do without one, as containers forbid it too.
    on_call(sys_io_uring_setup, SECCOMP_RET_ERRNO | ENOSYS);
    program.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));

    const sock_fprog filter{static_cast<unsigned short>(program.size()), program.data()};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

std::vector<FileUse> files_used_by(OsThreadId thread, user_regs_struct registers) {
    const auto value = [&](int index) {
        return index == no_argument ? 0 : processor::system_call_argument(registers, index);
    };
    const ProcessMemory memory(ProcessId{number(thread)});
    std::vector<FileUse> uses;
    for (const FileArgument& argument : file_arguments) {
        if (argument.call != processor::system_call_number(registers)) continue;
        const std::uint64_t flags =
            argument.call == sys_openat2 ? word_at(memory, {value(argument.flags)}) : value(argument.flags);
        FileUse use{argument.use, {}, true, argument.path};
        switch (argument.link) {
            case Link::followed: break;
            case Link::itself: use.follows_link = false; break;
            case Link::by_at_flags: use.follows_link = (flags & AT_SYMLINK_NOFOLLOW) == 0; break;
            case Link::if_at_flags_ask: use.follows_link = (flags & AT_SYMLINK_FOLLOW) != 0; break;
            case Link::by_open_flags: use.kind = use_by_open_flags(flags); break;
        }
        const std::string path = path_at(memory, {value(argument.path)});
        if (path.empty() && !use.writes()) continue;  // An fstat, of what has been opened.
        const int folder = argument.folder == no_argument ? AT_FDCWD : static_cast<int>(value(argument.folder));
        if (path.empty() && folder == AT_FDCWD) continue;
        use.path = absolute_for(thread, folder, path);
        if (!use.path.empty()) uses.push_back(std::move(use));
    }
    return uses;
}

}  // namespace pycudadbg::core
