#include "core/build/kernel_recipe.hpp"

#include <fmt/core.h>

#include <set>

#include "core/binary/fat_binary.hpp"
#include "core/build/fingerprint.hpp"
#include "core/util/at_exit.hpp"
#include "core/util/rows.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

constexpr std::string_view recipe_format = "kernel recipe 1";

std::string section_for(std::string_view container) { return ".pycudadbg.nvcc." + digest_of(container); }

std::string encode_recipe(const KernelRecipe& recipe) {
    const Command& nvcc = recipe.nvcc;
    return encode_row({std::string(recipe_format), nvcc.program, nvcc.folder, recipe.project, recipe.source_copy,
                       std::to_string(recipe.started.time_since_epoch().count())}) +
           encode_row(nvcc.arguments) + encode_row(nvcc.environment.assignments());
}

}  // namespace

void embed_recipe(const KernelRecipe& recipe, const Path& output) {
    const auto file = ElfFile::open(output);
    const auto objcopy = Environment::current().find_program("objcopy", ".");
    if (!file || !objcopy) return;
    std::set<std::string> sections;
    for (const std::string_view container : split_fat_binary(file->section(".nv_fatbin").bytes)) {
        if (!file->has_section(section_for(container))) sections.insert(section_for(container));
    }
    if (sections.empty()) return;

    const Path text = output.native() + ".recipe";
    const Path draft = output.native() + ".with-recipe";
    const AtExit tidy([&] {
        remove_quietly(text);
        remove_quietly(draft);
    });
    write_file(text, {encode_recipe(recipe)});
    Words arguments = {output, draft};
    for (const std::string& section : sections)
        arguments.push_back(fmt::format("--add-section={}={}", section, text.string()));
    // By a rename, as the output may be a hard link into ccache's store.
    if (ask({*objcopy, std::move(arguments)}, std::chrono::minutes(10)).succeeded)
        std::filesystem::rename(draft, output);
}

std::optional<KernelRecipe> find_recipe(const ElfFile& library, std::string_view container) {
    const Rows rows = decode_rows(library.section(section_for(container)).bytes);
    if (rows.size() < 3 || rows[0].size() != 6 || rows[0][0] != recipe_format) return std::nullopt;
    const Row& head = rows[0];
    using Time = std::filesystem::file_time_type;
    return KernelRecipe{{head[1], rows[1], Environment::from({rows[2].begin(), rows[2].end()}), head[2]},
                        Time(Time::duration(parse_number<Time::rep>(head[5]).value_or(0))),
                        head[3],
                        head[4]};
}

}  // namespace pycudadbg::core
