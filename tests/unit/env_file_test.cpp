#include "vscode/dap/env_file.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/process/private_folder.hpp"

namespace pycudadbg::vscode::dap {
namespace {

// What it sets X to, or why it is refused.
std::string read_env_file(std::string_view text) {
    core::PrivateFolder folder;
    const core::Path file = folder.reserve("env");
    core::write_file(file, {text});
    auto environment = core::Environment::from({"SET=here", "EMPTY="});
    try {
        apply_env_file(file, environment);
        return environment.get("X");
    } catch (const core::Error& failure) {
        return failure.finding().cause;
    }
}

TEST(EnvFile, ADefaultIsForAVariableThatIsNotSet) {
    EXPECT_EQ(read_env_file("X=${UNSET:-0.5}"), "0.5");
    EXPECT_EQ(read_env_file("X=\"${SET:-no} ${UNSET:-a b}\""), "here a b");
    EXPECT_EQ(read_env_file("X=<${EMPTY:-no}${UNSET}>"), "<>");
    EXPECT_EQ(read_env_file("Y=1\nX=${UNSET:-${Y}/2}"), "1/2");
}

TEST(EnvFile, TextStaysText) {
    EXPECT_EQ(read_env_file("X='${SET} it\\'s'"), "${SET} it's");
    EXPECT_EQ(read_env_file("X=\\${SET} $SET ${"), "${SET} $SET ${");
    EXPECT_EQ(read_env_file("X=\"a\\tb\r\n#c\" # More.\r\n"), "a\tb\n#c");
    EXPECT_EQ(read_env_file("X=#fff"), "#fff");
    EXPECT_EQ(read_env_file("X= # None."), "");
    EXPECT_EQ(read_env_file("export 'X' = C:\\new"), "C:\\new");
}

TEST(EnvFile, WhatWouldBeLostIsRefusedWithItsLine) {
    using testing::HasSubstr;
    for (const char* text : {"${UNSET-0.5}", "${UNSET:?why}", "${env:SET}", "${}", "'a' b", "\"open\nZ=1"})
        EXPECT_THAT(read_env_file(std::string("Y='1\n2'\nX=") + text), HasSubstr("on line 3")) << text;
}

}  // namespace
}  // namespace pycudadbg::vscode::dap
