#include <unistd.h>

#include "cli/background/parts.hpp"
#include "cli/commands/commands.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::cli {

int execute(const SendOptions& options) {
    Output output;
    if (options.json != "-") output.send_text_to(TextOutput(STDOUT_FILENO));
    bool has_failed = false;
    const auto failure = output.attempt(options.json, [&] {
        const auto [command, page] = core::split_word(options.commands.front());
        if (command == "more" && options.commands.size() == 1) return show_page(page, options, output);
        const Answer answer = call_job(choose_job(options.name), options.order_for(options.commands));
        show_answer(answer, options, output);
        has_failed = answer.has_failed;
    });
    if (failure) show_answer({.parts = {part_for(failure->finding())}}, options, output);
    return output.finish({{failure || has_failed ? failure_status : 0}});
}

}  // namespace pycudadbg::cli
