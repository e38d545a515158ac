#include "core/crash/capture.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "core/crash/core_image.hpp"
#include "core/crash/crash_causes.hpp"
#include "core/python/object_text.hpp"
#include "core/python/variables.hpp"
#include "core/stack/handoffs.hpp"
#include "runtime/shared/protocol.hpp"

namespace pycudadbg::core {
namespace {

// Of each end of a stack.
constexpr std::size_t most_frames_kept = 1000;

struct Fault {
    user_regs_struct registers;
    std::string detail;
    std::optional<Address> address{};
};

std::optional<mcontext_t> context_at(const Memory& memory, Address context) {
    return load<mcontext_t>(memory, context + offsetof(ucontext_t, uc_mcontext));
}

// faulthandler and PyTorch's workers handle a fault by raising it again. The kernel left its context at the signal
// frame.
std::optional<mcontext_t> context_before_handler(const MachineStack& stack, const Memory& memory) {
    constexpr std::size_t deepest_handler = 8;
    for (std::size_t i = 1; i < std::min(stack.frames.size(), deepest_handler); ++i) {
        if (bare_frame(stack.frames[i]).function == "abort") break;
        const auto context = context_at(memory, stack.frames[i - 1].stack.begin);
        if (stack.frames[i].is_return_address || !context) continue;
        const auto saved = processor::registers_in(processor::interrupted_registers(*context, {}));
        if (saved[processor::program_counter] == stack.frames[i].pc.value &&
            saved[processor::stack_pointer] == stack.frames[i].stack.begin.value)
            return context;
    }
    return std::nullopt;
}

std::optional<Fault> read_fault(const Crash& crash, const StackSurvey& survey, const Memory& memory) {
    const auto given = load<protocol::Crash>(memory, crash.details);
    const auto information = given ? load<siginfo_t>(memory, {given->information}) : std::nullopt;
    auto context = given ? context_at(memory, {given->context}) : std::nullopt;
    if (!context || (!information && crash.signal != 0)) return std::nullopt;

    const auto registers = [&] {
        return processor::interrupted_registers(*context, processor::registers_of_pthread(given->pthread));
    };
    if (crash.signal == 0) return Fault{registers(), describe_sanitizer_error(memory, crash.details)};
    std::string detail = strsignal(crash.signal);
    const bool was_sent = information->si_code <= 0;
    if (was_sent && information->si_pid != number(survey.pid()))
        return Fault{registers(), fmt::format("{}, sent by process {}", detail, information->si_pid)};

    const auto original =
        was_sent
            ? context_before_handler(unwind(processor::registers_in(registers()), memory, survey.libraries()), memory)
            : context;
    context = original.value_or(*context);
    if (!original || (crash.signal != SIGSEGV && crash.signal != SIGBUS) || !processor::is_page_fault(*context))
        return Fault{registers(), detail};
    const Address address{processor::page_fault_address(*context)};
    return Fault{registers(), fmt::format("{} at address {:#x}", detail, address.value), address};
}

bool has_overflowed(const WalkedThread& thread, Address fault, ProcessId pid) {
    return thread.machine && !thread.machine->frames.empty() &&
           is_stack_overflow(pid, fault, thread.machine->frames.front().stack);
}

void keep_stack(const CoreImage& image, const MachineStack& stack) {
    constexpr std::uint64_t largest_frame = 1U << 20U;
    for (const MachineFrame& frame : stack.frames) {
        const Address start{frame.stack.begin.value - processor::red_zone_size};
        image.keep({start, std::min(frame.stack.end, start + largest_frame) + processor::page_size});
    }
}

// The attributes and items of objects, the nearest first, as for `self.layers[0].bias`. What is read is kept.
void keep_parts(const ObjectReader& reader, const CoreImage& image, std::vector<Address> objects) {
    constexpr std::size_t most_objects = 2000;
    constexpr std::uint64_t most_items = 64;
    std::set<Address> seen(objects.begin(), objects.end());
    std::set<std::string> classes;
    const auto add = [&](Address part) {
        if (objects.size() < most_objects && seen.insert(part).second) objects.push_back(part);
    };
    for (std::size_t done = 0; done < std::min(objects.size(), most_objects);) {
        const Address object = objects[done++];
        const auto type = reader.type_of(object);
        if (!type || type->kind == ObjectReader::Kind::module || type->kind == ObjectReader::Kind::type ||
            type->kind == ObjectReader::Kind::function)
            continue;
        describe_object(reader, {image}, object);
        // An attribute is looked for in the classes too.
        if (classes.insert(type->name).second) std::ignore = reader.class_attribute(object, "");
        if (type->kind == ObjectReader::Kind::dict) {
            for (const ObjectReader::Entry& entry : reader.entries(object, most_items)) add(entry.value);
        } else if (type->kind == ObjectReader::Kind::list || type->kind == ObjectReader::Kind::tuple) {
            std::ranges::for_each(
                reader.items(object, type->kind, 0, std::min(most_items, reader.length(object, type->kind))), add);
        } else if (type->kind == ObjectReader::Kind::other) {
            for (const NamedObject& attribute : reader.attributes(object)) add(attribute.object);
        }
    }
}

// What `info locals` and `print` will ask for.
void keep_variables(const CoreImage& image, const StackSurvey& survey, const Stack& stack, bool is_first_thread) {
    constexpr std::uint64_t most_of_frame = 4096;
    constexpr std::size_t most_frames = 100;
    std::size_t count = 0;
    std::vector<Address> users_objects;
    for (const Frame& frame : stack.frames) {
        if ((!frame.user && !is_first_thread) || ++count > most_frames) continue;
        if (frame.language != Language::python) {
            const Address start{frame.extent.begin.value - processor::red_zone_size};
            if (frame.user) image.keep_pointees({start, std::min(frame.extent.end, start + most_of_frame)}, 3);
            continue;
        }
        const ObjectReader reader(survey.python()->layout, image);
        auto variables = read_variables(reader, frame.python_frame, true);
        if (frame.user) std::ranges::move(read_globals(reader, frame.python_frame), std::back_inserter(variables));
        for (const NamedObject& variable : variables) {
            describe_object(reader, {image}, variable.object);
            if (!frame.user) continue;
            image.keep_pointee(variable.object, 2);
            users_objects.push_back(variable.object);
        }
    }
    if (is_first_thread && !users_objects.empty())
        keep_parts(ObjectReader(survey.python()->layout, image), image, std::move(users_objects));
}

void keep_globals(const CoreImage& image, const Library& library) {
    constexpr std::uint64_t most_of_segment = 1U << 20U;
    for (const auto& segment : library.file().load_segments()) {
        const Address start{library.load_bias() + segment.p_vaddr};
        if ((segment.p_flags & PF_W) != 0) image.keep({start, start + std::min(segment.p_memsz, most_of_segment)});
    }
}

void keep_data(const CoreImage& image, const StackSurvey& survey, const UserCode& user_code,
               const std::vector<ThreadSnapshot>& threads) {
    for (const ThreadSnapshot& thread : threads)
        keep_variables(image, survey, thread.stack, &thread == &threads.front());
    for (const auto& library : survey.libraries().loaded()) {
        if (user_code.owns(*library)) keep_globals(image, *library);
    }
    static_cast<void>(find_python_runtime(survey.libraries(), image));  // Its reader will ask for the same.
}

// As after a stack overflow.
void shorten(Stack& stack) {
    if (stack.frames.size() <= 2 * most_frames_kept) return;
    const std::size_t count = stack.frames.size() - 2 * most_frames_kept;
    stack.frames.erase(stack.frames.begin() + most_frames_kept, stack.frames.end() - most_frames_kept);
    for (Seam& seam : stack.seams) {
        if (seam.before_frame > most_frames_kept)
            seam.before_frame = std::max(seam.before_frame, most_frames_kept + count) - count;
    }
    stack.seams.insert(std::ranges::upper_bound(stack.seams, most_frames_kept, {}, &Seam::before_frame),
                       {most_frames_kept, fmt::format("{} frames are left out", count), true});
}

void add_backward_caller(std::vector<ThreadSnapshot>& threads) {
    const auto is_waiting = [](const ThreadSnapshot& thread) { return is_waiting_for_autograd(thread.stack); };
    const auto others = std::span(threads).subspan(1);
    if (!is_autograd_worker(threads.front().stack.frames) || std::ranges::count_if(others, is_waiting) != 1) return;
    const ThreadSnapshot& caller = *std::ranges::find_if(others, is_waiting);
    add_seam(threads.front().stack,
             fmt::format("for the backward pass that thread {} is waiting on", number(caller.id)));
    append(threads.front().stack, caller.stack);
}

Capture capture_threads(StackSurvey& survey, const UserCode& user_code, const std::optional<Crash>& crash, Depth depth,
                        std::vector<FrozenThread> threads) {
    const CoreImage image(survey.pid());
    Capture result;
    const auto fault = crash ? read_fault(*crash, survey, image) : std::nullopt;
    if (fault) {
        std::erase_if(threads, [&](const FrozenThread& thread) { return thread.id == crash->thread; });
        threads.insert(threads.begin(), {crash->thread, fault->registers});
        result.detail = fault->detail;
        for (const std::uint64_t value : processor::registers_in(fault->registers)) image.keep_pointee({value}, 2);
    }
    auto walked = survey.walk(threads, image);
    if (fault && fault->address && has_overflowed(walked.front(), *fault->address, survey.pid()))
        result.detail += stack_overflow_note;
    for (const WalkedThread& thread : walked) {
        if (thread.machine && depth == Depth::core_file) keep_stack(image, *thread.machine);
    }
    result.process = survey.describe(std::move(walked));
    if (threads.empty()) return result;

    for (ThreadSnapshot& thread : result.process.threads) shorten(thread.stack);
    if (depth == Depth::core_file) {
        keep_data(image, survey, user_code, result.process.threads);
        result.core_file = image.to_core_file(threads, crash ? crash->signal : 0);
    }
    add_backward_caller(result.process.threads);
    return result;
}

}  // namespace

Capture capture(StackSurvey& survey, const UserCode& user_code, const std::optional<Crash>& crash, Depth depth,
                const FindingSink& report) {
    Capture result;
    try {
        while_frozen(survey.pid(), [&](std::vector<FrozenThread> threads) {
            // Ids wrap around, so the main thread's need not be the least.
            std::ranges::stable_partition(
                threads, [&](const auto& thread) { return number(thread.id) == number(survey.pid()); });
            result = capture_threads(survey, user_code, crash, depth, std::move(threads));
        });
    } catch (const Error& failure) {
        for (const Finding& finding : failure.findings()) report(as_warning(finding));
        result = capture_threads(survey, user_code, crash, depth, {});
    }
    return result;
}

}  // namespace pycudadbg::core
