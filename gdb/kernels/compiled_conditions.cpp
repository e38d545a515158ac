#include "gdb/kernels/compiled_conditions.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "core/build/fingerprint.hpp"
#include "core/cuda/cuda_names.hpp"
#include "core/process/proc.hpp"
#include "core/util/expression.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::gdb {
namespace {

constexpr double debuggers_seconds_a_thread = 0.0006;  // See docs/performance.md.

std::string in_words(double seconds) {
    if (seconds < 1) return "under a second";
    if (seconds < 120) return fmt::format("about {:.0f} s", seconds);
    return seconds < 7200 ? fmt::format("about {:.0f} minutes", seconds / 60)
                          : fmt::format("about {:.0f} hours", seconds / 3600);
}

// PTX is assembled for the GPU at hand.
std::string target_name(const core::DeviceFile& file, int gpu) {
    const core::DeviceTarget target = file.part_for(gpu).target;
    return target.is_ptx ? fmt::format("{} on {}", target.name(), gpu) : target.name();
}

}  // namespace

std::string test_variable(const Breakpoint& breakpoint) {
    return fmt::format("__pycudadbg_test_{}_{}", breakpoint.number,
                       core::digest_of(breakpoint.location.condition).substr(0, 12));
}

core::Finding refusal_of_condition(const Breakpoint& breakpoint, std::string_view reason) {
    return core::error("breakpoint.bad-condition",
                       fmt::format("`{}` does not compile at {}: {}", breakpoint.location.condition,
                                   describe(breakpoint.location), reason),
                       "it is put just before that line, so it can use only what is declared by then");
}

CompiledConditions::CompiledConditions(const Parts& parts, core::ProcessId pid, const core::Libraries& libraries)
    : parts_(parts), pid_(pid), libraries_(libraries), traps_([this](const ConditionTraps::Test& test) {
          return is_current(test.breakpoint, test.condition) && spares_debugger(parts_.breakpoints.at(test.breakpoint));
      }) {}

core::Path CompiledConditions::copy_path_prefix() {
    if (copy_path_prefix_.empty()) copy_path_prefix_ = parts_.folder.reserve("kernel-copy-");
    return copy_path_prefix_;
}

bool CompiledConditions::is_current(int breakpoint, const std::string& condition) const {
    const auto& all = parts_.breakpoints.all();
    return all.contains(breakpoint) && all.at(breakpoint).enabled && all.at(breakpoint).location.condition == condition;
}

bool CompiledConditions::is_for_copies(const Breakpoint& breakpoint) const {
    const std::string& condition = breakpoint.location.condition;
    const auto fallback = fallbacks_.find(breakpoint.number);
    return is_enabled_ && !condition.empty() && breakpoint.command.empty() &&
           (fallback == fallbacks_.end() || fallback->second.condition != condition);
}

bool CompiledConditions::spares_debugger(const Breakpoint& breakpoint) const {
    return is_for_copies(breakpoint) && !interim_.contains(breakpoint.number);
}

void CompiledConditions::leave_to_debugger(const Breakpoint& breakpoint, std::string reason) {
    fallbacks_[breakpoint.number] = {breakpoint.location.condition, std::move(reason)};
    traps_.sync();
}

void CompiledConditions::tell_of_fallback(const Breakpoint& breakpoint) {
    if (is_for_copies(breakpoint) || std::exchange(fallbacks_.at(breakpoint.number).was_told, true)) return;
    parts_.listener(
        Message{fmt::format("cuda-gdb will test the condition of breakpoint {} one thread at a time, as {}.\n",
                            breakpoint.number, fallbacks_.at(breakpoint.number).reason)});
}

void CompiledConditions::tell_of_cost(const Breakpoint& breakpoint, std::uint64_t threads) {
    tell_of_fallback(breakpoint);
    if (is_for_copies(breakpoint)) {
        parts_.listener(Message{"In the launch that is running, cuda-gdb will test that one thread at a time.\n"});
    } else if (threads <= 10 * fallbacks_.at(breakpoint.number).threads_told) {
        return;
    } else {
        fallbacks_.at(breakpoint.number).threads_told = threads;
    }
    parts_.listener(
        Message{fmt::format("If all {} threads of this launch come to breakpoint {}, that takes {}.\n", threads,
                            breakpoint.number, in_words(static_cast<double>(threads) * debuggers_seconds_a_thread))});
}

