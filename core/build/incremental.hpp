// What one build of a project may keep for the next.
#pragma once

#include "core/build/mirror.hpp"
#include "core/build/object_record.hpp"
#include "core/build/shim_settings.hpp"
#include "core/build/store.hpp"

namespace pycudadbg::core {

// Updates the mirror, and deletes whatever is outdated, so that any build system makes it again.
void bring_up_to_date(const Store& store, Mirror& mirror, const ShimSettings& settings, const BuildChoices& choices);

// The user's files and the headers that a finished build depends on.
std::vector<Fingerprint> inputs_of(const std::vector<ObjectRecord>& records, const Mirror& mirror, const Store& store);

}  // namespace pycudadbg::core
