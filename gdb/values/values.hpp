#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/python/expressions.hpp"
#include "gdb/python/agent.hpp"
#include "gdb/values/native_values.hpp"
#include "gdb/values/value_parts.hpp"

namespace pycudadbg::gdb {

// The values of the selected frame, in its language. Python's come from the agent if that holds the frame's thread,
// and otherwise from memory. What memory cannot tell is asked of the agent too, if that can visit the thread.
class Values {
public:
    struct AgentCalls {
        // Has it serve a request, in the thread that it holds or else in one that it can visit.
        std::function<Fields(Fields)> serve;
        std::function<bool(ThreadNumber)> can_visit;
    };

    Values(MiClient& debugger, Selection& selection, Stacks& stacks, Symbols& symbols, const core::Libraries& libraries,
           AgentCalls agent, GpuFence& fence, core::PrivateFolder& folder)
        : debugger_(debugger),
          selection_(selection),
          stacks_(stacks),
          agent_(std::move(agent)),
          native_(debugger, selection, symbols, libraries, fence),
          scratch_file_(folder.reserve("gpu-memory")) {}

    // `format` is empty, or as gdb's "/x".
    Value evaluate(std::string_view expression, std::string_view format);
    // A Python value in several lines if it is long.
    Value evaluate_in_lines(std::string_view expression);

    // These two are for a Python frame. With no `owner`, the names are those of variables.
    std::vector<std::string> python_names(std::string_view owner);
    void jump_in_python(int line);

    // The arguments come first.
    std::vector<Value> variables(bool with_locals);

    // These run no code in the program, unless that is the only way: for the frames of a traceback.
    std::vector<Value> variables_as_they_lie();
    std::vector<Value> globals();
    bool has_variable(std::string_view name);
    PartCount count_parts(const Value& value);
    std::vector<Value> parts(const Value& value, std::int64_t first, std::int64_t count);

    // Gives the new value.
    Value assign(const std::string& path, const std::string& expression);

    // The text, with each {expression} in it replaced by its value.
    std::string interpolate(std::string_view text);

    // Of a tensor, an array or `pointer@count`.
    Value summarize(std::string_view expression);
    SavedArray save(std::string_view expression, const core::Path& file);

    // What a function returned: an object, or gdb's text and its name for the value.
    std::string describe_python(core::Address object);
    std::string describe_native(const std::string& name, std::string_view shown);

    // For a command of the debugger's.
    std::string resolved(std::string_view expression);
    void load_pretty_printers() { native_.load_pretty_printers(); }

private:
    class Reading;

    void prepare_to_evaluate(std::string_view expression);
    [[nodiscard]] bool is_python() const { return selection_.frame().language == core::Language::python; }
    [[nodiscard]] bool is_in_python_kernel() const;
    [[nodiscard]] bool agent_holds_frame() const {
        return is_python() && selection_.frame().debugger_level.has_value();
    }
    std::vector<Value> ask_agent(std::string_view action, std::string_view text);
    [[nodiscard]] core::Address python_frame() const;
    [[nodiscard]] int agents_level() const;
    core::Found find_in_memory(std::string_view expression);
    // Nothing if it is for the agent.
    std::optional<core::Found> find_without_agent(std::string_view expression);
    std::optional<core::Array> find_python_array(std::string_view expression);
    void use_array(std::string_view expression,
                   const std::function<void(const core::Array&, const core::Memory&)>& use);

    MiClient& debugger_;
    Selection& selection_;
    Stacks& stacks_;
    AgentCalls agent_;
    NativeValues native_;
    core::Path scratch_file_;
};

}  // namespace pycudadbg::gdb
