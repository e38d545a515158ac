#include "runtime/cuda/nvrtc_watch.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "runtime/support/channel.hpp"

namespace pycudadbg::runtime {
namespace {

using Program = void*;
using Texts = const char* const*;

constexpr int nvrtc_success = 0;

// More of one program's recipe, in the fields of core/jit/nvrtc_recipe.hpp.
class Note {
public:
    explicit Note(Program program) : stream_(open_memstream(&text_, &size_)) {
        if (stream_ != nullptr) std::fprintf(stream_, "nvrtc-program%c%p", 0, program);
    }
    Note(const Note&) = delete;
    Note& operator=(const Note&) = delete;
    ~Note() {
        std::array<char, 1> nothing{};
        if (stream_ != nullptr && std::fclose(stream_) == 0) ask(protocol::JitAsks{text_at({text_, size_})}, nothing);
        std::free(text_);
    }

    void add(char kind, const char* text) {
        if (stream_ != nullptr && text != nullptr) std::fprintf(stream_, "%c%c%s", 0, kind, text);
    }

private:
    char* text_ = nullptr;
    std::size_t size_ = 0;
    std::FILE* stream_;
};

template <auto watcher>
std::atomic<void*> real_function;

template <auto watcher, class... Arguments>
int call_real(Arguments... arguments) {
    return reinterpret_cast<decltype(watcher)>(real_function<watcher>.load())(arguments...);
}

int create_program(Program* program, const char* source, const char* name, int count, Texts headers, Texts names) {
    const int result = call_real<create_program>(program, source, name, count, headers, names);
    if (result != nvrtc_success) return result;
    Note note(*program);
    note.add('S', source);
    for (int i = 0; i < count; ++i) {
        note.add('N', names[i]);
        note.add('H', headers[i]);
    }
    return result;
}

int add_instance(Program program, const char* expression) {
    Note(program).add('E', expression);
    return call_real<add_instance>(program, expression);
}

int compile_program(Program program, int count, Texts options) {
    const int result = call_real<compile_program>(program, count, options);
    Note note(program);
    for (int i = 0; i < count && result == nvrtc_success; ++i) note.add('O', options[i]);
    return result;
}

template <bool is_ptx>
int get_image(Program program, char* image) {
    const int result = call_real<get_image<is_ptx>>(program, image);
    std::array<char, 24> address{};
    std::snprintf(address.data(), address.size(), "%p", static_cast<void*>(image));
    if (result == nvrtc_success) Note(program).add('I', address.data());
    return result;
}

template <auto watcher>
void* stand_in_for(void* function) {
    void* first = nullptr;
    const bool is_first = real_function<watcher>.compare_exchange_strong(first, function) || first == function;
    return is_first ? reinterpret_cast<void*>(watcher) : function;
}

struct Watch {
    std::string_view symbol;
    void* (*stand_in)(void* function);
};

constexpr auto watches = std::to_array<Watch>({
    {"nvrtcAddNameExpression", stand_in_for<add_instance>},
    {"nvrtcCompileProgram", stand_in_for<compile_program>},
    {"nvrtcCreateProgram", stand_in_for<create_program>},
    {"nvrtcGetCUBIN", stand_in_for<get_image<false>>},
    {"nvrtcGetPTX", stand_in_for<get_image<true>>},
});

}  // namespace

bool is_watched_in_nvrtc(const char* symbol) {
    return symbol[0] == 'n' && symbol[1] == 'v' && std::ranges::count(watches, symbol, &Watch::symbol) > 0;
}

void* watch_in_nvrtc(const char* symbol, void* function) {
    return function != nullptr ? std::ranges::find(watches, symbol, &Watch::symbol)->stand_in(function) : nullptr;
}

}  // namespace pycudadbg::runtime
