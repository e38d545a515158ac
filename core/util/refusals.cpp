#include "core/util/refusals.hpp"

namespace pycudadbg::core {
namespace {

RequestError command_error(std::string_view reason, std::string cause, std::string remedy) {
    Finding finding = error("command.failed", std::move(cause), std::move(remedy));
    finding.reason = reason;
    return RequestError(std::move(finding));
}

}  // namespace

RequestError refusal(std::string cause, std::string remedy) {
    return command_error({}, std::move(cause), std::move(remedy));
}

RequestError unknown_command(std::string cause) { return command_error("command.unknown", std::move(cause), {}); }

RequestError bad_arguments(std::string cause, std::string remedy) {
    return command_error("command.bad-arguments", std::move(cause), std::move(remedy));
}

RequestError bad_expression(std::string cause, std::string remedy) {
    return command_error("command.bad-expression", std::move(cause), std::move(remedy));
}

RequestError not_found(std::string cause, std::string remedy) {
    return command_error("command.not-found", std::move(cause), std::move(remedy));
}

RequestError not_possible(std::string cause, std::string remedy) {
    return command_error("command.not-possible", std::move(cause), std::move(remedy));
}

RequestError not_stopped() {
    return command_error("command.not-stopped", "the program is not stopped", "`wait` for a stop, or `interrupt` it");
}

RequestError unreadable_value(std::string cause, std::string remedy) {
    return command_error("command.unreadable", std::move(cause), std::move(remedy));
}

}  // namespace pycudadbg::core
