#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "core/cuda/gpu_core_tables.hpp"
#include "core/process/child.hpp"
#include "core/process/private_folder.hpp"
#include "gdb/mi/cuda.hpp"

namespace pycudadbg {
namespace {

// Of barrier_kernel, which is not the first in its file.
core::Path unpack_barrier_core(const core::PrivateFolder& folder) {
    core::Path file = folder.path() / "barrier.core";
    std::filesystem::copy_file(UNIT_DATA "/barrier-gpu.core.gz", file.native() + ".gz");
    EXPECT_TRUE(core::ask({"/bin/gzip", {"-d", file.native() + ".gz"}}).succeeded);
    return file;
}

TEST(KernelCode, AnInlinedFunctionIsCalledFromItsOwnKernel) {
    const core::PrivateFolder folder;
    core::GpuCoreTables tables(unpack_barrier_core(folder));
    const std::uint64_t pc = tables.entries<core::LaneEntry>(tables.tables(core::CoreTable::lanes).at(0)).at(0).pc;
    const auto [start, bytes] = tables.code_at(pc).code_around(pc);
    std::set<int> callers;
    for (std::size_t offset = 0; offset < bytes.size(); offset += 16) {
        if (const auto frames = tables.frames_at(start + offset); frames.size() > 1) callers.insert(frames.back().line);
    }
    EXPECT_THAT(callers, testing::ElementsAre(20));
}

TEST(KernelCode, AWarpThatWaitsIsOnItsBarriersLineThoughItHasPassedTheInstruction) {
    const core::PrivateFolder folder;
    core::GpuCoreTables tables(unpack_barrier_core(folder));
    std::vector<std::pair<int, bool>> places;
    for (const std::size_t lanes : tables.tables(core::CoreTable::lanes)) {
        const std::uint64_t pc = tables.entries<core::LaneEntry>(lanes).at(0).pc;
        const auto barrier = core::barrier_behind(tables.code_at(pc), pc, 90);
        places.emplace_back(tables.frames_at(barrier.value_or(pc)).back().line, barrier.has_value());
    }
    const std::pair waiting(19, true);
    EXPECT_THAT(places, testing::UnorderedElementsAre(std::pair(17, false), waiting, waiting, waiting));
}

TEST(KernelCode, ItsFileIsNamedByInfoSymbol) {
    EXPECT_EQ(gdb::module_file_in("k(int*) + 160 in section .text._Z1kPi of /tmp/a of b/elf.1.o\n"),
              "/tmp/a of b/elf.1.o");
    EXPECT_EQ(gdb::module_file_in("No symbol matches 0x10.\n"), "");
}

}  // namespace
}  // namespace pycudadbg
