// Where we are running, which decides how a restriction is lifted.
#pragma once

#include <string>

#include "core/process/environment.hpp"

namespace pycudadbg::core {

enum class Place { host, wsl, docker, compose, podman, dev_container, kubernetes };

// `root` is "/", but for tests.
Place find_place(const Path& root, const Environment& environment);

inline bool is_container(Place place) { return place >= Place::docker; }

// Each is a clause that can be acted on as it stands.
std::string how_to_get_ptrace_capability(Place place);
std::string how_to_set_ptrace_scope(Place place, int scope);
std::string how_to_lift_security_module(Place place, bool is_selinux);

}  // namespace pycudadbg::core
