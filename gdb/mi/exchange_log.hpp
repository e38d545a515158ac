#pragma once

#include <chrono>
#include <string_view>

#include "core/util/files.hpp"

namespace pycudadbg::gdb {

// The file of --log. Without a path it does nothing.
class ExchangeLog {
public:
    explicit ExchangeLog(const core::Path& path);

    void sent(std::string_view line) { write('>', line); }
    void note(std::string_view line) { write('#', line); }
    void received(std::string_view bytes);

    [[nodiscard]] std::optional<core::Finding> failure() const { return file_ ? file_->failure() : std::nullopt; }

private:
    void write(char direction, std::string_view line);

    std::optional<core::OutputFile> file_;
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
    std::string partial_line_;
};

}  // namespace pycudadbg::gdb
