#include "core/python/sources.hpp"

#include <array>

#include "core/python/object_reader.hpp"
#include "core/python/objects.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

using ObjectKind = ObjectReader::Kind;

constexpr std::uint64_t most_cached = 1'000'000;  // Files, and lines in each.

// A key is the file's name, or a tuple that starts with it.
Address cache_entry_for(const ObjectReader& reader, Address cache, const Path& file) {
    if (reader.kind_of(cache) != ObjectKind::dict) return {};
    for (const auto& [key, entry] : reader.entries(cache, most_cached)) {
        const auto names =
            reader.kind_of(key) == ObjectKind::tuple ? reader.items(key, ObjectKind::tuple, 0, 1) : std::vector{key};
        if (!names.empty() && read_python_string(reader.memory(), reader.layout(), names.front()) == file.native())
            return entry;
    }
    return {};
}

// An entry is a size, a time, the lines and a name, unless it is only a promise of those.
SourceLines lines_in_entry(const ObjectReader& reader, Address entry) {
    const auto list = reader.kind_of(entry) == ObjectKind::tuple ? reader.items(entry, ObjectKind::tuple, 2, 1)
                                                                 : std::vector<Address>{};
    if (list.empty() || reader.kind_of(list.front()) != ObjectKind::list) return nullptr;
    std::vector<std::string> lines;
    for (const Address line : reader.items(list.front(), ObjectKind::list, 0, most_cached)) {
        const std::string text = read_python_string(reader.memory(), reader.layout(), line).value_or("...");
        lines.push_back(text.substr(0, text.find_first_of("\r\n")));
    }
    return std::make_shared<const std::vector<std::string>>(std::move(lines));
}

std::vector<NamedObject> modules_of(const PythonRuntime& runtime, const ObjectReader& reader) {
    const Address interpreter = main_interpreter(runtime, reader.memory());
    const Address modules = pointer_at(reader.memory(), interpreter + runtime.layout.interpreter_modules);
    return reader.kind_of(modules) == ObjectKind::dict ? reader.named_entries(modules) : std::vector<NamedObject>{};
}

}  // namespace

std::set<Path> imported_files(const PythonRuntime& runtime, const Memory& memory) {
    const ObjectReader reader(runtime.layout, memory);
    std::set<Path> files;
    for (const NamedObject& module : modules_of(runtime, reader)) {
        if (const auto file = read_python_string(memory, runtime.layout, reader.attribute(module.object, "__file__")))
            files.insert(Path(*file).lexically_normal());
    }
    return files;
}

bool is_typed_python(const Path& file) {
    static constexpr auto names = std::to_array<std::string_view>({"<ipython-input-", "<python-input-", "<stdin"});
    const std::string folder = file.parent_path().filename();
    return starts_with_any(file.native(), names) ||
           (folder.starts_with("ipykernel_") && parse_number<int>(folder.substr(folder.find('_') + 1)));
}

void PythonSources::add(const Path& file, std::string_view text) {
    added_[file] = std::make_shared<const std::vector<std::string>>(source_lines_in(text));
}

SourceLines PythonSources::find(const Path& file, const PythonRuntime& runtime, const Memory& memory) {
    if (added_.contains(file)) return added_.at(file);
    // Many pieces of code share the first name, so what is cached under it may be another's.
    if (file == "<string>" || file.native().starts_with("<frozen ")) return nullptr;
    const ObjectReader reader(runtime.layout, memory);
    if (reader.kind_of(line_cache_) != ObjectKind::module)
        line_cache_ = object_named(modules_of(runtime, reader), "linecache");
    if (!line_cache_) return nullptr;
    for (const char* cache : {"cache", "_interactive_cache"}) {
        if (auto lines = lines_in_entry(reader, cache_entry_for(reader, reader.attribute(line_cache_, cache), file)))
            return lines;
    }
    return nullptr;
}

}  // namespace pycudadbg::core
