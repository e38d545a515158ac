// What one build of a project may keep for the next.
#pragma once

#include "core/build/object_record.hpp"
#include "core/build/shim_settings.hpp"
#include "core/build/source_copy.hpp"
#include "core/build/store.hpp"

namespace pycudadbg::core {

// Updates the source copy, and deletes whatever may be outdated, so that any build system makes it again. `last` is the
// attempt that left it, and `next` the one to be made. Returns the inputs of what is kept.
std::vector<Input> bring_up_to_date(const Store& store, SourceCopy& source_copy, const ShimSettings& settings,
                                    std::optional<DebugBuild> last, const DebugBuild& next);

// For after a build. Discards the objects whose compiler has looked in vain for a header that the build has since
// generated, and drops those inputs. False if there are none.
bool discard_shadowed_objects(const Store& store, const SourceCopy& source_copy, std::vector<Input>& inputs);

// For after a build that has succeeded.
void discard_unused_objects(const Store& store);

}  // namespace pycudadbg::core
