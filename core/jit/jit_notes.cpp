#include "core/jit/jit_notes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/binary/device_image.hpp"
#include "core/build/fingerprint.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

// A program can compile without end.
constexpr std::size_t most_recipes_kept = 4096;

// The fields are the part of PyTorch, its version, and the cause.
Finding cannot_be_checked(std::span<const std::string> fields) {
    return warning("numbers.not-checked",
                   fmt::format("the {} of PyTorch {} cannot be checked: {}",
                               fields[0] == "torch" ? "operations" : "compiled kernels", fields[1], fields[2]),
                   "use PyTorch 2.7 or later, and please report this with its version");
}

}  // namespace

std::optional<JitSystem> JitSystem::in(std::span<const std::string> fields) {
    if (fields.size() < 8 || fields[0] != "system") return std::nullopt;
    const Way way = fields[4] == "each" ? Way::each : fields[4] == "all" ? Way::all : Way::unknown;
    return JitSystem{fields[1], fields[2], fields[3], way,
                     fields[5], fields[6], fields[7], {fields.begin() + 8, fields.end()}};
}

void JitNotes::take(const RuntimeReport& report, std::span<const std::string> fields) {
    if (fields.empty()) return;
    const std::string& topic = fields.front();
    const auto rest = fields.subspan(1);
    if (const auto system = JitSystem::in(fields)) systems_[system->name] = *system;
    if (topic == "not-checked" && rest.size() >= 3) report_(cannot_be_checked(rest));
    if (topic == "kernel") triton_.add(rest);
    if (topic == "generated") fused_.add_file(rest);
    if (topic == "fused") fused_.add_launch(rest);
    if (topic == "nvrtc-program" && !rest.empty()) take_part_of_program(report, rest);
    if (topic == "nvrtc" && being_loaded_.erase(report.thread) == 0 && !rest.empty()) {
        auto recipe = std::make_shared<NvrtcRecipe>();
        recipe->add(rest);
        compiled_.push_back({being_loaded_[report.thread] = std::move(recipe), ""});
    }
    if (compiled_.size() > most_recipes_kept) compiled_.pop_front();
}

// The field that starts with I has the address of what NVRTC has made.
void JitNotes::take_part_of_program(const RuntimeReport& report, std::span<const std::string> fields) {
    if (fields.size() < 2) return;
    if (programs_.size() > most_recipes_kept) programs_.clear();
    NvrtcRecipe& recipe = programs_[{report.pid, fields[0]}];
    if (fields[1].starts_with('S')) recipe = {};
    recipe.add(fields.subspan(1));
    if (!fields[1].starts_with('I')) return;
    const Address image{parse_number<std::uint64_t>(fields[1].substr(1), 16).value_or(0)};
    compiled_.push_back(
        {std::make_shared<NvrtcRecipe>(recipe), digest_of(copy_device_image(ProcessMemory(report.pid), image))});
}

std::shared_ptr<const NvrtcRecipe> JitNotes::recipe_for(OsThreadId thread, std::string_view image) {
    if (being_loaded_.contains(thread)) return being_loaded_.at(thread);
    if (compiled_.empty()) return nullptr;
    const auto found = std::ranges::find(compiled_.rbegin(), compiled_.rend(), digest_of(image), &Compiled::digest);
    return found == compiled_.rend() ? nullptr : found->recipe;
}

bool JitNotes::PlacedSource::is_users() const {
    return std::ranges::any_of(origins, [](const SourceLine& place) { return !place.file.empty(); });
}

const JitNotes::PlacedSource& JitNotes::place(const std::string& text, const EmbeddedSources::ImportedFiles& imported) {
    const std::string digest = digest_of(text);
    if (!placed_.contains(digest)) {
        const Path copy = folder_.reserve("generated.cu");
        write_file(copy, {text});
        placed_[digest] = {embedded_.origins_of(text, imported), copy};
    }
    return placed_.at(digest);
}

void JitNotes::annotate(Stack& stack) {
    const auto host =
        std::ranges::find_if(stack.frames, [](const Frame& frame) { return frame.language != Language::cuda; });
    const std::span kernel(stack.frames.begin(), host);
    if (!kernel.empty()) {
        triton_.correct_paths(kernel);
        find_lost_source(kernel);
    }
    const auto add_note = [&](std::string text) {
        if (std::ranges::count(stack.seams, text, &Seam::text) > 0) return;  // It came with the launch's record.
        const auto later = std::ranges::lower_bound(stack.seams, kernel.size(), {}, &Seam::before_frame);
        stack.seams.insert(later, {kernel.size(), std::move(text)});
    };
    if (is_autotuning(stack)) add_note("an autotuning run, which is only timed");
    if (auto lines = fused_.explain(stack, user_code_); !lines.empty()) add_note(std::move(lines));
}

// With lines that the program itself has asked for, NVRTC names a file that is gone, or never was.
void JitNotes::find_lost_source(std::span<Frame> kernel) {
    const Frame outermost = kernel.back();
    if (outermost.file.empty() || is_file(outermost.file)) return;
    const std::string name = outermost.function.substr(outermost.function.rfind(':') + 1);
    std::set<std::string> sources;
    for (const Compiled& each : compiled_) {
        if (contains(each.recipe->source, name)) sources.insert(each.recipe->source);
    }
    if (sources.size() != 1) return;
    const PlacedSource& placed = place(*sources.begin(), {});
    for (Frame& frame : kernel) {
        if (frame.file != outermost.file || frame.line < 1 || frame.line > std::ssize(placed.origins)) continue;
        const SourceLine& origin = placed.origins[static_cast<std::size_t>(frame.line) - 1];
        frame.file = origin.file.empty() ? placed.copy : origin.file;
        if (!origin.file.empty()) frame.line = origin.line;
    }
}

bool JitNotes::is_autotuning(const Stack& stack) const {
    return std::ranges::any_of(systems_, [&](const auto& entry) {
        return std::ranges::any_of(stack.frames, [&system = entry.second](const Frame& frame) {
            return frame.language == Language::python && !system.autotuners_file.empty() &&
                   has_tail(frame.file, system.autotuners_file) &&
                   frame.function.substr(frame.function.rfind('.') + 1) == system.autotuners_function;
        });
    });
}

bool JitNotes::is_generated(const Frame& frame) const {
    return is_inside(frame.file, folder_.path()) || fused_.is_generated(frame.file);
}

}  // namespace pycudadbg::core