CompiledConditions::Wanted CompiledConditions::wanted_in(const core::DeviceFile& file, int gpu) const {
    Wanted wanted;
    for (const auto& [number, breakpoint] : parts_.breakpoints.all()) {
        if (!may_be_in_kernel(breakpoint) || !is_for_copies(breakpoint) || breakpoint.has_bad_condition) continue;
        DevicePlaces places = find_places(breakpoint, file, gpu);
        if (!places.kernels.empty()) wanted[number] = {std::move(places.lines), breakpoint.location.condition};
    }
    return wanted;
}

bool CompiledConditions::is_ready(const core::DeviceFilePointer& file, int gpu) const {
    return wanted_in(*file, gpu).empty() || copy_of(file, gpu) != nullptr;
}

// One that has more will do if they can do no harm, as threads pass the traps that are not wanted.
const CompiledConditions::Copy* CompiledConditions::copy_of(const core::DeviceFilePointer& file, int gpu) const {
    std::map<int, std::string> conditions;
    for (const auto& [number, condition] : wanted_in(*file, gpu)) conditions[number] = condition.expression;
    const auto is_safe_extra = [&](const auto& entry) {
        return conditions.contains(entry.first)
                   ? conditions.at(entry.first) == entry.second
                   : core::is_repeatable(entry.second) && !core::may_follow_pointer(entry.second);
    };
    const auto found = std::ranges::find_if(copies_, [&](const Copy& copy) {
        return copy.file == file && copy.target == target_name(*file, gpu) &&
               std::ranges::includes(copy.conditions, conditions) &&
               std::ranges::all_of(copy.conditions, is_safe_extra);
    });
    return conditions.empty() || found == copies_.end() ? nullptr : &*found;
}

std::map<int, core::Finding> CompiledConditions::compile(const core::DeviceFilePointer& file, int gpu) {
    std::map<int, core::Finding> refusals;
    is_cancelled_ = false;
    while (!is_ready(file, gpu)) compile_or_sort_out(file, gpu, wanted_in(*file, gpu), refusals);
    traps_.sync();
    return refusals;
}

// Afterwards there is a copy, or fewer conditions are wanted.
void CompiledConditions::compile_or_sort_out(const core::DeviceFilePointer& file, int gpu, const Wanted& wanted,
                                             std::map<int, core::Finding>& refusals) {
    Breakpoint& first = parts_.breakpoints.at(wanted.begin()->first);
    try {
        return add_copy(file, gpu, wanted);
    } catch (const core::InvalidCondition& problem) {
        if (wanted.size() == 1) {
            first.has_bad_condition = true;
            refusals[first.number] = refusal_of_condition(first, problem.what());
        }
    } catch (const core::CannotCompile& problem) {
        if (wanted.size() == 1) leave_to_debugger(first, problem.what());
    }
    if (wanted.size() == 1) return;
    // The newest is the likeliest to be at fault.
    for (auto one = wanted.rbegin(); one != wanted.rend(); ++one) {
        compile_or_sort_out(file, gpu, {*one}, refusals);
        if (wanted_in(*file, gpu).size() < wanted.size()) return;
    }
    leave_to_debugger(first, "it does not compile beside the others in its file");
}

void CompiledConditions::add_copy(const core::DeviceFilePointer& file, int gpu, const Wanted& wanted) {
    if (!traps_.has_room_for(wanted.size())) throw core::CannotCompile("this run has had too many conditions");
    Copy copy{0, file, target_name(*file, gpu), {}, {}};
    for (const auto& [number, condition] : wanted) copy.conditions[number] = condition.expression;
    offer(std::move(copy), link(file, gpu, wanted));
}

core::KernelCopy CompiledConditions::link(const core::DeviceFilePointer& file, int gpu, const Wanted& wanted) {
    const core::DeviceModule& module = file->part_for(gpu).module;
    std::vector<core::KernelCondition> conditions;
    std::vector<std::string> variables;
    for (const auto& [number, condition] : wanted) {
        conditions.push_back(condition);
        variables.push_back(test_variable(parts_.breakpoints.at(number)));
    }
    if (std::ranges::all_of(variables, [&](const std::string& name) { return module.symbols().contains(name); }))
        return core::link_in_place(module, variables, traps_.size());
    if (is_python_kernel(*file, conditions.front().places))
        throw core::CannotCompile("the kernel that is launched was compiled without it");
    const core::DeviceFile& original = originals_.contains(file) ? *originals_.at(file) : *file;
    return core::link_copy(cubin_for(*file, gpu, conditions), original.part_for(gpu).module, conditions, traps_.size());
}

std::uint32_t CompiledConditions::offer(Copy copy, core::KernelCopy linked) {
    copy.number = static_cast<std::uint32_t>(copies_.size() + 1);
    core::write_file(copy_path_prefix().native() + std::to_string(copy.number), {linked.file});
    copy.kernels = std::move(linked.kernels);
    for (const auto& [number, condition] : copy.conditions) traps_.add({number, condition});
    return copies_.emplace_back(std::move(copy)).number;
}

