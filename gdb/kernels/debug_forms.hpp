#pragma once

#include "gdb/kernels/jit_orders.hpp"

namespace pycudadbg::gdb {

// The modules that one process has had from NVRTC, compiled again with -G. The interposer launches each as a copy, so
// the program and its caches never see it, and a kernel that has long been in use can have one too.
class DebugForms {
public:
    DebugForms(JitOrders& orders, CompiledConditions& conditions, const Listener& listener)
        : orders_(orders), conditions_(conditions), listener_(listener) {}

    [[nodiscard]] bool is_wanted(const core::DeviceFilePointer& file, const std::string& kernel) const {
        return file->nvrtc_recipe() != nullptr && orders_.is_wanted(file->nvrtc_recipe()->source, kernel);
    }
    [[nodiscard]] bool has_tried(const core::DeviceFilePointer& file) const { return forms_.contains(file); }
    // It runs the event loop.
    void compile(const core::DeviceFilePointer& file, const std::string& kernel, int gpu);

    struct Form {
        core::DeviceFilePointer file;
        std::uint32_t copy = 0;  // The one that has no conditions.
        std::string kernel{};    // For which it was made.
    };
    // Null if it has none.
    [[nodiscard]] const Form* of(const core::DeviceFilePointer& file) const;
    [[nodiscard]] std::vector<core::DeviceFilePointer> all() const;

    void on_loaded(std::uint32_t copy, int result);

private:
    JitOrders& orders_;
    CompiledConditions& conditions_;
    const Listener& listener_;
    std::map<core::DeviceFilePointer, Form> forms_;  // With no file if it has failed.
};

}  // namespace pycudadbg::gdb
