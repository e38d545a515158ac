#include "core/build/observed_inputs.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <tuple>

#include "core/build/paths.hpp"
#include "core/build/project.hpp"
#include "core/build/staged_modules.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

using Aspect = Input::Aspect;
using Actor = Access::Actor;

// It changes by itself, or only stands for files that are seen too.
bool says_nothing(const Path& path) {
    static constexpr auto places = std::to_array<std::string_view>(
        {"/proc/", "/sys/", "/dev/", "/run/", "/var/run/", "/etc/ld.so.cache", "/etc/resolv.conf"});
    return starts_with_any(path.native(), places) || contains(path.native(), "/__pycache__");
}

// On a machine with a GPU, a build of PyTorch's lists it. Its names are never the same twice.
bool is_temporary_folder(const Path& folder) {
    std::error_code ignored;
    return folder == "/tmp" || folder == std::filesystem::temp_directory_path(ignored);
}

// git looks at every file, to say whether there are changes. A build asks it for the commit and its tags.
bool names_commits(const Path& path) {
    return contains(path.native(), ".git/") &&
           (contains(path.native(), "/refs/") || path.filename() == "HEAD" || path.filename() == "packed-refs");
}

// Packaging looks for these in every project.
bool only_describes_package(const Path& path) {
    static constexpr auto prefixes =
        std::to_array<std::string_view>({"README", "LICENSE", "COPYING", "AUTHORS", "NOTICE"});
    const std::string name = path.filename();
    return starts_with_any(name, prefixes) || name == "test" || name == "tests" || name == "py.typed";
}

class InputCollector {
public:
    InputCollector(const Observations& observations, std::vector<Input> kept)
        : store_(observations.store), copy_(observations.source_copy), packaged_(observations.modules) {
        for (Input& input : kept) add(std::move(input));
        for (const ObjectRecord& record : observations.records) {
            for (const Fingerprint& input : record.inputs) add_compiled(input);
        }
        for (const Access& access : observations.accesses) count(access);
        for (const Access& access : observations.accesses) add_access(access);
        if (observations.accesses.empty()) assume_all_sources_were_read();
    }

    std::vector<Input> take() {
        std::vector<Input> list;
        list.reserve(inputs_.size());
        for (auto& input : inputs_) list.push_back(std::move(input.second));
        return list;
    }

private:
    void add(Input input) {
        if (input.redo == Redo::scripts && only_describes_package(input.seen.file)) input.is_source = false;
        const auto key = std::tuple(input.seen.file.native(), input.aspect, input.redo, input.is_source);
        inputs_.insert_or_assign(key, std::move(input));
    }

    // The user's file that a path in the store stands for, by that name and, if it is through a link, by its own too.
    [[nodiscard]] std::vector<Fingerprint> originals_of(const Path& copy) const {
        const auto original = copy_.original(copy_.original_of(resolved(copy)));
        if (!original) return {};
        const Path alias = copy_.original_of(copy.lexically_normal());
        if (alias == original->file || !is_file(alias) || store_.holds(alias)) return {*original};
        return {*original, {alias, original->stamp, original->digest}};
    }

    void add_compiled(const Fingerprint& input) {
        if (!compiled_.insert(input.file.native()).second) return;
        if (store_.holds(input.file)) {
            for (Fingerprint& original : originals_of(input.file)) add({Aspect::content, std::move(original)});
        } else if (is_file(input.file)) {
            add({Aspect::content, {users_name_for(input.file), input.stamp, input.digest}});
        }
        compiled_.insert(resolved(input.file).native());
    }

    // For a file outside the store, which may have been reached from within it.
    [[nodiscard]] Path users_name_for(const Path& path) const {
        if (!is_inside(path, store_.folder())) return path;
        const Path alias = copy_.original_of(path.lexically_normal());
        return resolved(alias) == resolved(path) && !is_inside(alias, store_.folder()) ? alias : resolved(path);
    }

    void count(const Access& access) {
        const Path& path = access.path;
        if (access.kind == Access::Kind::write) written_.insert(path.native());
        const bool is_by_script = access.actor == Actor::backend || access.actor == Actor::other_tool;
        if (access.kind != Access::Kind::read || !is_by_script || !is_inside(path, store_.source_copy())) return;
        ++times_opened_[resolved(path)];
    }

    [[nodiscard]] bool was_written(const Path& real) const {
        for (Path at = real; at.has_relative_path(); at = at.parent_path()) {
            if (written_.contains(at.native())) return true;
        }
        return false;
    }

    void add_access(const Access& access) {
        if (access.kind > Access::Kind::read || says_nothing(access.path)) return;
        if (access.actor == Actor::git && !names_commits(access.path)) return;
        const Path real = resolved(access.path);
        if (!is_at_or_inside(real, store_.folder())) {
            if (!was_written(real)) add_outside(access, real);
        } else if (const Path original = copy_.original_of(real); original != real && copy_.covers(original)) {
            add_copied(access, real, original);
        } else if (const Path link = copy_.original_of(access.path.lexically_normal()); copy_.has(link)) {
            if (presence_of(link).empty())
                add({Aspect::presence, {link, ""}, Redo::scripts});  // It leads to nothing yet.
        } else if (access.actor == Actor::compiler && is_compiled_source(real) && presence_of(real).empty()) {
            add({Aspect::presence, {real, ""}, Redo::compiling, false});
        }
    }

