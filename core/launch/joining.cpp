#include "core/launch/joining.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "core/binary/symbol_table.hpp"
#include "core/process/memory.hpp"
#include "core/process/proc.hpp"
#include "core/util/own_files.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {

JoiningFolder::JoiningFolder(ProcessId pid) : pid_(pid), root_(root_of(pid)) {
    for (const Path& parent : {Path("/tmp"), Path("/dev/shm"), Path("/var/tmp")}) {
        std::string name = through_root(root_, parent / "pycudadbg-XXXXXX");
        if (mkdtemp(name.data()) == nullptr) continue;
        path_ = parent / Path(name).filename();
        chmod(name.c_str(), 0711);
        return;
    }
    problem_ = fmt::format("no folder can be made in its /tmp, /dev/shm or /var/tmp: {}", std::strerror(errno));
}

void JoiningFolder::listen(EventLoop& loop, std::function<void(RuntimeReport)> on_report) {
    const Path ours = through_root(root_, socket());
    listener_.emplace(loop, ours, std::move(on_report), pid_);
    chmod(ours.c_str(), 0666);
}

Path JoiningFolder::runtime_library() const {
    const Path own = resolved(own_file(protocol::runtime_library));
    const bool is_ours = root_.empty() && status_field(pid_, "Uid") == status_field(ProcessId{getpid()}, "Uid");
    return is_ours ? own : add_file(protocol::runtime_library, read_file(own).value_or(""));
}

Path JoiningFolder::add_file(std::string_view name, std::string_view content) const {
    const Path ours = through_root(root_, path_ / name);
    replace_file(ours, {content});
    chmod(ours.c_str(), 0644);
    return path_ / name;
}

void JoiningFolder::remove() const noexcept {
    if (!path_.empty()) remove_quietly(through_root(root_, path_));
}

std::optional<MappedRuntime> find_mapped_runtime(ProcessId pid) {
    for (const Mapping& mapping : read_mappings(pid)) {
        if (mapping.file_offset != 0 || !Path(mapping.name).filename().native().starts_with(protocol::runtime_library))
            continue;
        MappedRuntime runtime{ElfFile::open(own_file(protocol::runtime_library)), mapping.range.begin.value, {}};
        if (is_file(through_root(root_of(pid), mapping.name))) runtime.path = mapping.name;
        // Not its code, in which a debugger may have a breakpoint.
        const ElfFile::Section id = runtime.file ? runtime.file->section(".note.gnu.build-id") : ElfFile::Section{};
        if (id.bytes.empty() ||
            load_bytes(ProcessMemory(pid), {runtime.load_bias + id.address}, id.bytes.size()) != id.bytes)
            runtime.file.reset();
        return runtime;
    }
    return std::nullopt;
}

void wake_joined_agent(ProcessId pid) {
    const auto runtime = find_mapped_runtime(pid);
    const auto offset =
        runtime && runtime->file ? exported_address(*runtime->file, protocol::wakes_symbol) : std::nullopt;
    if (!offset) return;
    const Address wakes{runtime->load_bias + *offset};
    store(pid, wakes, word_at(ProcessMemory(pid), wakes) + 1);
}

}  // namespace pycudadbg::core
