#include "core/cuda/gpu_core_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <zlib.h>

#include <memory>

#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

constexpr const char* flags_variable = "CUDA_COREDUMP_GENERATION_FLAGS";
constexpr std::string_view core_prefix = "gpu-";

// With constant banks, driver 580 never finishes the core of a failed assert.
constexpr const char* light_core_flags =
    "skip_nonrelocated_elf_images,skip_global_memory,skip_shared_memory,skip_constbank_memory";

// As much of it as can be read.
void gunzip(const Path& from, const Path& to) {
    const std::unique_ptr<gzFile_s, int (*)(gzFile)> packed(gzopen(from.c_str(), "rbe"), gzclose);
    const Descriptor plain(open(to.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    std::string buffer(1U << 20U, '\0');
    while (packed) {
        const int size = gzread(packed.get(), buffer.data(), buffer.size());
        if (size <= 0 || !write_all(plain.get(), {buffer.data(), static_cast<std::size_t>(size)})) return;
    }
}

}  // namespace

GpuCoreFiles::GpuCoreFiles(Path folder, Environment& environment)
    : folder_(std::move(folder)), were_users_choice_(environment.get(call_log::gpu_core_variable) == "1") {
    std::string flags = environment.get(flags_variable);
    if (flags.empty()) flags = light_core_flags;
    if (!were_users_choice_ && !contains(flags, "skip_abort")) flags += ",skip_abort";
    may_be_compressed_ = contains(flags, "gzip_compress");
    environment.set(flags_variable, flags);
    environment.set(call_log::gpu_core_variable, "1");
    environment.set("CUDA_COREDUMP_FILE", folder_ / fmt::format("{}%p.core", core_prefix));
}

bool GpuCoreFiles::configure(ProcessId pid, call_log::CallLog& record) const {
    if (were_users_choice_) return true;
    call_log::Settings& settings = record.settings;
    settings.disarms_gpu_cores = record.cuda_version != 0 && record.cuda_version < least_cuda_version;
    if (settings.disarms_gpu_cores) return false;
    const auto name = [&](std::string_view suffix, call_log::Text& text) {
        path_of(pid, suffix).native().copy(text.data(), text.size() - 1);
    };
    name("", settings.gpu_core_names[0]);
    if (may_be_compressed_) name(".gz", settings.gpu_core_names[1]);
    return true;
}

std::optional<std::uintmax_t> GpuCoreFiles::size_of(ProcessId pid) const {
    for (const char* suffix : {".gz", ""}) {
        std::error_code is_missing;
        if (const std::uintmax_t size = file_size(path_of(pid, suffix), is_missing); !is_missing) return size;
    }
    return std::nullopt;
}

Path GpuCoreFiles::unpacked(ProcessId pid) const {
    if (!may_be_compressed_) return path_of(pid);
    Path plain = path_of(pid, ".unpacked");
    // zlib copies a file that is not compressed, as one is whose driver does not know the flag.
    if (size_of(pid)) gunzip(path_of(pid, is_file(path_of(pid, ".gz")) ? ".gz" : ""), plain);
    return plain;
}

std::vector<ProcessId> GpuCoreFiles::writers() const {
    std::vector<ProcessId> pids;
    for (const Path& file : list_folder(folder_)) {
        const std::string name = file.filename();
        if (!name.starts_with(core_prefix)) continue;
        if (const auto pid = parse_number<int>(name.substr(core_prefix.size(), name.find('.') - core_prefix.size())))
            pids.push_back(ProcessId{*pid});
    }
    return pids;
}

Path GpuCoreFiles::path_of(ProcessId pid, std::string_view suffix) const {
    return folder_ / fmt::format("{}{}.core{}", core_prefix, number(pid), suffix);
}

}  // namespace pycudadbg::core
