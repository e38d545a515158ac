#include "core/util/rows.hpp"

namespace pycudadbg::core {
namespace {

const Row end_row = {"end"};

}  // namespace

std::string encode_row(const Row& row) {
    std::string line;
    for (const std::string& field : row) {
        if (&field != &row.front()) line += '\t';
        for (const char letter : field) {
            if (letter == '\\' || letter == '\t' || letter == '\n' || letter == '\r') line += '\\';
            line += letter == '\t' ? 't' : letter == '\n' ? 'n' : letter == '\r' ? 'r' : letter;
        }
    }
    return line + '\n';
}

Rows decode_rows(std::string_view text) {
    Rows rows;
    Row row(1);
    bool is_escaped = false;
    for (const char letter : text) {
        if (std::exchange(is_escaped, false)) {
            row.back() += letter == 't' ? '\t' : letter == 'n' ? '\n' : letter == 'r' ? '\r' : letter;
        } else if (letter == '\\') {
            is_escaped = true;
        } else if (letter == '\t') {
            row.emplace_back();
        } else if (letter == '\n') {
            rows.push_back(std::exchange(row, Row(1)));
        } else {
            row.back() += letter;
        }
    }
    return rows;
}

void save_rows(const Path& file, std::string_view format, const Rows& rows) {
    std::string text = encode_row({std::string(format)});
    for (const Row& row : rows) text += encode_row(row);
    replace_file(file, {text, encode_row(end_row)});
}

std::optional<Rows> load_rows(const Path& file, std::string_view format) {
    const Rows rows = decode_rows(read_file(file).value_or(""));
    if (rows.size() < 2 || rows.front().front() != format || rows.back() != end_row) return std::nullopt;
    return Rows(rows.begin() + 1, rows.end() - 1);
}

}  // namespace pycudadbg::core