    // Tools, dependencies, and the user's data that the source copy only links to.
    void add_outside(const Access& access, const Path& real) {
        const Path name = users_name_for(access.path);
        const bool is_source =
            access.actor != Actor::git && copy_.covers(name) && !is_in_output_folder(name.lexically_normal());
        const Redo redo = access.actor == Actor::compiler ? Redo::compiling : Redo::scripts;
        const bool is_read = access.kind == Access::Kind::read;
        if (access.stamp.empty()) {
            add({Aspect::presence, {name, ""}, redo, is_source});
        } else if (is_folder(real)) {
            add({Aspect::presence, {name, "folder"}, redo, false});
            if (is_read && (is_source || !is_temporary_folder(real)))
                add({is_source ? aspect_of_listing(access) : Aspect::names,
                     {name, access.stamp, names_of(list_folder(real))},
                     is_source ? Redo::build : redo,
                     is_source});
        } else if (is_file(real) && (!compiled_.contains(real.native()) || (is_read && redo != Redo::compiling))) {
            add({Aspect::content, {name, access.stamp}, redo, is_source && is_read});
        }
    }

    // Importing and packaging list every folder that they pass. call_backend.py tells of the project's own listings.
    static Aspect aspect_of_listing(const Access& access) {
        return access.actor == Actor::backend ? Aspect::source_names : Aspect::names;
    }

    void add_copied(const Access& access, const Path& copy, const Path& original) {
        const bool is_source = access.actor != Actor::git;
        if (auto listing = copy_.listing(original)) {
            add({Aspect::presence, {original, "folder"}, Redo::scripts, false});
            if (access.kind != Access::Kind::read) return;
            add({aspect_of_listing(access), std::move(*listing), is_source ? Redo::build : Redo::scripts, is_source,
                 names_of(copy_.generated_in(original))});
        } else if (copy_.has(original)) {
            for (const Fingerprint& file : originals_of(access.path)) add_copied_file(access, copy, file);
        } else if (!was_written(copy) && presence_of(copy).empty()) {
            // What is there for the user and not for the build was left out, unless it is new.
            if (copy_.has_left_out(original)) return;
            add({Aspect::presence,
                 {original, ""},
                 access.actor == Actor::compiler ? Redo::compiling : Redo::scripts,
                 is_source});
        } else if (access.stamp.empty() && is_compiled_source(original) && !copy_.has_left_out(original)) {
            add({Aspect::presence,
                 {original, ""},
                 Redo::scripts,
                 false});  // It may be generated only if it is missing.
        }
    }

    void add_copied_file(const Access& access, const Path& copy, const Fingerprint& file) {
        const bool is_listed_by_compiler = is_compiled_source(copy) || compiled_.contains(copy.native());
        if (access.actor == Actor::git) return add({Aspect::content, file, Redo::scripts, false});
        if (access.actor == Actor::compiler)
            return add({Aspect::content, file, is_listed_by_compiler ? Redo::build : Redo::compiling});

        const auto opened = times_opened_.find(copy);
        const int times = opened == times_opened_.end() ? 0 : opened->second;
        if (times == 1 && packaged_.has_copy_of(file)) {
            // It was only put into the wheel, where a Python file is a link to the user's.
            if (copy.extension() != ".py") add({Aspect::content, file, Redo::build, false});
        } else if (times == 0) {
            // A tool that has used it before may look only at its time.
            const bool is_users = !written_.contains(copy.native());
            add({Aspect::content, file, Redo::build, is_users && is_source_of_build(copy)});
            add({Aspect::presence, {file.file, "file"}, Redo::scripts, is_users});
        } else {
            // Cython and cargo know what follows from a change to their sources.
            const bool is_tracked = copy.extension() == ".pyx" || copy.extension() == ".rs";
            add({Aspect::content, file, is_tracked ? Redo::build : Redo::scripts});
        }
    }

    void assume_all_sources_were_read() {
        for (Fingerprint& file : copy_.originals()) {
            if (auto listing = is_source_of_build(file.file) ? copy_.listing(file.file.parent_path()) : std::nullopt) {
                add({Aspect::source_names, std::move(*listing), Redo::build, true,
                     names_of(copy_.generated_in(file.file.parent_path()))});
                add({Aspect::content, std::move(file)});
            }
        }
    }

    const Store& store_;
    const SourceCopy& copy_;
    PackagedFiles packaged_;
    std::map<std::tuple<std::string, Aspect, Redo, bool>, Input> inputs_;
    std::set<std::string> compiled_;  // What the object records list.
    std::set<std::string> written_;
    std::map<Path, int> times_opened_;
};

}  // namespace

std::vector<Input> inputs_from(const Observations& observations, std::vector<Input> kept) {
    return InputCollector(observations, std::move(kept)).take();
}

}  // namespace pycudadbg::core
