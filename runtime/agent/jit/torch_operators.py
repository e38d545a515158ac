"""What each of PyTorch's own operators does with its arguments, as in runtime/checks/operators.hpp."""

import re
from typing import Any, NamedTuple

import torch

ATEN, POINTWISE, COPY = range(3)  # Of Operation::Kind.
ALL, FIRST, UNWRITTEN, NONE = range(4)  # Of Operator::Outputs.

# What their schemas do not say.
ALLOCATES = re.compile(r"(new_|_)?empty.*|_?resize_.*|_?set_|record_stream|from_file|_efficientzerotensor")
COPIES = re.compile(r"copy_|to|_to_copy|clone|type_as|_foreach_copy_|_copy_from.*|_?pin_memory")
IGNORES_FIRST = re.compile(
    r"new_.*|.*_like|(_foreach_)?(copy|zero)_|(fill|normal|uniform|random|bernoulli|exponential|cauchy|geometric|log_normal)_"
)
RETURNS_SCRATCH = re.compile(r"(?!.*backward)(_.*attention.*|_?(cudnn|mkldnn|miopen)_.*|_batch_norm.*|_ctc_loss)")


class Operator(NamedTuple):
    kind: int
    outputs: int
    written: int
    unread: int


def describe(schema: Any) -> Operator | None:
    """None unless it is a real operator of ATen's."""
    namespace, _, name = schema.name.partition("::")
    try:
        tags = torch._C._get_operation_overload(schema.name, schema.overload_name)[2] if namespace == "aten" else None
    except (RuntimeError, TypeError):  # Only TorchScript has it.
        return None
    if tags is None:
        return None
    written = unread = 0
    for index, argument in enumerate(schema.arguments[:31]):
        if argument.alias_info is not None and argument.alias_info.is_write:
            written |= 1 << index
            unread |= argument.is_out << index
    return Operator(
        COPY if COPIES.fullmatch(name) else POINTWISE if torch.Tag.pointwise in tags else ATEN,
        NONE if not written and gives_nothing_new(schema) else outputs_of(name, tags),
        written,
        unread | bool(IGNORES_FIRST.fullmatch(name)),
    )


def gives_nothing_new(schema: Any) -> bool:
    """A view of another type says what a kernel's pointer is to, and `to` is better known than what it calls."""
    is_view = all(each.alias_info is not None or "Tensor" not in str(each.type) for each in schema.returns)
    return is_view and schema.name != "aten::to" and schema.overload_name != "dtype"


def outputs_of(name: str, tags: list[Any]) -> int:
    if ALLOCATES.fullmatch(name) or torch.Tag.inplace_view in tags:
        return UNWRITTEN
    return FIRST if RETURNS_SCRATCH.fullmatch(name) else ALL
