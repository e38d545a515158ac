// What the debugger writes.
#include "gdb/mi/cuda.hpp"
#include "gdb/mi/stop.hpp"
#include "tests/fuzz/fuzz.hpp"

void pycudadbg::fuzz::try_input(std::string_view input) {
    const auto records = gdb::MiParser().feed(input);
    gdb::MiParser parser;
    auto in_parts = parser.feed(input.substr(0, input.size() / 2));
    for (auto& record : parser.feed(input.substr(input.size() / 2))) in_parts.push_back(std::move(record));
    require(in_parts == records, "a split changes nothing");

    for (const gdb::MiRecord& record : records) {
        gdb::places_of(record.results["bkpt"]);
        gdb::gpu_thread_in(record.results);
        gdb::kernel_frames(record.results);
        gdb::decode_stop(record.results);
        gdb::device_source_in(record.text);
        gdb::kernel_of({}, record.results);
        gdb::kernel_in_focus(record.results, records.back().text);
    }

    const std::string_view text = input.substr(0, input.find('\0'));
    const auto echo = gdb::MiParser().feed('~' + gdb::mi_quote(text) + '\n');
    require(echo.size() == 1 && echo.front().text == text, "quoted text is read back");
}
