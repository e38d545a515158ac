#include "core/build/kernel_recipe.hpp"

#include <fmt/core.h>
#include <zstd.h>

#include <algorithm>

#include "core/binary/device_module.hpp"
#include "core/build/fingerprint.hpp"
#include "core/build/options.hpp"
#include "core/process/private_folder.hpp"
#include "core/util/rows.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

// Its rows are this with nvcc, its folder and the source; the options; the variables; and then each target with its
// virtual architecture. The source for that is in a section of its own, compressed with zstd.
constexpr std::string_view recipe_format = "kernel recipe 1";
constexpr std::uint64_t largest_source = 1U << 30U;
constexpr std::chrono::minutes patience{10};

std::string section_for(std::string_view container) { return ".pycudadbg.nvcc." + digest_of(container); }

std::string packed(std::string_view text) {
    std::string bytes(ZSTD_compressBound(text.size()), '\0');
    bytes.resize(ZSTD_compress(bytes.data(), bytes.size(), text.data(), text.size(), ZSTD_CLEVEL_DEFAULT));
    return bytes;
}

// Empty if it is damaged.
std::string unpacked(std::string_view bytes) {
    const std::uint64_t size = ZSTD_getFrameContentSize(bytes.data(), bytes.size());
    std::string text(size <= largest_source ? size : 0, '\0');
    return ZSTD_decompress(text.data(), text.size(), bytes.data(), bytes.size()) == size ? text : "";
}

bool shapes_device_code(const Argument& argument) {
    constexpr std::array of_outputs = {Role::operand,        Role::output,           Role::compiles_only,
                                       Role::lists_headers,  Role::header_list_file, Role::has_side_outputs,
                                       Role::generates_code, Role::language,         Role::library,
                                       Role::library_folder, Role::to_linker};
    return std::ranges::count(of_outputs, argument.role) == 0;
}

class RecipeWriter {
public:
    RecipeWriter(Command nvcc, const Environment& settings) : nvcc_(std::move(nvcc)), settings_(settings) {
        arguments_ = parse_arguments(Dialect::nvcc, std::exchange(nvcc_.arguments, {}));
        for (const Argument& argument : arguments_) {
            if (shapes_device_code(argument)) std::ranges::copy(argument.words, std::back_inserter(nvcc_.arguments));
        }
    }

    void add(std::string_view container) {
        const DeviceModule module(image_in(container, 0).content);
        const auto source = source_of(module);
        if (!source || module.kernels().empty()) return;
        const std::string section = section_for(container);
        std::string rows = encode_row({std::string(recipe_format), nvcc_.program, nvcc_.folder, *source}) +
                           encode_row(nvcc_.arguments) + encode_row(settings_.assignments());
        for (const DeviceTarget& target : targets_in(container)) {
            const std::string architecture = virtual_architecture(target);
            const std::string name = fmt::format("{}.{}", section, architecture);
            if (!sections_.contains(name) && !add_source(name, *source, architecture)) return;
            rows += encode_row({target.name(), architecture});
        }
        add_section(section, rows);
    }

    void write_into(const Path& output) const {
        const auto objcopy = nvcc_.environment.find_program("objcopy", nvcc_.folder);
        if (sections_.empty() || !objcopy) return;
        const Path draft = output.native() + ".with-recipes";
        Words arguments = {output, draft};
        for (const auto& [name, file] : sections_)
            arguments.push_back(fmt::format("--add-section={}={}", name, file.string()));
        // By a rename, as the output may be a hard link into ccache's store.
        if (ask({*objcopy, std::move(arguments)}, patience).succeeded) std::filesystem::rename(draft, output);
        remove_quietly(draft);
    }

private:
    [[nodiscard]] std::optional<Path> source_of(const DeviceModule& module) const {
        std::vector<Path> sources;
        for (const Argument& argument : arguments_) {
            if (argument.role == Role::operand && is_compiled_source(argument.value))
                sources.emplace_back(argument.value);
        }
        if (sources.size() > 1)
            std::erase_if(sources, [&](const Path& each) { return !module.has_source(each.filename()); });
        return sources.size() == 1 ? std::optional(sources.front()) : std::nullopt;
    }

    // -gencode can compile for one architecture what it assembles for another.
    [[nodiscard]] std::string virtual_architecture(const DeviceTarget& target) const {
        for (const Argument& argument : arguments_) {
            const auto start = argument.value.find("compute_");
            const bool is_named = contains(argument.value, target.name()) || !contains(argument.value, "code=");
            if (!target.is_ptx && argument.role == Role::generates_code && start != std::string::npos && is_named)
                return argument.value.substr(start, argument.value.find_first_of(",]\"", start) - start);
        }
        return DeviceTarget{true, target.architecture, target.features}.name();
    }

    bool add_source(const std::string& section, const Path& source, const std::string& architecture) {
        const auto content = preprocess_for_gpu(nvcc_, source, architecture);
        if (content) add_section(section, packed(*content));
        return content.has_value();
    }

    void add_section(const std::string& name, std::string_view content) {
        write_file(sections_[name] = scratch_.reserve("section"), {content});
    }

    Command nvcc_;
    const Environment& settings_;
    std::vector<Argument> arguments_;
    PrivateFolder scratch_;
    std::map<std::string, Path> sections_;
};

}  // namespace

std::optional<std::string> preprocess_for_gpu(Command nvcc, const Path& source,
                                              const std::string& virtual_architecture) {
    const PrivateFolder scratch;
    const Path text = scratch.path() / "source.ii";
    nvcc.arguments.insert(nvcc.arguments.end(),
                          {"-arch=" + virtual_architecture, "-E", "-Xcompiler=-dD", "-x", "cu", source, "-o", text});
    return ask(nvcc, patience).succeeded ? read_file(text, largest_source) : std::nullopt;
}

void embed_recipes(const Command& nvcc, const Environment& settings, const Path& output) {
    const auto file = ElfFile::open(output);
    if (!file) return;
    RecipeWriter writer(nvcc, settings);
    for (const std::string_view container : split_fat_binary(file->section(".nv_fatbin").bytes)) {
        if (!has_recipe(*file, container)) writer.add(container);
    }
    writer.write_into(output);
}

bool has_recipe(const ElfFile& library, std::string_view container) {
    return library.has_section(section_for(container));
}

std::optional<KernelRecipe> find_recipe(const ElfFile& library, std::string_view container,
                                        const DeviceTarget& target) {
    const std::string section = section_for(container);
    const Rows rows = decode_rows(library.section(section).bytes);
    if (rows.size() < 4 || rows[0].size() != 4 || rows[0][0] != recipe_format) return std::nullopt;
    const auto part = std::find_if(rows.begin() + 3, rows.end(),
                                   [&](const Row& row) { return row.size() == 2 && row[0] == target.name(); });
    if (part == rows.end()) return std::nullopt;
    const std::string& architecture = (*part)[1];
    return KernelRecipe{{rows[0][1], rows[1], Environment::from({rows[2].begin(), rows[2].end()}), rows[0][2]},
                        rows[0][3],
                        architecture,
                        unpacked(library.section(fmt::format("{}.{}", section, architecture)).bytes)};
}

}  // namespace pycudadbg::core
