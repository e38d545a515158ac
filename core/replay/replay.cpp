#include "core/replay/replay.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/binary/function_name.hpp"
#include "core/build/project.hpp"
#include "core/cuda/cuda_names.hpp"
#include "core/replay/launch_sources.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

// Its folder is not left on the path, where it could hide a module of the user's.
constexpr const char* start_of_replayer =
    "import sys; sys.path.insert(0, sys.argv[1]); import pycudadbg_replayer as replayer; del sys.path[0]; "
    "replayer.main(sys.argv[2])";

Finding refusal_in(const Json& result) {
    const std::string kind = result.value("refusal", "");
    const std::string cause = result.value("cause", "");
    const std::string remedy = result.value("remedy", "");
    if (kind == "parameters") return parameters_changed(cause).finding();
    if (kind == "build") return cannot_rebuild(cause, remedy).finding();
    return error("replay.refused", "the launch cannot be replayed here: " + cause, remedy);
}

}  // namespace

UserCode user_code_for(const SavedCapture& capture, const Path& folder, std::vector<std::string> globs) {
    const CapturedLaunch& launch = capture.launch;
    UserCode user_code(is_folder(launch.project) ? launch.project : find_project(folder), std::move(globs));
    for (const Path& source : launch.sources) user_code.claim(source);
    return user_code;
}

Replay::Replay(CapturePointer capture, LaunchOptions surroundings, PrivateFolder& folder, const BuildListener& listener)
    : capture_(std::move(capture)),
      surroundings_(std::move(surroundings)),
      plan_file_(folder.reserve("plan.json")),
      result_file_(plan_file_.parent_path() / "result.json"),
      module_file_(capture_->module_file()) {
    choose_python();
    if (is_rebuilt()) build(folder, listener);
    find_origin();
    listener(Message{fmt::format("Replaying {}{}.\n", describe(capture_->launch, {.folder = surroundings_.folder}),
                                 is_rebuilt() ? ", with today's source" : "")});
}

// Any Python can replay. A build needs the packages that the program had.
void Replay::choose_python() {
    const Path& captured = capture_->launch.python;
    if (surroundings_.python.empty() && is_rebuilt() && is_file(captured)) surroundings_.python = captured;
    surroundings_.python = choose_interpreter(surroundings_.python, surroundings_.environment, surroundings_.folder);
}

void Replay::build(PrivateFolder& folder, const BuildListener& listener) {
    const CapturedLaunch& launch = capture_->launch;
    if (compiles_with_triton()) return;
    const bool is_prebuilt = !launch.library.empty() && sources_of_loaded_extension(launch.library).empty();
    if (!launch.is_users && is_prebuilt && surroundings_.project.empty())
        throw cannot_rebuild(fmt::format("it is from {}, which is not your code", launch.library.string()),
                             "replay it without --build, or name the project that builds it with --project");
    Path project = surroundings_.project;
    if (project.empty()) project = project_to_build(is_folder(launch.project) ? launch.project : surroundings_.folder);
    require_folder(project, "--project");
    todays_ = build_todays_kernel(
        *capture_, {project, surroundings_.python, surroundings_.environment, {}, surroundings_.is_build_cancelled},
        listener);
    module_file_ = folder.reserve("module");
    write_file(module_file_, {todays_.file->image()});
}

void Replay::find_origin() {
    const CapturedLaunch& launch = capture_->launch;
    origin_ = {launch.stack, launch.regions};
    for (const CapturedBuffer& buffer : launch.buffers) {
        if (buffer.allocation && buffer.allocation->kind == Allocation::Kind::block)
            origin_.allocations.push_back(*buffer.allocation);
    }
    for (const Path& source : launch.sources) {
        auto then = read_source_lines(capture_->copy_of(source));
        if (!then || then == read_source_lines(source)) continue;
        const auto lines = std::make_shared<const std::vector<std::string>>(std::move(*then));
        for (Frame& frame : origin_.stack.frames) {
            if (frame.file == source) frame.source = lines;
        }
        if (!is_rebuilt()) origin_.edited_sources[source] = lines;
    }
}

bool Replay::restores(const CapturedBuffer& buffer) const {
    if (buffer.kind != CapturedBuffer::Kind::variable || !is_rebuilt()) return true;
    return todays_.symbols.contains(buffer.symbol) && !(buffer.has_first_value && buffer.changed_chunks.empty());
}

LaunchOptions Replay::prepare_run(Extras extras) const {
    const CapturedLaunch& launch = capture_->launch;
    const bool tells_bounds = extras.sanitizer == "memcheck";
    Json plan = launch_json(launch);
    plan.update(
        {{"output", extras.output}, {"sanitizer", extras.sanitizer}, {"compiles_with_triton", compiles_with_triton()}});
    if (todays_.file) plan["kernel"] = todays_.symbol;
    for (std::size_t index = 0; const CapturedBuffer& buffer : launch.buffers) {
        Json& planned = plan["buffers"][index++];
        const bool is_out_of_bounds = tells_bounds && buffer.kind == CapturedBuffer::Kind::margin;
        planned["is_restored"] = restores(buffer) && !is_out_of_bounds;
        if (buffer.kind == CapturedBuffer::Kind::variable && is_rebuilt())
            planned["todays_symbol"] = todays_.symbols.contains(buffer.symbol) ? todays_.symbols.at(buffer.symbol) : "";
    }
    write_file(plan_file_, {json_text(plan)});
    remove_quietly(result_file_);

    // JSON cannot hold every path, so the replayer finds the capture through links.
    replace_link(plan_file_.parent_path() / "module", module_file_);
    replace_link(plan_file_.parent_path() / "memory", capture_->memory_file());

    LaunchOptions options = surroundings_;
    options.debug_build = DebugBuildUse::never;
    options.project = options.folder;
    options.target = {
        Target::Kind::code, {start_of_replayer, own_file("pycudadbg_replayer").parent_path(), plan_file_}, {"-B"}};
    if (!compiles_with_triton()) options.target.interpreter_flags = {"-B", "-I", "-S"};
    return options;
}

std::optional<Finding> Replay::problem() const {
    const Json result = Json::parse(read_file(result_file_).value_or(""), nullptr, false);
    if (!result.is_object())
        return error("replay.cut-short", "the replay was ended before its launch had", "see what was printed above");
    if (result.contains("refusal")) return refusal_in(result);
    const int fault = result.value("fault", 0);
    if (fault == 0) return std::nullopt;
    const std::string cause = "the replay faulted with " + cuda_result_name(fault);
    const std::string remedy = fmt::format("`{}` stops there", command_with(""));
    if (is_rebuilt() || capture_->launch.outcome != CapturedLaunch::Outcome::ended)
        return error("replay.fault", cause, remedy);
    return error(
        "replay.fault", cause + ", and the captured launch did not",
        remedy + ". If the address is outside the capture, the kernel has used memory to which it had no pointer");
}

BuildEvent Replay::conclusion() const {
    if (auto found = problem()) return std::move(*found);
    if (capture_->launch.outcome == CapturedLaunch::Outcome::ended)
        return Message{fmt::format("The launch has ended. To compare its output: {}\n", command_with("--check"))};
    const bool had_faulted = capture_->launch.outcome == CapturedLaunch::Outcome::faulted;
    return Message{fmt::format("The launch has ended{}. To look for overruns and races: {}\n",
                               had_faulted ? " without the captured fault" : "", command_with("--sanitize"))};
}

std::string Replay::command_with(std::string_view options) const {
    return replay_command(relative_if_inside(capture_->folder, surroundings_.folder), is_rebuilt(), options);
}

}  // namespace pycudadbg::core
