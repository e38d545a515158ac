#include "core/cuda/device_registry.hpp"

#include <algorithm>

#include "core/binary/device_image.hpp"
#include "core/process/memory.hpp"
#include "core/util/bytes.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

DeviceFilePointer keep_if_it_may_have_lines(std::string image) {
    const bool may_have_lines =
        container_size(image) > 0 || contains(image, image.starts_with(ELFMAG) ? ".debug_line" : ".loc");
    return may_have_lines ? std::make_shared<DeviceFile>(std::move(image)) : nullptr;
}

}  // namespace

bool DeviceFile::has_recipe() const {
    if (!has_recipe_) has_recipe_ = library_ && core::has_recipe(library_->file(), image_);
    return *has_recipe_;
}

std::optional<KernelRecipe> DeviceFile::recipe_for(int gpu) const {
    if (own_recipe_) return own_recipe_;
    return has_recipe() ? find_recipe(library_->file(), image_, part_for(gpu).target) : std::nullopt;
}

const DeviceFile::Part& DeviceFile::part_for(int gpu) const {
    if (const auto known = parts_.find(gpu); known != parts_.end()) return known->second;
    DeviceImage image =
        container_size(image_) > 0 ? image_in(image_, gpu) : DeviceImage{.content = std::string(image_)};
    return parts_.emplace(gpu, Part{image.target, DeviceModule(std::move(image.content))}).first->second;
}

void DeviceRegistry::add(std::uint64_t handle, Address image, const RecipeFinder& find_recipe) {
    loaded_[handle] = read(image, find_recipe);
}

void DeviceRegistry::add(std::uint64_t handle, const Path& file) {
    loaded_[handle] = keep_if_it_may_have_lines(read_file(file).value_or(""));
}

DeviceFilePointer DeviceRegistry::read(Address image, const RecipeFinder& find_recipe) {
    const ProcessMemory memory(pid_);
    image = start_of_device_image(memory, image);
    for (const LibraryPointer& library : libraries_.loaded()) {
        const std::uint64_t address = image.value - library->load_bias();
        const auto holds_it = [&](const Elf64_Phdr& segment) { return address - segment.p_vaddr < segment.p_filesz; };
        if (std::ranges::none_of(library->file().load_segments(), holds_it)) continue;
        const ElfFile::Section section = library->file().section(".nv_fatbin");
        const std::string_view rest = section.bytes.substr(std::min(address - section.address, section.bytes.size()));
        const std::string_view container = rest.substr(0, container_size(rest));
        if (!is_of_interest(*library) && classify_fat_binary(container) != DeviceCode::debuggable) return nullptr;
        if (container.empty()) break;
        return file_in(library, container);
    }
    std::string copy = copy_device_image(memory, image);
    if (expected_ && expected_->image() == copy) return expected_;
    if (auto recipe = find_recipe(copy)) return std::make_shared<DeviceFile>(std::move(copy), std::move(recipe));
    return keep_if_it_may_have_lines(std::move(copy));
}

bool DeviceRegistry::is_searched(const Library& library) const {
    return library.has_fat_binary() && is_of_interest(library);
}

bool DeviceRegistry::is_of_interest(const Library& library) const {
    const auto [verdict, is_new] = is_of_interest_.try_emplace(library.path());
    if (is_new) verdict->second = library.debug_info() != nullptr || user_code_.owns(library);
    return verdict->second;
}

DeviceFilePointer DeviceRegistry::file_in(const LibraryPointer& library, std::string_view container) {
    DeviceFilePointer& file = in_libraries_[container.data()];
    if (!file) file = std::make_shared<DeviceFile>(library, container);
    return file;
}

std::vector<DeviceFilePointer> DeviceRegistry::find(std::uint64_t handle, const std::string& kernel, int gpu) const {
    if (const auto known = loaded_.find(handle); known != loaded_.end())
        return known->second ? std::vector{known->second} : std::vector<DeviceFilePointer>{};
    auto files = loaded();
    std::erase_if(files, [&](const DeviceFilePointer& file) { return !file->part_for(gpu).module.has_kernel(kernel); });
    return files;
}

std::vector<DeviceFilePointer> DeviceRegistry::loaded() const {
    std::set<DeviceFilePointer> files;
    for (const auto& entry : loaded_) files.insert(entry.second);
    files.erase(nullptr);
    return {files.begin(), files.end()};
}

std::vector<DeviceFilePointer> DeviceRegistry::in_libraries() {
    std::vector<DeviceFilePointer> files;
    for (const LibraryPointer& library : libraries_.loaded()) {
        if (!is_searched(*library)) continue;
        for (const std::string_view container : library->device_containers())
            files.push_back(file_in(library, container));
    }
    return files;
}

}  // namespace pycudadbg::core
