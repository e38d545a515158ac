// The part of the stand-in driver that numbers grids, keeps graphs and writes marks, as the real one was seen to.
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <string_view>
#include <vector>

using Word = std::uint64_t;

namespace {

constexpr int invalid_value = 1;

struct KernelNode {
    const char* function;
    std::array<unsigned, 7> sizes;
    void** parameters;
    std::array<Word, 3> unused;
};

// Only scale_kernel has parameters: a pointer, an int and a float.
struct Node {
    KernelNode kernel{};
    Node* before = nullptr;
    std::array<Word, 2> values{};
    std::array<void*, 3> parameters{};
};
using Graph = std::vector<Node*>;

struct Mark {
    Word work_before;
    Word* address;
    Word value;
};

bool numbers_grids = false;
std::array<Word, 64> context;
Word& launches_made = context[5];  // It keeps step with the ids until a graph is instantiated.
Word& last_grid_id = context[17];
Word id_of_probe = 0;
Word joins_in_graphs = 0;
Word work_queued = 0;
std::vector<Mark> marks;
Graph* captured = nullptr;
std::mutex queueing;  // Threads launch at once.

bool has_parameters(std::string_view kernel) { return kernel.ends_with("Pfif"); }

Node* add_node(Graph& graph, const KernelNode& kernel) {
    Node& node = *graph.emplace_back(new Node{kernel, graph.empty() ? nullptr : graph.back()});
    if (kernel.parameters == nullptr || !has_parameters(kernel.function)) return &node;
    auto* bytes = reinterpret_cast<char*>(node.values.data());
    node.parameters = {bytes, bytes + 8, bytes + 12};
    for (std::size_t i = 0; i < 3; ++i) std::memcpy(node.parameters[i], kernel.parameters[i], i == 0 ? 8 : 4);
    node.kernel.parameters = node.parameters.data();
    return &node;
}

}  // namespace

extern "C" {

// For the rest of the driver.
Word current_context() { return numbers_grids ? reinterpret_cast<Word>(context.data()) : 0xc0; }
void begin_graph() { captured = new Graph; }
void* end_graph() { return captured; }
void queue_replay() { ++work_queued; }

void queue_kernel(const char* function, std::array<unsigned, 7> sizes, void** parameters, bool is_captured) {
    if (!numbers_grids) return;
    if (is_captured) return static_cast<void>(add_node(*captured, {function, sizes, parameters, {}}));
    const std::scoped_lock lock(queueing);
    ++launches_made;
    ++last_grid_id;
    std::string_view(function) == "pycudadbg_read_grid_id" ? id_of_probe = last_grid_id : ++work_queued;
}

// For tests.
void pretend_grids_are_numbered() { numbers_grids = true; }
void pretend_graphs_have_joins(Word count) { joins_in_graphs = count; }
Word count_work() { return work_queued; }

Word take_hidden_grid_ids(Word count) {
    const std::scoped_lock lock(queueing);
    return last_grid_id += count;
}

void pretend_gpu_waits_for_debugger() {
    std::fprintf(stderr, "CUDA_DEVICE_WAITS_ON_EXCEPTION is set. Attach to PID %d.\n", getpid());
    pause();
}

// Launches and replays count from 1.
void pretend_gpu_is_in_work(Word number) {
    for (const Mark& mark : marks) {
        if (mark.work_before < number) *mark.address = mark.value;
    }
}

int cuModuleLoadData(Word* module, Word /*image*/) {
    *module = 0x500;
    return numbers_grids ? 0 : invalid_value;
}

int cuModuleGetGlobal_v2(Word** address, Word* /*size*/, Word /*module*/, const char* /*name*/) {
    *address = &id_of_probe;
    return 0;
}

int cuStreamCreate(Word* stream, unsigned /*flags*/) {
    *stream = 0x90;
    return numbers_grids ? 0 : invalid_value;
}

int cuMemcpyDtoHAsync_v2(void* to, const void* from, Word bytes, Word /*stream*/) {
    std::memcpy(to, from, bytes);
    return 0;
}

// Only the ordinal of its GPU is asked for.
int cuPointerGetAttribute(int* value, int /*attribute*/, Word /*address*/) {
    *value = 0;
    return 0;
}

int cuFuncGetParamInfo(const char* function, Word index, Word* offset, Word* size) {
    if (!numbers_grids || !has_parameters(function) || index > 2) return invalid_value;
    *offset = index == 0 ? 0 : 4 + 4 * index;
    *size = index == 0 ? 8 : 4;
    return 0;
}

int cuMemHostRegister_v2(void* /*start*/, Word /*size*/, unsigned /*flags*/) {
    return numbers_grids ? 0 : invalid_value;
}

int cuMemHostGetDevicePointer_v2(void** on_gpu, void* on_host, unsigned /*flags*/) {
    *on_gpu = on_host;
    return 0;
}

int cuStreamWriteValue64_v2(Word /*stream*/, Word* address, Word value, unsigned /*flags*/) {
    const std::scoped_lock lock(queueing);
    marks.push_back({work_queued, address, value});
    return 0;
}

int cuMemMap(Word /*start*/, Word /*size*/) { return 0; }
int cuMemUnmap(Word /*start*/, Word /*size*/) { return 0; }

int cuStreamGetCaptureInfo_v2(Word /*stream*/, int* status, Word* /*id*/, Graph** graph, Node*** last, Word* count) {
    if (captured == nullptr || captured->empty()) return invalid_value;
    *status = 1;
    *graph = captured;
    *last = &captured->back();
    *count = 1;
    return 0;
}

int cuGraphCreate(Graph** graph, unsigned /*flags*/) {
    *graph = new Graph;
    return 0;
}

int cuGraphAddKernelNode_v2(Node** node, Graph* graph, Word /*after*/, Word /*count*/, const KernelNode* kernel) {
    *node = add_node(*graph, *kernel);
    return 0;
}

int cuGraphGetNodes(const Graph* graph, Node** nodes, Word* count) {
    *count = graph->size();
    if (nodes != nullptr) std::copy(graph->begin(), graph->end(), nodes);
    return 0;
}

int cuGraphNodeGetDependencies_v2(const Node* node, Node** before, Word /*edges*/, Word* count) {
    *before = node->before;
    *count = node->before == nullptr ? 0 : 1;
    return 0;
}

int cuGraphNodeGetType(const Node* /*node*/, int* type) { return *type = 0; }

int cuGraphKernelNodeGetParams_v2(const Node* node, KernelNode* kernel) {
    *kernel = node->kernel;
    return 0;
}

int cuGraphInstantiateWithFlags(Graph** executable, const Graph* graph, Word /*flags*/) {
    *executable = new Graph(*graph);
    // Driver 580 takes one more id for most chains, but not for the interposer's short one.
    const bool is_interposers = graph->front()->kernel.parameters == nullptr;
    last_grid_id += graph->size() + (is_interposers ? 0 : 1 + joins_in_graphs);
    return 0;
}

int cuGraphExecUpdate_v2(Graph* executable, const Graph* graph, Word /*result*/) {
    *executable = *graph;
    return 0;
}

int cuGraphExecKernelNodeSetParams_v2(Graph* /*executable*/, Node* /*node*/, const KernelNode* /*kernel*/) { return 0; }
}
