#include "core/crash/evidence_folder.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "core/build/fingerprint.hpp"
#include "core/stack/stack_json.hpp"
#include "core/util/at_exit.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

constexpr int evidence_format = 1;
constexpr int allocations_format = 1;
constexpr const char* sources_name = "sources";
constexpr const char* threads_name = "threads.json";
constexpr const char* allocations_name = "allocations.json";

Path make_subfolder(const Path& folder, const Incident& incident) {
    std::filesystem::create_directories(folder);
    const std::string stem =
        fmt::format("{}{}-{}", incident.process.rank ? fmt::format("rank{}-", *incident.process.rank) : "",
                    replace_all(incident.host, "/", "-"), number(incident.process.pid));
    for (int attempt = 1;; ++attempt) {
        Path subfolder = folder / (attempt == 1 ? stem : fmt::format("{}-{}", stem, attempt));
        if (std::filesystem::create_directory(subfolder)) return subfolder;
    }
}

void move_file(const Path& from, const Path& to) {
    std::error_code problem;
    std::filesystem::permissions(from, std::filesystem::perms::owner_read | std::filesystem::perms::owner_write);
    std::filesystem::rename(from, to, problem);
    if (!problem) return;
    replace_with(to, [&](const Path& draft) { return std::filesystem::copy_file(from, draft); });
    std::filesystem::remove(from);
}

// Several can have one name.
Path kept_source(const Path& folder, const Path& source) {
    return folder / sources_name /
           fmt::format("{}-{}", digest_of(source.native()).substr(0, 8), source.filename().string());
}

Finding unreadable_report(const Path& file, std::string_view why, std::string remedy) {
    return error("evidence.unreadable", fmt::format("cannot read {}: {}", file.string(), why), std::move(remedy));
}

Finding too_new(const Path& file, int format, int newest) {
    return unreadable_report(file, fmt::format("it has format {}, and this release reads up to {}", format, newest),
                             "upgrade pycudadbg");
}

std::variant<Incident, Finding> read_report(const Path& folder) {
    const Path file = folder / report_name;
    constexpr const char* try_cores = "copy it again, or give `inspect` a core file from that folder";
    const auto text = read_file(file);
    if (!text) return unreadable_report(file, "it is closed to you, or over 64 MiB", "run as the user who ran `catch`");
    try {
        const Json report = parse_shallow(*text);
        if (const int format = report.at("format"); format > evidence_format)
            return too_new(file, format, evidence_format);
        Incident incident = incident_from(report);
        incident.evidence = folder;
        for (Stack* stack : stacks_of_kernels_in(incident)) use_kept_sources(folder, *stack);
        return incident;
    } catch (const Json::parse_error& problem) {
        return unreadable_report(file, fmt::format("it is cut off or damaged at byte {}", problem.byte), try_cores);
    } catch (const Json::exception& problem) {
        return unreadable_report(file, fmt::format("it is not a report of `catch` ({})", problem.what()), try_cores);
    }
}

}  // namespace

void use_kept_sources(const Path& folder, Stack& stack) {
    for (Frame& frame : stack.frames) {
        if (const Path kept = kept_source(folder, frame.file); is_file(kept)) frame.file = resolved(kept);
    }
}

std::optional<Finding> check_evidence_folder(const Path& folder) {
    if (can_create_in(folder)) return std::nullopt;
    Finding finding = as_warning(cannot_write(folder));
    finding.remedy = "a report will still be printed; choose another folder with --out to keep its evidence";
    return finding;
}

void save_evidence(const Path& folder, Incident& incident, const Capture& captured,
                   const std::map<std::string, Path>& files, const FindingSink& report) {
    const mode_t usual_mask = umask(077);
    const AtExit restore([&] { umask(usual_mask); });
    const auto attempt = [&](const std::function<void()>& write) {
        try {
            write();
            return true;
        } catch (const Error& failure) {
            report(as_warning(failure.finding()));
        } catch (const std::filesystem::filesystem_error& problem) {
            report(as_warning(cannot_write(problem)));
        }
        return false;
    };
    Path subfolder;
    const bool has_report = attempt([&] {
        subfolder = make_subfolder(folder, incident);
        Json content = {{"format", evidence_format}};
        content.update(report_json(incident));
        replace_file(subfolder / report_name, {json_text(content), "\n"});
    });
    if (!has_report) return static_cast<void>(rmdir(subfolder.c_str()));
    incident.evidence = subfolder;
    if (!incident.process.threads.empty())
        attempt([&] { replace_file(subfolder / threads_name, {json_text(threads_json(incident)), "\n"}); });
    if (!captured.core_file.empty()) attempt([&] { replace_file(subfolder / host_core_name, {captured.core_file}); });
    if (captured.allocations) {
        Json content = {{"format", allocations_format}};
        content.update(*captured.allocations);
        attempt([&] { replace_file(subfolder / allocations_name, {json_text(content), "\n"}); });
    }
    for (const Path& source : captured.generated_sources) {
        if (!is_file(source)) continue;
        attempt([&] {
            std::filesystem::create_directory(subfolder / sources_name);
            std::filesystem::copy_file(source, kept_source(subfolder, source));
        });
    }
    for (const auto& file : files) attempt([&] { move_file(file.second, subfolder / file.first); });
}

void read_threads(Incident& incident, const FindingSink& report) {
    const Path file = incident.evidence / threads_name;
    try {
        for (const Json& thread : parse_shallow(read_file(file).value_or("[]")))
            incident.process.threads.push_back(thread_snapshot_from(thread));
    } catch (const Json::exception&) {
        report(as_warning(unreadable_report(file, "it is cut off or damaged", "copy it again")));
    }
}

AllocationMap read_allocations(const Incident& incident, const FindingSink& report) {
    const Path file = incident.evidence / allocations_name;
    if (!is_file(file)) return {};
    try {
        const Json saved = parse_shallow(read_file(file).value_or(""));
        const int format = saved.at("format");
        if (format <= allocations_format) return AllocationMap::from_json(saved);
        report(as_warning(too_new(file, format, allocations_format)));
    } catch (const Json::exception&) {
        report(as_warning(unreadable_report(file, "it is cut off or damaged", "copy it again")));
    }
    return {};
}

std::vector<Incident> read_evidence(const Path& folder, const FindingSink& report) {
    auto subfolders = is_file(folder / report_name) ? std::vector{folder} : list_folder(folder);
    std::erase_if(subfolders, [](const Path& each) { return !is_file(each / report_name); });
    std::vector<Incident> incidents;
    std::vector<Finding> problems;
    for (const Path& subfolder : subfolders) {
        auto outcome = read_report(subfolder);
        if (auto* incident = std::get_if<Incident>(&outcome)) {
            incidents.push_back(std::move(*incident));
        } else {
            problems.push_back(std::get<Finding>(outcome));
        }
    }
    if (subfolders.empty()) {
        throw FatalError(
            error("evidence.none", fmt::format("{} holds no {} that you may read", folder.string(), report_name),
                  "name the folder that `catch` printed, as the user who ran it; a clean run leaves none"));
    }
    if (incidents.empty()) throw FatalError(problems);
    for (const Finding& problem : problems) report(as_warning(problem));
    std::ranges::stable_sort(incidents, {}, &Incident::time_ns);
    return incidents;
}

}  // namespace pycudadbg::core
