#include "core/cuda/warp_survey.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "core/process/child.hpp"
#include "core/process/private_folder.hpp"

namespace pycudadbg {
namespace {

TEST(WarpSurvey, WarpsAreGroupedByLineAndThoseAtABarrierAreOnItsLine) {
    core::PrivateFolder folder;
    const core::Path core_file = folder.path() / "barrier.core";
    std::filesystem::copy_file(UNIT_DATA "/barrier-gpu.core.gz", core_file.native() + ".gz");
    ASSERT_TRUE(core::ask({"/bin/gzip", {"-d", core_file.native() + ".gz"}}).succeeded);

    const auto kernels = core::survey_warps(core_file, core::UserCode("/tmp/example", {}));
    ASSERT_EQ(kernels.size(), 1);
    EXPECT_EQ(core::short_name_of(kernels[0].identity), "barrier_kernel");
    EXPECT_EQ(kernels[0].identity.grid_id, 1);
    std::vector<std::tuple<int, std::size_t, bool>> groups;
    for (const core::WarpGroup& group : kernels[0].warps) groups.emplace_back(group.place.line, group.count, group.is_at_barrier);
    EXPECT_THAT(groups, testing::ElementsAre(std::tuple(17, 1, false), std::tuple(19, 3, true)));

    const core::Json saved = core::running_kernels_json(kernels);
    EXPECT_EQ(core::running_kernels_json(core::running_kernels_from(saved)), saved);
}

}  // namespace
}  // namespace pycudadbg
