"""Hears from pytest and unittest that a test has failed. They alone know which exceptions were expected."""

import sys

from .exceptions import stop_at_failure
from .native import FILE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .control import Control

    Function = Callable[..., Any]


def watch_test_runners(control: Control) -> None:
    """Those that have been imported by now."""

    def around_verdict(is_failure: Function) -> Function:
        def check_interactive_exception(call: Any, *arguments: Any, **keywords: Any) -> Any:
            verdict = is_failure(call, *arguments, **keywords)
            if verdict:
                stop_at_failure(control, call.excinfo.value, call.excinfo.tb)
            return verdict

        return check_interactive_exception

    def before_record(record: Function) -> Function:
        def add_outcome(*arguments: Any, **keywords: Any) -> Any:
            match keywords.get("err", arguments[-1]):
                case (_, BaseException() as error, traceback):
                    stop_at_failure(control, error, traceback)
            return record(*arguments, **keywords)

        return add_outcome

    class Errors(list):  # type: ignore[type-arg]
        def append(self, entry: Any) -> None:
            if entry[1] and type(entry[0]).__name__ == "_SubTest":
                stop_at_failure(control, *entry[1][1:])
            super().append(entry)

    def after_start(start: Function) -> Function:
        def start_outcome(outcome: Any, *arguments: Any, **keywords: Any) -> None:
            start(outcome, *arguments, **keywords)
            outcome.errors = Errors()

        return start_outcome

    # This is what `--pdb` goes by.
    for module in ("_pytest.runner", "_pytest.subtests"):
        wrap(sys.modules.get(module), "check_interactive_exception", around_verdict)
    result = getattr(sys.modules.get("unittest.result"), "TestResult", None)
    wrap(result, "addError", before_record)
    wrap(result, "addFailure", before_record)
    if sys.version_info >= (3, 11):
        wrap(result, "addSubTest", before_record)
    else:  # It tells of a subtest only once the whole test has run, when the variables are another's.
        wrap(getattr(sys.modules.get("unittest.case"), "_Outcome", None), "__init__", after_start)


def wrap(owner: object, name: str, wrapper: Callable[[Function], Function]) -> None:
    function: Any = getattr(owner, name, None)
    if type(function) is type(wrap) and not hasattr(function, FILE):
        wrapped = wrapper(function)
        vars(wrapped).update({FILE: True, "__wrapped__": function})
        setattr(owner, name, wrapped)