std::pair<core::DeviceFilePointer, std::uint32_t> CompiledConditions::add_debug_form(
    const core::DeviceFilePointer& original, core::NvrtcRecipe recipe, int gpu) {
    is_cancelled_ = false;
    std::string cubin = nvrtc_compiler(recipe)->compile({});
    core::KernelCopy linked = core::link_copy(cubin, original->part_for(gpu).module, {}, 0);
    const auto form =
        std::make_shared<core::DeviceFile>(std::move(cubin), std::make_shared<core::NvrtcRecipe>(std::move(recipe)));
    originals_[form] = original;
    return {form, offer({.file = form, .target = {}, .conditions = {}, .kernels = {}}, std::move(linked))};
}

std::unique_ptr<core::ConditionCompiler> CompiledConditions::nvrtc_compiler(const core::NvrtcRecipe& recipe) {
    const auto& loaded = libraries_.loaded();
    const auto library = std::find_if(loaded.rbegin(), loaded.rend(), [](const core::LibraryPointer& each) {
        return each->path().filename().native().starts_with("libnvrtc.so");
    });
    if (library == loaded.rend()) throw core::CannotCompile("the program has not loaded libnvrtc.so");
    core::Command nvrtc{(*library)->path(),
                        {},
                        core::environment_of(pid_).only({"LD_LIBRARY_PATH", "TMPDIR"}),
                        core::link_target(core::proc_path(pid_, "cwd"))};
    return std::make_unique<core::NvrtcCompiler>(recipe, std::move(nvrtc), copy_path_prefix().parent_path(),
                                                 std::bind_front(&CompiledConditions::run_compiler, this));
}

const std::string& CompiledConditions::cubin_for(const core::DeviceFile& file, int gpu,
                                                 const std::vector<core::KernelCondition>& conditions) {
    std::string key = core::digest_of(file.image()) + target_name(file, gpu);
    for (const auto& [places, expression] : conditions) {
        for (const core::SourceLine& place : places)
            key += fmt::format("\n{}:{}:{}", place.file.string(), place.line, place.starts_function);
        key += " if " + expression;
    }
    if (const auto known = parts_.cubins.find(key); known != parts_.cubins.end()) return known->second;
    if (file.nvrtc_recipe() != nullptr)
        return parts_.cubins[key] = nvrtc_compiler(*file.nvrtc_recipe())->compile(conditions);
    const core::NvccCompiler compiler(file, gpu, copy_path_prefix().parent_path(),
                                      std::bind_front(&CompiledConditions::run_compiler, this));
    parts_.listener(Message{fmt::format("Compiling {} with its {}\n", compiler.source().filename().string(),
                                        conditions.size() == 1 ? "condition" : "conditions")});
    return parts_.cubins[key] = compiler.compile(conditions);
}

// The event loop runs meanwhile, so that the program's other threads are answered.
core::Answer CompiledConditions::run_compiler(const core::Command& command) {
    const core::Path log = copy_path_prefix().parent_path() / "compiler.log";
    const core::Descriptor nothing(core::checked(open("/dev/null", O_RDONLY | O_CLOEXEC), "/dev/null"));
    const core::Descriptor output = core::create_output_file(log);
    std::optional<core::Child> child;
    try {
        child.emplace(command, core::Child::Setup{.streams = {{0, nothing.get()}, {1, output.get()}, {2, output.get()}},
                                                  .own_session = true});
    } catch (const std::system_error& problem) {
        throw core::CannotCompile(core::cannot_launch(command, problem).cause);
    }
    // Its end is a SIGCHLD, which wakes the loop of any launch.
    while (!child->try_wait() && !is_cancelled_) parts_.loop.run_once();
    if (is_cancelled_) {
        killpg(core::number(child->pid()), SIGKILL);
        throw core::CannotCompile("its compilation was interrupted");
    }
    return {child->try_wait()->code == 0, core::read_file(log).value_or("")};
}

void CompiledConditions::on_loaded(std::uint32_t copy, int result) {
    if (copy == 0 || copy > copies_.size()) return;
    for (const auto& [number, condition] : copies_[copy - 1].conditions) {
        if (!is_current(number, condition)) continue;
        interim_.erase(number);
        if (result == 0) continue;
        leave_to_debugger(parts_.breakpoints.at(number),
                          fmt::format("a copy of the kernel cannot take its place in this launch ({})",
                                      core::cuda_result_name(result)));
    }
    traps_.sync();
}

}  // namespace pycudadbg::gdb
