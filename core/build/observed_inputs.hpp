// Works out a build's inputs from what it was seen to do.
#pragma once

#include "core/build/inputs.hpp"
#include "core/build/object_record.hpp"
#include "core/build/source_copy.hpp"
#include "core/build/store.hpp"
#include "core/build/watch.hpp"

namespace pycudadbg::core {

struct Observations {
    const Store& store;
    const SourceCopy& source_copy;
    std::vector<ObjectRecord> records;
    std::vector<Access> accesses;  // None if the build could not be watched.
    Path modules;                  // The wheel, unpacked, if the build got so far.
};

// `kept` are those of earlier builds that still hold: an incremental build does not read again what it has used.
std::vector<Input> inputs_from(const Observations& observations, std::vector<Input> kept);

}  // namespace pycudadbg::core
