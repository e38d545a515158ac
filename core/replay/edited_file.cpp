#include "core/replay/edited_file.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/binary/device_image.hpp"
#include "core/build/object_record.hpp"
#include "core/build/source_copy.hpp"
#include "core/process/private_folder.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

constexpr std::chrono::minutes longest_compilation{10};

bool reads_only_users_files(const Path& source, const Store& store, const DebugBuild& build) {
    std::set<std::pair<Path, std::string>> originals;
    for (const Input& input : build.inputs) originals.emplace(input.seen.file, input.seen.digest);
    const auto is_users = [&](const Fingerprint& read) {
        const Path original = original_in(store.source_copy(), read.file.lexically_normal());
        return !store.holds(read.file) || (!read.digest.empty() && originals.contains({original, read.digest}));
    };
    auto records = ObjectRecords(store.object_records()).all();
    std::erase_if(records, [&](const ObjectRecord& record) { return record.source.lexically_normal() != source; });
    return !records.empty() && std::ranges::all_of(records, [&](const ObjectRecord& record) {
        return record.knows_headers && record.wanted_debug && std::ranges::all_of(record.inputs, is_users);
    });
}

KernelRecipe for_users_files(KernelRecipe recipe, const Path& source_copy) {
    recipe.source = original_in(source_copy, (recipe.nvcc.folder / recipe.source).lexically_normal());
    if (const Path folder = original_in(source_copy, recipe.nvcc.folder); is_folder(folder))
        recipe.nvcc.folder = folder;
    for (std::string& argument : recipe.nvcc.arguments)
        argument = replace_all(std::move(argument), source_copy.native(), "");
    return recipe;
}

// nvcc takes a .cup file as preprocessed.
std::optional<std::string> compile_preprocessed(const KernelRecipe& recipe, const DeviceTarget& target) {
    const PrivateFolder scratch;
    write_file(scratch.path() / "edited.cup", {recipe.preprocessed});
    Command nvcc = recipe.nvcc;
    nvcc.arguments.insert(nvcc.arguments.end(),
                          {fmt::format("--generate-code=arch={},code={}", recipe.virtual_architecture, target.name()),
                           "--fatbin", scratch.path() / "edited.cup", "-o", scratch.path() / "edited.fatbin"});
    if (!ask(nvcc, longest_compilation).succeeded) return std::nullopt;
    return read_file(scratch.path() / "edited.fatbin", largest_device_image);
}

}  // namespace

bool has_only_edited_sources(const DebugBuild& build, const BuildRequest& request) {
    const Environment environment = with_variables_of(build.choices, request.environment);
    if (build.project != request.project || !build.environment ||
        !changed_variables(*build.environment, digests_of(environment)).empty())
        return false;
    bool has_edit = false;
    for (const Input& input : build.inputs) {
        if (!change_of(input)) continue;
        if (input.aspect != Input::Aspect::content || input.redo != Redo::build || !is_compiled_source(input.seen.file))
            return false;
        has_edit = true;
    }
    return has_edit;
}

DeviceFilePointer compile_edited_file(const DeviceFile& file, int architecture, const DebugBuild& build,
                                      const BuildListener& listener) {
    const Store store(build.project, build.python);
    const auto built = file.recipe_for(architecture);
    if (!built || !reads_only_users_files((built->nvcc.folder / built->source).lexically_normal(), store, build))
        return nullptr;
    KernelRecipe recipe = for_users_files(*built, store.source_copy());
    auto text = preprocess_for_gpu(recipe.nvcc, recipe.source, recipe.virtual_architecture);
    if (!text) return nullptr;
    recipe.preprocessed = std::move(*text);

    // The last is kept, for a restart.
    const DeviceTarget target = file.part_for(architecture).target;
    const std::string key = digest_of(recipe.preprocessed) + digest_of(target.name() + build.modules.native());
    std::string kept = read_file(store.edited_kernel(), largest_device_image).value_or("");
    if (!kept.starts_with(key)) {
        listener(Message{fmt::format("Compiling {}\n", relative_if_inside(recipe.source, build.project).string())});
        const auto image = compile_preprocessed(recipe, target);
        if (!image) return nullptr;
        replace_file(store.edited_kernel(), {kept = key + *image});
    }
    return std::make_shared<DeviceFile>(kept.substr(key.size()), std::move(recipe));
}

}  // namespace pycudadbg::core
