// Reading the JSON messages that other programs send us.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "core/util/json.hpp"

namespace pycudadbg::core {

// Its text goes on from "the message", as in "is nested too deeply".
struct MalformedMessage : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// Throws MalformedMessage unless it is an object, of moderate depth, whose texts have no NUL. The time that the library
// takes grows with the square of the number of keys and values, so that is limited too.
Json parse_message(std::string_view text, std::size_t most_values = 10'000);

// The "id" of a message that cannot be parsed whole, if it is a text or a whole number. Otherwise null.
Json id_in_message(std::string_view text);

// Cuts a stream into lines, and never holds more of it than one line may have.
class LineSplitter {
public:
    // Nothing stands for a line that is too long. It comes as soon as that is known, and the rest of it is dropped.
    using Line = std::optional<std::string>;

    explicit LineSplitter(std::size_t longest_line) : longest_line_(longest_line) {}

    std::vector<Line> feed(std::string_view bytes);

private:
    std::size_t longest_line_;
    Line line_ = "";
};

}  // namespace pycudadbg::core
