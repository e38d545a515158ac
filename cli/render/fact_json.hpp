#pragma once

#include "core/util/json.hpp"
#include "gdb/api/facts.hpp"

namespace pycudadbg::cli {

core::Json fact_record(const gdb::Fact& fact);

}  // namespace pycudadbg::cli
