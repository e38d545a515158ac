"""Keeps a record in memory of each variable of a Numba kernel. gdb/values/numba_variables.cpp reads it.

Numba's own debug info loses a number between its uses, has zeros for an array after its last, does not say which type
a variable has if it can have several, and shows 0 before the first assignment.
"""

import contextlib
from typing import Any

from llvmlite import ir
from numba.cuda import debuginfo, types

RECORD_PREFIX = "pycudadbg_value_"
COPY_PREFIX = "pycudadbg_copy_"  # What is no number has a copy for each of its types.
# A letter and a number of bits, or 0 if it has no value. Then those bits, or the number of the copy.
RECORD = types.UniTuple(types.int64, 2)


def kind_of(its_type: Any) -> str:
    """As NumPy's."""
    if isinstance(its_type, types.Integer):
        return "i" if its_type.signed else "u"
    return "f" if isinstance(its_type, types.Float) else "b" if isinstance(its_type, types.Boolean) else "O"


def note_assignment(lowering: Any, name: str, value: Any, is_argument: bool) -> None:
    """The name is that of one version of the variable, as `total.2`."""
    variable, its_type = name.partition(".")[0], lowering.typeof(name)
    builder, word, kind = lowering.builder, ir.IntType(64), kind_of(its_type)
    record = place_for(lowering, RECORD_PREFIX + variable, RECORD)
    if kind == "O":
        copies = vars(lowering).setdefault(COPY_PREFIX, {})
        number = copies.setdefault(its_type, len(copies))
        copy = place_for(lowering, f"{COPY_PREFIX}{number}_{variable}", its_type)
    # With no line, so that the function's first comes after its arguments.
    with debuginfo.suspend_emission(builder) if is_argument else contextlib.nullcontext():
        if kind == "O":
            builder.store(value, copy)
            width, bits = 0, word(number)
        else:
            width = 8 * lowering.context.get_abi_sizeof(value.type)
            bits = builder.zext(builder.bitcast(value, ir.IntType(width)) if kind == "f" else value, word)
        for position, part in enumerate((word(ord(kind) << 8 | width), bits)):
            builder.store(part, builder.gep(record, [ir.IntType(32)(0), ir.IntType(32)(position)]))


def place_for(lowering: Any, name: str, its_type: Any) -> Any:
    places, context = vars(lowering).setdefault(RECORD_PREFIX, {}), lowering.context
    if name not in places:
        layout, model = context.get_value_type(its_type), context.data_model_manager[its_type]
        places[name] = lowering.alloca_lltype(name, layout, model)
    return places[name]
