#include "runtime/cuda/marks.hpp"

#include "runtime/cuda/captures.hpp"
#include "runtime/cuda/intern_pool.hpp"
#include "runtime/cuda/launches.hpp"

namespace pycudadbg::runtime {
namespace {

using call_log::Launch;
constexpr auto in_any_order = std::memory_order_relaxed;

Context::Stream* stream_in(Context& context, std::uint64_t handle) {
    constexpr std::size_t most_probes = 16;
    for (std::size_t probe = 0; probe < most_probes; ++probe) {
        Context::Stream& stream = context.streams[(handle / 16 + probe) % context.streams.size()];
        std::uint64_t owner = stream.handle.load(in_any_order);
        if ((owner == 0 && stream.handle.compare_exchange_strong(owner, handle)) || owner == handle) return &stream;
    }
    return nullptr;
}

std::uint64_t bit_for(InternKey key) { return std::uint64_t{1} << key.value() % 64; }

// A mark costs about a ninth of a launch. It is due where one kernel comes again, as far as each launch has paid
// towards it: one in 8 if that is from another line or module, and one in 64 if it is from the same.
bool count_and_decide(const Launch& launch, Context::Stream& stream) {
    constexpr std::uint64_t price_for_new_site = 8;
    constexpr std::uint64_t price_for_same_site = 64;
    constexpr std::uint64_t most_debt = 4096;
    constexpr std::uint64_t kept_for_new_sites = 512;
    InternKey key(InternKey::Of::site);
    const std::uint64_t kernel = bit_for(key.add(static_cast<std::uint64_t>(launch.kernel)));
    const std::uint64_t site = bit_for(key.add(static_cast<std::uint64_t>(launch.stack)));
    const std::uint64_t debt = std::max<std::uint64_t>(stream.debt.load(in_any_order), 1) - 1;
    const std::uint64_t kernels = stream.kernels.load(in_any_order);
    const std::uint64_t sites = stream.sites.load(in_any_order);

    const bool is_new_site = (sites & site) == 0;
    const std::uint64_t price = is_new_site ? price_for_new_site : price_for_same_site;
    const bool is_paid = (kernels & kernel) != 0 && debt + price + (is_new_site ? 0 : kept_for_new_sites) <= most_debt;
    const bool is_due = is_paid || launch.kind == Launch::Kind::graph;
    stream.debt.store(is_paid && launch.kind != Launch::Kind::graph ? debt + price : debt, in_any_order);
    stream.kernels.store(is_due ? kernel : kernels | kernel, in_any_order);
    stream.sites.store(is_due ? site : sites | site, in_any_order);
    return is_due;
}

}  // namespace

void mark_if_due(const Launch& launch, std::uint64_t stream, Context& context, call_log::CallLog& log) {
    static DriverFunction<std::uint64_t, std::uint64_t, std::uint64_t, unsigned> write{"cuStreamWriteValue64_v2"};
    Context::Stream* counts = context.marks_on_gpu == 0 ? nullptr : stream_in(context, launch.stream);
    // A capture can begin through a function that we do not see.
    if (counts == nullptr || !count_and_decide(launch, *counts) || is_capturing(stream)) return;
    const std::size_t word = counts - context.streams.data();
    const std::uint64_t sequence =
        log_launch({.kind = Launch::Kind::mark,
                    .thread = launch.thread,
                    .index = static_cast<std::uint32_t>(context.index() * call_log::marks_in_page + word),
                    .context = launch.context,
                    .stream = launch.stream},
                   log);
    const int result = write(stream, context.marks_on_gpu + word * sizeof sequence, sequence + 1, 0);
    log_return(sequence, result, false, log);
}

}  // namespace pycudadbg::runtime
