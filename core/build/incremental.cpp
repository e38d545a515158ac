#include "core/build/incremental.hpp"

#include <algorithm>
#include <set>

#include "core/build/project.hpp"
#include "core/build/rows.hpp"
#include "core/text.hpp"

namespace pycudadbg::core {
namespace {

using std::filesystem::remove_all;

// setuptools packs whatever an earlier build left there, files that the user has deleted too.
void remove_staged_files(const Store& store, const Path& build_folder) {
    for (const Path& entry : list_folder(build_folder)) {
        const std::string name = entry.filename();
        if ((name.starts_with("lib.") || name.starts_with("bdist.")) && store.holds(entry)) remove_all(entry);
    }
}

// CMake and Meson remember options that are no longer given, and CMake even defaults that have changed.
void forget_outdated_configuration(const Store& store, const Mirror& mirror, const BuildChoices& choices) {
    constexpr std::string_view format = "configuration 1";
    std::string scripts;
    for (const Fingerprint& file : mirror.originals()) {
        if (file.file.extension() == ".toml" || file.file.filename() == "CMakeLists.txt") scripts += file.digest;
    }
    const Rows now = {{digest_of(encode_row(choices.config_settings) + encode_row(choices.variables))},
                      {digest_of(scripts)}};
    const Rows before = load_rows(store.configuration(), format).value_or(Rows{});
    if (before.empty() || before.front() != now.front()) remove_all(store.backend_folder());
    if (before != now) remove_all(store.backend_folder() / "CMakeCache.txt");
    save_rows(store.configuration(), format, now);
}

// Those that were linked and that the build made itself.
std::set<Path> built_archives(const std::vector<ObjectRecord>& records, const Store& store, const Mirror& mirror) {
    std::set<Path> archives;
    for (const ObjectRecord& record : records) {
        for (const Fingerprint& input : record.inputs) {
            if (input.file.extension() != ".a") continue;
            const Path file = resolved(input.file);
            if (store.holds(file) && !is_inside(file, store.requirements()) &&
                !mirror.is_untouched(mirror.original_of(file)))
                archives.insert(file);
        }
    }
    return archives;
}

// make may not know that an archive depends on a header, and `ar` keeps the object of a source that has gone.
void remove_archives_that_hold(const std::set<std::string>& objects, const std::set<Path>& archives) {
    if (objects.empty()) return;
    for (const Path& archive : archives) {
        const auto content = read_file(archive);
        const auto is_member = [&](const std::string& object) { return contains(*content, object + '/'); };
        if (!content || std::ranges::any_of(objects, is_member)) std::filesystem::remove(archive);
    }
}

void discard_outdated_objects(const Store& store, const Mirror& mirror, const ShimSettings& settings) {
    const ObjectRecords kept(store.object_records());
    auto records = kept.all();
    const auto archives = built_archives(records, store, mirror);
    std::set<std::string> discarded;
    const auto discard_if_outdated = [&](const ObjectRecord& record) {
        const bool is_as_wanted = record.source.empty() || record.wanted_debug == settings.wants_debug(record.source);
        if (is_as_wanted && record.is_current()) return false;
        kept.discard(record);
        discarded.insert(record.output.file.filename());
        return true;
    };
    // What was linked from a discarded object is outdated in turn.
    while (std::erase_if(records, discard_if_outdated) > 0)
        remove_archives_that_hold(std::exchange(discarded, {}), archives);
}

}  // namespace

void bring_up_to_date(const Store& store, Mirror& mirror, const ShimSettings& settings, const BuildChoices& choices) {
    if (mirror.is_new()) {
        remove_all(store.backend_folder());
        remove_all(store.object_records());
    }
    mirror.update(settings.project);
    std::filesystem::create_directories(store.object_records());
    remove_staged_files(store, mirror.copy_of(settings.project) / "build");
    forget_outdated_configuration(store, mirror, choices);
    discard_outdated_objects(store, mirror, settings);
}

std::vector<Fingerprint> inputs_of(const std::vector<ObjectRecord>& records, const Mirror& mirror, const Store& store) {
    std::set<Path> read;
    for (const ObjectRecord& record : records) {
        for (const Fingerprint& input : record.inputs) read.insert(input.file);
    }
    std::map<Path, Fingerprint> inputs;
    for (const Path& name : read) {
        const Path file = resolved(name);
        if (!store.holds(file)) {
            if (is_file(file)) inputs.emplace(file, Fingerprint{file, stamp_of(file)});
        } else if (const auto original = mirror.original(mirror.original_of(file))) {
            inputs.emplace(original->file, *original);
            // If it was reached through a link, that can be pointed elsewhere.
            const Path alias = mirror.original_of(name.lexically_normal());
            if (is_file(alias) && !store.holds(alias))
                inputs.emplace(alias, Fingerprint{alias, original->stamp, original->digest});
        }
    }
    // Where the shims do not know what was read, any source may have been.
    const bool knows_all = !records.empty() && std::ranges::all_of(records, &ObjectRecord::knows_headers);
    for (const Fingerprint& original : mirror.originals()) {
        if (steers_build(original.file) || (!knows_all && is_compiled_source(original.file)))
            inputs.emplace(original.file, original);
    }
    std::vector<Fingerprint> list;
    list.reserve(inputs.size());
    for (auto& input : inputs) list.push_back(std::move(input.second));
    return list;
}

}  // namespace pycudadbg::core
