// Distributions ship no static fmt, and using it header-only trebles the time to compile each file.
// So its one out-of-line function is compiled here, and other files include only <fmt/core.h>.
#define FMT_HEADER_ONLY
#include <fmt/format.h>

namespace {

[[gnu::used]] std::string (*const keep_vformat)(fmt::string_view, fmt::format_args) = &fmt::vformat;

}  // namespace
