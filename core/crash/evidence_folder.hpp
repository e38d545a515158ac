// Where `catch` keeps what it has found: a subfolder for each incident, so that many processes can share one folder.
#pragma once

#include "core/crash/capture.hpp"
#include "core/crash/incident.hpp"

namespace pycudadbg::core {

inline constexpr const char* report_name = "report.json";
inline constexpr const char* host_core_name = "host.core";
inline constexpr const char* gpu_core_name = "gpu.core";

// The reason, if nothing could be written there. It makes nothing.
std::optional<Finding> check_evidence_folder(const Path& folder);

// Makes a subfolder that only the user can enter, and names it in the incident. `files` are moved in, by their new
// names. What cannot be written is reported and left out.
void save_evidence(const Path& folder, Incident& incident, const Capture& captured,
                   const std::map<std::string, Path>& files, const FindingSink& report);

// Of a folder or one of its subfolders, earliest first, and without their threads. Fails with a finding if there is
// none.
std::vector<Incident> read_evidence(const Path& folder, const FindingSink& report);

void read_threads(Incident& incident, const FindingSink& report);

// Empty if none were kept.
AllocationMap read_allocations(const Incident& incident, const FindingSink& report);

// Has its frames name the copies of generated source that this evidence holds.
void use_kept_sources(const Path& folder, Stack& stack);

}  // namespace pycudadbg::core
