// Two checksum files, with a NUL between them.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/numbers/comparison.hpp"
#include "tests/fuzz/fuzz.hpp"

void pycudadbg::fuzz::try_input(std::string_view input) {
    const std::size_t end = std::min(input.find('\0'), input.size());
    const core::Path one = as_file("one", input.substr(0, end));
    const core::Path other = as_file("other", input.substr(std::min(end + 1, input.size())));
    const auto compare = [&](const core::Path& second, double tolerance) {
        return compare_runs(core::ChecksumReader::open(one), core::ChecksumReader::open(second), tolerance,
                            ignore_finding);
    };
    require(!compare(one, 0).difference, "a run agrees with itself");
    for (const double tolerance : {0.0, 0.01}) {
        const core::Comparison comparison = compare(other, tolerance);
        require(describe(comparison, {}).find_first_of("\a\b\r\x1b") == std::string::npos,
                "no control character reaches the terminal");
        core::json_text(comparison.difference ? difference_record(*comparison.difference, comparison)
                                              : comparison_record(comparison));
    }
}
