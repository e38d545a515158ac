// A capture's manifest. Its checksum would turn nearly every input away, so its launch is also read without that.
#include <nlohmann/json.hpp>

#include "cli/render/text_output.hpp"
#include "core/replay/capture_folder.hpp"
#include "core/replay/launch_sources.hpp"
#include "core/replay/output_comparison.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace {

std::string all_that_is_said_of(const pycudadbg::core::CapturedLaunch& launch) {
    using namespace pycudadbg;
    core::OutputCompared compared;
    for (const core::CapturedBuffer& buffer : launch.buffers) {
        core::BufferComparison comparison(launch, buffer);
        const std::size_t size = std::min<std::uint64_t>(buffer.size, 32);
        comparison.add(std::string(size, '\1'), std::string(size, '\xff'));
        compared.differences.push_back(comparison.difference().value_or(core::BufferDifference{}));
    }
    const cli::TextOutput output(-1);
    return output.render(core::CaptureSaved{launch, "capture"}) + output.render(compared);
}

}  // namespace

void pycudadbg::fuzz::try_input(std::string_view input) {
    core::parameter_names_in(input, "kernel");
    try {
        const core::CapturedLaunch launch = core::launch_from(core::parse_shallow(input).at("launch"));
        require(all_that_is_said_of(launch).find_first_of("\a\b\r\x1b") == std::string::npos,
                "no control character reaches the terminal");
        require(core::launch_from(core::launch_json(launch)).bytes_changed() == launch.bytes_changed(),
                "what is read can be written again");
    } catch (const core::Json::exception&) {  // read_capture must refuse the same.
    }
    core::read_capture(as_file("capture.json", input).parent_path());
}
