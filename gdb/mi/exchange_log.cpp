#include "gdb/mi/exchange_log.hpp"

#include <fmt/core.h>

#include "core/util/users_files.hpp"

namespace pycudadbg::gdb {

ExchangeLog::ExchangeLog(const core::Path& path) {
    if (path.empty()) return;
    file_ = core::open_users_output(path);
    note("pycudadbg log, format 1");
}

void ExchangeLog::received(std::string_view bytes) {
    if (!file_) return;
    for (const char byte : bytes) {
        if (byte == '\n') {
            write('<', std::exchange(partial_line_, {}));
        } else {
            partial_line_ += byte;
        }
    }
}

void ExchangeLog::write(char direction, std::string_view line) {
    if (!file_) return;
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
    file_->write(fmt::format("{:8.3f} {} {}\n", elapsed.count(), direction, line));
}

}  // namespace pycudadbg::gdb
