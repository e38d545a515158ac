// Takes each of gdb/api/requests.hpp to the part that does it.

#include "core/process/proc.hpp"
#include "gdb/target/job_parts.hpp"

namespace pycudadbg::gdb {
namespace request {
namespace {

class Server {
public:
    explicit Server(JobParts& job) : job_(job) {}

    void serve(const Restart& request) { job_.restart(request.options); }

    void serve(const Quit& request) {
        run().leave();
        const int signal = run().is_launched() ? request.signal : 0;
        job_.conclude({.status = {signal == 0 ? 0 : 128 + signal, signal}, .was_quit = true});
    }

    void serve(const RunToEnd& /*request*/) {
        if (!run().is_launched()) return serve(Quit{});
        try {
            job_.table.drop_all(run());
            serve(Continue{processes().number_in_view()});
        } catch (const core::RequestError&) {
            if (!processes().has_news()) throw;  // Otherwise it has been killed, which advance() will find.
        }
    }

    auto serve(const ListProcesses& /*request*/) { return processes().list(); }
    bool serve(const ViewProcess& request) { return processes().bring_into_view(request.process); }

    Breakpoint serve(const AddBreakpoint& request) { return job_.table.add(request.breakpoint, run()); }
    void serve(const EditBreakpoints& request) { job_.table.edit(request, run()); }
    void serve(const DeleteBreakpoints& request) { job_.table.remove(request.numbers, run()); }
    void serve(const DropBreakpoints& /*request*/) { job_.table.drop_all(run()); }
    void serve(const SetFilters& request) { job_.table.set_filters(request.filters, run()); }

    auto serve(const ExplainUnbound& request) {
        return job_.table.why_unbound(job_.table.breakpoints().at(request.number), run());
    }

    void serve(const IgnoreHits& request) {
        job_.table.breakpoints().require(request.numbers);
        for (const int number : request.numbers) stopped(request.process).ignore_breakpoint(number, request.count);
    }

    void serve(const Pause& request) {
        if (processes().is_empty()) processes().stop_at_start();
        processes().interrupt(request.process);
    }

    auto serve(const ListThreads& request) {
        if (request.with_places) return stopped(request.process).list_threads();
        const Process* process = processes().find(request.process);
        return process == nullptr ? std::vector<ThreadSummary>{} : process->list_threads();
    }

    void serve(const Continue& request) {
        stopped(request.process);
        processes().resume(request.process);
    }

    void serve(const Step& request) { at(request.frame).step(request); }
    void serve(const Move& request) { at(request.frame).move(request.kind, request.argument); }

    View serve(const ReadStack& request) { return at(request.frame).selection().view(); }

    View serve(const FindGpuThread& request) {
        Selection& selection = on_gpu(request.process).selection();
        selection.select_gpu_thread(request.from, request.coordinates);
        return selection.view();
    }

    auto serve(const SurveyKernels& request) { return on_gpu(request.process).survey_kernels(); }
    auto serve(const FindAllocation& request) { return stopped(request.process).find_allocation(request.address); }
    auto serve(const ListLibraries& request) { return stopped(request.process).list_libraries(); }

    View serve(const PopFrame& request) {
        Attachment& attachment = at(request.frame);
        attachment.commands().pop_frame(request.value);
        return attachment.selection().view();
    }

    View serve(const JumpInPython& request) {
        Attachment& attachment = at(request.frame);
        attachment.values().jump_in_python(request.line);
        return attachment.selection().view();
    }

    auto serve(const FindFunction& request) { return at(request.frame).commands().find_function(request.name); }

    void serve(const DebuggerCommand& request) {
        DebuggerCommands& commands = at(request.frame).commands();
        request.expressions ? commands.pass_expressions(request.command, *request.expressions)
                            : commands.pass_through(request.command);
    }

    auto serve(const Complete& request) { return at(request.frame).commands().complete(request.line); }

    auto serve(const ListPythonNames& request) { return values(request.frame).python_names(request.owner); }

    Value serve(const Evaluate& request) {
        Attachment& attachment = at(request.frame);
        attachment.commands().note_expression(request.expression);
        if (request.is_in_lines) return attachment.values().evaluate_in_lines(request.expression);
        return attachment.values().evaluate(request.expression, request.format);
    }

    auto serve(const ListVariables& request) {
        using Scope = ListVariables::Scope;
        Values& in_frame = values(request.frame);
        if (request.scope == Scope::globals) return in_frame.globals();
        if (request.scope == Scope::locals_as_they_lie) return in_frame.variables_as_they_lie();
        return in_frame.variables(request.scope == Scope::locals);
    }

    bool serve(const HasVariable& request) { return values(request.frame).has_variable(request.name); }
    auto serve(const CountParts& request) { return values(request.frame).count_parts(request.value); }
    auto serve(const ListParts& request) {
        return values(request.frame).parts(request.value, request.first, request.count);
    }
    Value serve(const Assign& request) { return values(request.frame).assign(request.path, request.expression); }
    Value serve(const Summarize& request) { return values(request.frame).summarize(request.expression); }
    auto serve(const SaveArray& request) { return values(request.frame).save(request.expression, request.file); }

private:
    [[nodiscard]] Run& run() const { return *job_.run; }
    [[nodiscard]] ProcessTree& processes() const { return run().processes(); }
    Values& values(const FrameId& frame) { return at(frame).values(); }

    Attachment& stopped(ProcessNumber number) {
        const Process* process = processes().find(number);
        if (process == nullptr || !process->is_at_shown_stop()) throw not_stopped();
        return *process->attachment();
    }

    Attachment& on_gpu(ProcessNumber number) {
        Attachment& attachment = stopped(number);
        attachment.use_gpu();
        return attachment;
    }

    // With that frame selected.
    Attachment& at(const FrameId& frame) {
        Attachment& attachment = stopped(frame.thread.process);
        attachment.selection().select(frame);
        return attachment;
    }

    JobParts& job_;
};

}  // namespace
}  // namespace request

std::any Job::serve(const request::Any& request) {
    const auto serve_one = [this]<class Request>(const Request& one) -> std::any {
        if constexpr (std::is_same_v<typename Request::Result, request::Done>) {
            request::Server(*parts_).serve(one);
            return request::Done{};
        } else {
            return typename Request::Result(request::Server(*parts_).serve(one));
        }
    };
    try {
        return std::visit(serve_one, request);
    } catch (const GpuNeeded& need) {
        parts_->run->processes().find(need.target)->take_gpu();
        return std::visit(serve_one, request);
    }
}

}  // namespace pycudadbg::gdb
