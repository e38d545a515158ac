// Stands in for the CUDA driver in a capture and its replay. Its memory is the host's. It loads real modules for their
// variables, and does on the CPU what add_rows in captured.cu does.
#include <elf.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <string>
#include <string_view>
#include <vector>

using Word = std::uint64_t;

namespace {

constexpr int invalid_value = 1;
constexpr int not_found = 500;
constexpr int not_ready = 600;
constexpr int illegal_address = 700;

struct Module {
    std::map<std::string, std::string> variables;
};

struct Function {
    Module* module;
    std::string name;
};

struct Arguments {
    int count;
    const float* const* rows;
    const float* offset;
    float* out;
    int n;
};
constexpr std::array<std::array<Word, 2>, 4> parameter_places = {{{0, 16}, {16, 8}, {24, 8}, {32, 4}}};

// A CUDA_KERNEL_NODE_PARAMS.
struct KernelNode {
    const Function* function;
    std::array<unsigned, 7> sizes;
    void** parameters;
    std::array<Word, 3> unused;
};

// A graph is a chain. Clones share their nodes.
struct Node {
    KernelNode kernel{};
    Arguments arguments{};
    std::array<void*, parameter_places.size()> parameters{};
};
using Graph = std::vector<Node*>;

std::map<Word, Word> mapped;  // Sizes by their starts.
Graph* recording = nullptr;
int fault = 0;
bool is_hung = false;

Word setting(const char* name, Word usual) {
    const char* value = std::getenv(name);
    return value == nullptr ? usual : std::strtoull(value, nullptr, 0);
}

template <class T>
T* pointer_to(Word address) {
    return reinterpret_cast<T*>(address);  // NOLINT(*-int-to-ptr): that is what a GPU's address is here
}

Word reserve(Word wish, Word size) {
    return reinterpret_cast<Word>(
        mmap(pointer_to<void>(wish), size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
}

bool is_mapped(const void* pointer) {
    const auto later = mapped.upper_bound(reinterpret_cast<Word>(pointer));
    return later != mapped.begin() &&
           reinterpret_cast<Word>(pointer) - std::prev(later)->first < std::prev(later)->second;
}

Arguments arguments_in(void* const* parameters) {
    Arguments arguments{};
    for (const auto& [offset, size] : parameter_places)
        std::memcpy(reinterpret_cast<char*>(&arguments) + offset, *parameters++, size);
    return arguments;
}

void add_rows(const Function& function, const Arguments& given) {
    auto& variables = function.module->variables;
    is_hung = is_hung || given.count < 0;
    if (is_hung) std::ofstream("hung").flush();
    for (int i = 0; i < given.n && fault == 0; ++i) {
        float sum = *given.offset;
        for (int row = 0; row < given.count && fault == 0; ++row) {
            fault = is_mapped(given.rows[row] + i) ? 0 : illegal_address;
            if (fault == 0) sum += given.rows[row][i];
        }
        given.out[i] = *reinterpret_cast<const float*>(variables.at("gain").data()) * sum;
    }
    ++*reinterpret_cast<unsigned*>(variables.at("launches").data());
}

int launch(const Function* function, void** parameters) {
    if (function->name.find("add_rows") == std::string::npos) return fault;
    if (recording == nullptr) {
        add_rows(*function, arguments_in(parameters));
        return 0;
    }
    Node& node = *recording->emplace_back(new Node{.arguments = arguments_in(parameters)});
    std::ranges::transform(parameter_places, node.parameters.begin(),
                           [&](const auto& place) { return reinterpret_cast<char*>(&node.arguments) + place[0]; });
    node.kernel = {function, {1, 1, 1, 1, 1, 1, 0}, node.parameters.data(), {}};
    return 0;
}

template <class T>
int answer(T* to, T value) {
    *to = value;
    return 0;
}

int copy(void* to, const void* from, Word size) {
    if (fault == 0) std::memcpy(to, from, size);
    return fault;
}

}  // namespace

extern "C" {

int cuInit() { return 0; }
int cuCtxSetCurrent() { return 0; }
int cuCtxPushCurrent_v2() { return 0; }
int cuCtxPopCurrent_v2() { return 0; }
int cuCtxRecordEvent() { return 0; }
int cuEventCreate() { return 0; }
int cuEventQuery() { return 0; }
int cuEventDestroy_v2() { return 0; }
int cuStreamDestroy_v2() { return 0; }
int cuMemSetAccess() { return 0; }
int cuMemCreate() { return 0; }
int cuGraphDestroy() { return 0; }
int cuGraphExecDestroy() { return 0; }
int cuGraphExecKernelNodeSetParams_v2() { return 0; }
int cuCtxSynchronize() { return fault; }
int cuStreamSynchronize() { return fault; }
int cuStreamQuery() { return is_hung ? not_ready : fault; }

int cuDriverGetVersion(int* version) { return answer(version, static_cast<int>(setting("FAKE_CUDA_VERSION", 13000))); }
int cuDeviceGetCount(int* count) { return answer(count, 1); }
int cuCtxGetDevice(int* device) { return answer(device, 0); }
int cuCtxGetCurrent(Word* context) { return answer<Word>(context, 0xc0); }
int cuDevicePrimaryCtxRetain(Word* context) { return cuCtxGetCurrent(context); }
int cuCtxGetLimit(Word* limit) { return answer<Word>(limit, 1024); }
int cuGetErrorName(int /*result*/, const char** name) { return answer(name, "CUDA_ERROR"); }

int cuDeviceComputeCapability(int* major, int* minor) {
    *minor = 0;
    return answer(major, static_cast<int>(setting("FAKE_MAJOR", 9)));
}

int cuMemAddressReserve(Word* address, Word size, Word /*alignment*/, Word wish) {
    // The first so many processes of a replay find their addresses taken.
    const bool is_taken = setting("PYCUDADBG_REPLAY_TRIES", 1) <= setting("FAKE_UNLUCKY_TRIES", 0);
    return answer(address, reserve(is_taken ? 0 : wish, size));
}

int cuMemAddressFree(void* address, Word size) { return munmap(address, size); }

int cuMemMap(Word address, Word size) {
    mapped[address] = size;
    return mprotect(pointer_to<void>(address), size, PROT_READ | PROT_WRITE);
}

int cuMemAlloc_v2(Word* address, Word size) {
    static Word next = 0x7000'0000'0000;
    *address = reserve(next, size);
    next += size + (64U << 20U);
    mapped[*address] = size;
    return mprotect(pointer_to<void>(*address), size, PROT_READ | PROT_WRITE);
}

int cuMemAllocHost_v2(void** address, Word size) { return answer(address, std::malloc(size)); }
int cuMemcpyAsync(void* to, const void* from, Word size) { return copy(to, from, size); }
int cuMemcpyHtoD_v2(void* to, const void* from, Word size) { return copy(to, from, size); }
int cuMemcpyDtoH_v2(void* to, const void* from, Word size) { return copy(to, from, size); }

int cuMemsetD8_v2(void* to, unsigned char value, Word size) {
    std::memset(to, value, size);
    return 0;
}

// Its cubin must not be compressed.
int cuModuleLoadData(Module** module, const char* image) {
    while (std::memcmp(image, ELFMAG, SELFMAG) != 0) ++image;
    const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(image);
    const auto* sections = reinterpret_cast<const Elf64_Shdr*>(image + header.e_shoff);
    const auto& table =
        *std::ranges::find(sections, sections + header.e_shnum, Elf64_Word{SHT_SYMTAB}, &Elf64_Shdr::sh_type);
    const auto* symbols = reinterpret_cast<const Elf64_Sym*>(image + table.sh_offset);
    *module = new Module;
    for (const Elf64_Sym* symbol = symbols; symbol < symbols + table.sh_size / sizeof *symbol; ++symbol) {
        if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC || symbol->st_size == 0 || symbol->st_shndx == 0) continue;
        const Elf64_Shdr& section = sections[symbol->st_shndx];
        std::string& value = (*module)->variables[image + sections[table.sh_link].sh_offset + symbol->st_name];
        value.resize(symbol->st_size);
        if (section.sh_type != SHT_NOBITS)
            std::memcpy(value.data(), image + section.sh_offset + symbol->st_value, value.size());
    }
    return 0;
}

int cuModuleGetGlobal_v2(void** address, Word* size, Module* module, const char* name) {
    if (!module->variables.contains(name)) return not_found;
    *address = module->variables[name].data();
    return answer(size, module->variables[name].size());
}

int cuModuleGetFunction(Function** function, Module* module, const char* name) {
    return answer(function, new Function{module, name});
}
int cuFuncGetModule(Module** module, const Function* function) { return answer(module, function->module); }
int cuFuncGetName(const char** name, const Function* function) { return answer(name, function->name.c_str()); }
int cuFuncGetAttribute(int* value) { return answer(value, 0); }

int cuFuncGetParamInfo(const Function* function, Word index, Word* offset, Word* size) {
    if (function->name.find("add_rows") == std::string::npos || index >= parameter_places.size()) return invalid_value;
    *offset = parameter_places[index][0];
    return answer(size, parameter_places[index][1]);
}

int cuLaunchKernel(const Function* function, Word /*grid_x*/, Word /*grid_y*/, Word /*grid_z*/, Word /*x*/, Word /*y*/,
                   Word /*z*/, Word /*shared*/, Word /*stream*/, void** parameters) {
    return launch(function, parameters);
}

int cuLaunchKernelEx(Word /*configuration*/, const Function* function, void** parameters) {
    return launch(function, parameters);
}

int cuStreamIsCapturing(Word /*stream*/, int* status) { return answer(status, recording == nullptr ? 0 : 1); }
int cuStreamBeginCapture_v2() { return answer(&recording, new Graph); }

int cuStreamEndCapture(Word /*stream*/, Graph** graph) {
    *graph = recording;
    return answer<Graph*>(&recording, nullptr);
}

int cuStreamGetCaptureInfo_v2(Word /*stream*/, int* /*status*/, Word* /*id*/, Graph** graph, Node*** last,
                              Word* count) {
    *graph = recording;
    *last = &recording->back();
    return answer<Word>(count, 1);
}

int cuGraphClone(Graph** clone, const Graph* graph) { return answer(clone, new Graph(*graph)); }
int cuGraphInstantiateWithFlags(Graph** executable, const Graph* graph) {
    return answer(executable, new Graph(*graph));
}
int cuGraphNodeGetType(const Node* /*node*/, int* type) { return answer(type, 0); }
int cuGraphKernelNodeGetParams_v2(const Node* node, KernelNode* kernel) { return answer(kernel, node->kernel); }

Graph* last_searched = nullptr;  // It is the one from which a node is then removed.

int cuGraphNodeFindInClone(Node** twin, Node* node, Graph* clone) {
    last_searched = clone;
    return answer(twin, node);
}

int cuGraphDestroyNode(Node* node) { return std::erase(*last_searched, node) == 1 ? 0 : invalid_value; }

int cuGraphGetNodes(const Graph* graph, Node** nodes, Word* count) {
    if (nodes != nullptr) std::ranges::copy(*graph, nodes);
    return answer(count, graph->size());
}

int cuGraphGetEdges_v2(const Graph* graph, Node** from, Node** to, Word /*data*/, Word* count) {
    std::copy(graph->begin(), graph->end() - 1, from);
    std::copy(graph->begin() + 1, graph->end(), to);
    return answer(count, graph->size() - 1);
}

int cuGraphLaunch(const Graph* graph) {
    for (const Node* node : *graph) add_rows(*node->kernel.function, node->arguments);
    return 0;
}
}
