#include "core/replay/module_images.hpp"

#include <algorithm>

#include "core/binary/device_image.hpp"

namespace pycudadbg::core {

// Null unless what is there cannot change.
const Mapping* ModuleImages::library_part_at(Address address) {
    const auto find = [&] {
        return std::ranges::find_if(mappings_, [&](const Mapping& mapping) { return mapping.range.contains(address); });
    };
    if (find() == mappings_.end()) mappings_ = read_mappings(pid_);
    const auto found = find();
    return found != mappings_.end() && !found->writable && is_shared_library_name(found->name) ? &*found : nullptr;
}

void ModuleImages::add(const RuntimeReport& report) {
    const auto& module = *report.as<protocol::ModuleLoaded>();
    const ProcessMemory memory(pid_);
    const Address image = start_of_device_image(memory, {module.image});
    remove(module.handle);
    if (const Mapping* library = image ? library_part_at(image) : nullptr) {
        places_[module.handle] = {image, library->name, module.is_library};
        return;
    }
    const Path copy = folder_.reserve("module");
    write_file(copy, {image ? copy_device_image(memory, image)
                            : read_file(report.library, largest_device_image).value_or("")});
    places_[module.handle] = {{}, copy, module.is_library};
}

void ModuleImages::remove(LentDriver::Handle handle) {
    const auto removed = places_.extract(handle);
    if (removed && !removed.mapped().in_library) remove_quietly(removed.mapped().file.parent_path());
    if (removed && removed.mapped().in_library) mappings_.clear();  // Its library may be going too.
}

ModuleImage ModuleImages::image_of(LentDriver::Handle function, const std::string& symbol, LentDriver& driver) const {
    using Handle = LentDriver::Handle;
    // The driver does not say which CUlibrary a function is from.
    const auto has_function = [&](const auto& entry) {
        if (!entry.second.is_library) return false;
        const auto kernel =
            driver.try_ask<Handle>("cuLibraryGetKernel", {driver.out(), entry.first, driver.text(symbol)});
        return kernel && driver.try_ask<Handle>("cuKernelGetFunction", {driver.out(), *kernel}) == function;
    };
    auto found = places_.find(driver.ask<Handle>("cuFuncGetModule", {driver.out(), function}));
    if (found == places_.end()) found = std::ranges::find_if(places_, has_function);
    if (found == places_.end())
        throw not_captured("its module was loaded by a way that pycudadbg does not see", "please report this");

    const Place& place = found->second;
    ModuleImage image = place.in_library
                            ? ModuleImage{copy_device_image(ProcessMemory(pid_), place.in_library), place.file}
                            : ModuleImage{read_file(place.file, largest_device_image).value_or(""), {}};
    if (image.bytes.empty()) throw not_captured("its module cannot be read, or is over 256 MiB", "please report this");
    return image;
}

}  // namespace pycudadbg::core
