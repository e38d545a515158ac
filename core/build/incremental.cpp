#include "core/build/incremental.hpp"

#include <algorithm>
#include <set>

#include "core/build/project.hpp"
#include "core/util/text.hpp"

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

// Those that were linked and that the build made itself.
std::set<Path> built_archives(const std::vector<ObjectRecord>& records, const Store& store,
                              const SourceCopy& source_copy) {
    std::set<Path> archives;
    for (const ObjectRecord& record : records) {
        for (const Fingerprint& input : record.inputs) {
            if (input.file.extension() != ".a") continue;
            const Path file = resolved(input.file);
            if (store.holds(file) && !is_inside(file, store.requirements()) &&
                !source_copy.is_untouched(source_copy.original_of(file)))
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

using RecordTest = std::function<bool(const ObjectRecord&)>;

// True if there were any.
bool discard_objects(const Store& store, const SourceCopy& source_copy, const RecordTest& is_outdated) {
    const ObjectRecords kept(store.object_records());
    auto records = kept.all();
    const std::size_t count = records.size();
    const auto archives = built_archives(records, store, source_copy);
    std::set<std::string> discarded;
    const auto discard_if_outdated = [&](const ObjectRecord& record) {
        if (!is_outdated(record)) return false;
        kept.discard(record);
        discarded.insert(record.output.file.filename());
        return true;
    };
    // What was linked from a discarded object is outdated in turn.
    while (std::erase_if(records, discard_if_outdated) > 0)
        remove_archives_that_hold(std::exchange(discarded, {}), archives);
    return records.size() < count;
}

// A compiler looks only for what its command names, and then reads, or what a file that it reads names.
RecordTest may_have_looked_for(const std::set<Path>& headers) {
    return [&headers, verdicts = std::map<Path, bool>()](const ObjectRecord& record) mutable {
        const auto names_one = [&](const Fingerprint& input) {
            const auto [verdict, is_new] = verdicts.try_emplace(input.file);
            if (!is_new) return verdict->second;
            const std::string text = input.file.native() + read_file(input.file).value_or("");
            return verdict->second = std::ranges::any_of(
                       headers, [&](const Path& header) { return contains(text, header.filename().native()); });
        };
        return !headers.empty() && !record.source.empty() && std::ranges::any_of(record.inputs, names_one);
    };
}

bool is_missing_header(const Input& input) {
    return input.redo == Redo::compiling && input.aspect == Input::Aspect::presence && input.seen.stamp.empty() &&
           is_compiled_source(input.seen.file);
}

struct Plan {
    Redo redo = Redo::compiling;
    std::set<Path> new_headers{};
    std::vector<Input> kept{};
};

Plan plan_after(DebugBuild last, const DebugBuild& next) {
    if (!last.environment || !next.environment) return {};
    const bool is_asked_the_same =
        last.environment == next.environment && last.choices.config_settings == next.choices.config_settings;
    Plan plan{is_asked_the_same ? Redo::build : Redo::scripts};
    for (Input& input : last.inputs) {
        if (!change_of(input)) {
            plan.kept.push_back(std::move(input));
        } else if (is_missing_header(input)) {
            plan.new_headers.insert(input.seen.file);
        } else {
            plan.redo = std::max(plan.redo, input.redo);
        }
    }
    // What is done again reads its inputs again.
    std::erase_if(plan.kept, [&](const Input& input) { return plan.redo > Redo::build && input.redo <= plan.redo; });
    return plan;
}

}  // namespace

std::vector<Input> bring_up_to_date(const Store& store, SourceCopy& source_copy, const ShimSettings& settings,
                                    std::optional<DebugBuild> last, const DebugBuild& next) {
    Plan plan = last && !source_copy.is_new() ? plan_after(std::move(*last), next) : Plan();
    const ObjectRecords records(store.object_records());
    if (plan.redo == Redo::compiling) remove_all(store.object_records());
    std::filesystem::create_directories(store.object_records());
    if (source_copy.is_new()) remove_all(store.backend_folder());

    // No build system knows all that its scripts depend on, and CMake and Meson remember what they were once told.
    const bool starts_over = plan.redo >= Redo::scripts;
    if (starts_over) {
        for (const ObjectRecord& record : records.all()) records.set_aside(record);
        clean_build_folder(store.backend_folder(), [](const Path& /*file*/) { return false; });
        source_copy.clean();
    }
    source_copy.update(settings.project);
    remove_staged_files(store, source_copy.copy_of(settings.project) / "build");

    const RecordTest is_shadowed = may_have_looked_for(plan.new_headers);
    discard_objects(store, source_copy, [&](const ObjectRecord& record) {
        const bool is_as_wanted = record.source.empty() || record.wanted_debug == settings.wants_debug(record.source);
        // The shim judges one that is set aside, once its generated sources are there again.
        return is_shadowed(record) || (!records.is_set_aside(record) && !(is_as_wanted && record.is_current()));
    });
    return std::move(plan.kept);
}

bool discard_shadowed_objects(const Store& store, const SourceCopy& source_copy, std::vector<Input>& inputs) {
    std::set<Path> headers;
    std::erase_if(inputs, [&](const Input& input) {
        const Path& file = input.seen.file;
        const bool is_there =
            is_missing_header(input) && is_file(is_inside(file, store.folder()) ? file : source_copy.copy_of(file));
        if (is_there) headers.insert(file);
        return is_there;
    });
    return !headers.empty() && discard_objects(store, source_copy, may_have_looked_for(headers));
}

void discard_unused_objects(const Store& store) {
    const ObjectRecords records(store.object_records());
    for (const ObjectRecord& record : records.all()) {
        if (records.is_set_aside(record)) records.discard(record);
    }
}

}  // namespace pycudadbg::core
