#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/python/expressions.hpp"
#include "core/stack/declarations.hpp"
#include "gdb/api/events.hpp"
#include "gdb/stack/selection.hpp"
#include "gdb/symbols/thread_locals.hpp"
#include "gdb/values/fields.hpp"
#include "gdb/values/gpu_fence.hpp"
#include "gdb/values/handles.hpp"
#include "gdb/values/spans.hpp"

namespace pycudadbg::gdb {

// Throws core::RequestError if its device's memory is out of reach.
const core::Memory& readable_memory(const core::Array& array, const Readers& readers);

// The values of the selected C++ or kernel frame.
class NativeValues {
public:
    NativeValues(MiClient& debugger, Selection& selection, Symbols& symbols, const core::Libraries& libraries,
                 GpuFence& fence)
        : debugger_(debugger),
          selection_(selection),
          symbols_(symbols),
          fence_(fence),
          thread_locals_(debugger, symbols, libraries, selection.target()) {}

    Value evaluate(std::string_view expression, std::string_view format, const Readers& readers);
    std::vector<Value> variables(bool with_locals, const Readers& readers);
    std::optional<PlacedSpan> find_array(std::string_view expression, const Readers& readers);

    std::optional<Span> span_of(std::string_view expression);
    std::optional<std::vector<std::string>> fields_of(std::string_view expression);

    // gdb's text for the value of `expression`, which must have no side effects, as we show it.
    Value readable(const std::string& expression, std::string_view shown, const Readers& readers);

    void load_pretty_printers();

    // In a host frame, keeps the GPU's memory from being read as zeros meanwhile. Calls may nest.
    void with_fence(const std::function<void()>& work);

    // The expression as the debugger must be given it.
    std::string resolved(std::string_view expression);

private:
    struct Printed {
        std::string name;  // In the debugger's history.
        std::string text;
    };

    void prepare();
    [[nodiscard]] bool is_in_cython() const { return core::is_cython_source(selection_.frame().file); }
    std::string in_cpp(std::string_view expression, const Readers& readers);
    std::optional<core::Found> find_ourselves(std::string_view expression, const Readers& readers);
    std::vector<Value> as_in_cython(const std::vector<Value>& variables, const Readers& readers);
    Value evaluate_resolved(const std::string& text, std::string_view format, const Readers& readers);
    std::vector<Value> list_variables(bool with_locals, const Readers& readers);
    std::optional<PlacedSpan> find_resolved_array(const std::string& text, const Readers& readers);
    std::optional<Printed> print(std::string_view expression, std::string_view format);
    std::string print_span(const Span& span, std::string_view format, const Readers& readers);
    std::optional<PlacedSpan> place(const Span& span);
    Value thread_local_variable(const std::string& name, const Readers& readers);

    MiClient& debugger_;
    Selection& selection_;
    Symbols& symbols_;
    GpuFence& fence_;
    core::Declarations declarations_;
    ThreadLocals thread_locals_;
    std::optional<bool> has_pretty_printers_;
};

}  // namespace pycudadbg::gdb
