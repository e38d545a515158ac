#include "core/numbers/nan_watch.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/numbers/summaries.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {

NanWatch::NanWatch(CheckedProcess process, const NanOptions& options, const Invocation& invocation, Pace pace)
    : reader_(std::move(process), call_log::OperationLog::Purpose::nans),
      judge_(reader_.raw(), options),
      invocation_(invocation) {
    reader_.raw().finds_infinities = options.finds_infinities;
    reader_.raw().waits_for_each = pace == Pace::in_step;
}

std::optional<BadNumber> NanWatch::read(std::optional<int> rank, bool has_ended) {
    while (const auto operation = reader_.next(has_ended)) {
        if (const auto found = judge_.take(*operation)) return describe(*found, rank);
    }
    return std::nullopt;
}

Birth NanWatch::describe(const CheckedOperation& operation, const CheckedTensor& output,
                         call_log::Special special) const {
    const bool is_nan = special == call_log::Special::nan;
    const scan::Specials specials = specials_in(output.tally.value_or(scan::Tally{}), special);
    Birth birth{.is_nan = is_nan,
                .place = place_of(operation, reader_),
                .output = summary_of(output),
                .first_index = ~specials.first_flipped,
                .least_made = specials.new_count};
    for (const CheckedTensor& tensor : operation.tensors) {
        if (tensor.role != CheckedTensor::Role::input) continue;
        const TensorSummary& input = birth.inputs.emplace_back(summary_of(tensor));
        birth.least_made -= std::min(birth.least_made, is_nan ? input.nans : input.infinities);
    }
    return birth;
}

BadNumber NanWatch::describe(const FoundBirth& found, std::optional<int> rank) const {
    constexpr std::size_t most_infinities = 2;
    const CheckedOperation& operation = found.operation;
    const CheckedProcess& process = reader_.process();
    const CheckedTensor& output = *std::ranges::find(operation.tensors, found.output, &CheckedTensor::sequence);
    BadNumber bad{.birth = describe(operation, output, found.special),
                  .thread = OsThreadId{operation.thread},
                  .has_outlasted_scaling = found.has_outlasted_scaling,
                  .launches = operation.launches,
                  .capture_command =
                      capture_command_for(operation, {process.log, process.user_code, process.jit, invocation_, rank})};
    for (const auto& source : std::span(found.infinities).first(std::min(found.infinities.size(), most_infinities))) {
        Birth& birth = bad.infinities.emplace_back(
            describe(source->operation, source->operation.tensors.at(source->output), call_log::Special::infinity));
        birth.way = source->is_received() ? Birth::Way::received
                    : source->is_given()  ? Birth::Way::given
                                          : Birth::Way::made;
    }
    return bad;
}

Message describe_harmless(const HarmlessNans& all, const NanOptions& options, const TextStyle& style) {
    std::vector<std::string> exceptions;
    if (all.allowed > 0) exceptions.push_back(fmt::format("{} on allowed lines", with_commas(all.allowed)));
    if (all.overflows > 0)
        exceptions.push_back(fmt::format("the overflow that GradScaler had in {} step{}", with_commas(all.overflows),
                                         all.overflows == 1 ? "" : "s"));
    std::string text = fmt::format("Of {} operations that were checked, none was seen to make a NaN{}{}{}.\n",
                                   with_commas(all.operations), options.finds_infinities ? " or an infinity" : "",
                                   exceptions.empty() ? "" : ", but for ", join(exceptions, " and "));
    if (all.first_to_pass && exceptions.empty())
        text += fmt::format("Some were given NaNs, and passed them on. The first was {} at {}.\n",
                            all.first_to_pass->name, users_line(all.first_to_pass->stack, style));
    return {text};
}

}  // namespace pycudadbg::core
