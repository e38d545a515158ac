#pragma once

#include "core/binary/device_module.hpp"
#include "core/binary/library.hpp"
#include "core/build/kernel_recipe.hpp"
#include "core/jit/nvrtc_recipe.hpp"
#include "core/stack/user_code.hpp"

namespace pycudadbg::core {

// A file of device code, in a library or as a program gave it to the driver. It is read when it is first asked about.
class DeviceFile {
public:
    DeviceFile(LibraryPointer library, std::string_view container) : library_(std::move(library)), image_(container) {}
    explicit DeviceFile(std::string image, std::shared_ptr<const NvrtcRecipe> recipe = nullptr)
        : owned_(std::move(image)), image_(owned_), nvrtc_recipe_(std::move(recipe)) {}
    DeviceFile(std::string image, KernelRecipe recipe)
        : owned_(std::move(image)), image_(owned_), own_recipe_(std::move(recipe)), has_recipe_(true) {}
    DeviceFile(const DeviceFile&) = delete;
    DeviceFile& operator=(const DeviceFile&) = delete;

    [[nodiscard]] const LibraryPointer& library() const { return library_; }  // It may be null.
    [[nodiscard]] std::string_view image() const { return image_; }
    [[nodiscard]] bool is_debuggable() const { return classify_fat_binary(image_) == DeviceCode::debuggable; }
    [[nodiscard]] bool has_recipe() const;
    [[nodiscard]] std::optional<KernelRecipe> recipe_for(int gpu) const;
    [[nodiscard]] const NvrtcRecipe* nvrtc_recipe() const { return nvrtc_recipe_.get(); }  // It may be null.

    // The part of it that runs on this architecture, or with 0 the newest.
    struct Part {
        DeviceTarget target;
        DeviceModule module;
    };
    [[nodiscard]] const Part& part_for(int gpu) const;

private:
    LibraryPointer library_;
    std::string owned_;
    std::string_view image_;
    std::shared_ptr<const NvrtcRecipe> nvrtc_recipe_;
    std::optional<KernelRecipe> own_recipe_;  // Otherwise its library has any.
    mutable std::map<int, Part> parts_;
    mutable std::optional<bool> has_recipe_;
};

using DeviceFilePointer = std::shared_ptr<const DeviceFile>;

// The device modules that one process has loaded. It keeps the code of those that can have lines of the user's: not
// PyTorch's, nor what has neither a line table nor a recipe.
class DeviceRegistry {
public:
    DeviceRegistry(ProcessId pid, const Libraries& libraries, const UserCode& user_code)
        : pid_(pid), libraries_(libraries), user_code_(user_code) {}

    using RecipeFinder = std::function<std::shared_ptr<const NvrtcRecipe>(std::string_view image)>;

    // The program must be waiting in that call, as it may free the image afterwards.
    void add(std::uint64_t handle, Address image, const RecipeFinder& find_recipe);
    void add(std::uint64_t handle, const Path& file);
    // One that we have made, and whose image the program will be given.
    void expect(DeviceFilePointer file) { expected_ = std::move(file); }
    void remove(std::uint64_t handle) { loaded_.erase(handle); }

    // Those that the kernel may be in. The driver does not always give a handle that the program was given.
    [[nodiscard]] std::vector<DeviceFilePointer> find(std::uint64_t handle, const std::string& kernel, int gpu) const;

    [[nodiscard]] std::vector<DeviceFilePointer> loaded() const;
    // Loaded or not, as the CUDA runtime loads each only for its first launch.
    std::vector<DeviceFilePointer> in_libraries();

    // Not all are, as to look at each file in PyTorch's and NVIDIA's libraries would read hundreds of megabytes.
    [[nodiscard]] bool is_searched(const Library& library) const;

private:
    [[nodiscard]] bool is_of_interest(const Library& library) const;
    DeviceFilePointer file_in(const LibraryPointer& library, std::string_view container);
    DeviceFilePointer read(Address image, const RecipeFinder& find_recipe);

    ProcessId pid_;
    const Libraries& libraries_;
    const UserCode& user_code_;
    DeviceFilePointer expected_;
    std::map<std::uint64_t, DeviceFilePointer> loaded_;  // By handle. Null if it is of no interest.
    std::map<const char*, DeviceFilePointer> in_libraries_;
    mutable std::map<Path, bool> is_of_interest_;
};

}  // namespace pycudadbg::core
