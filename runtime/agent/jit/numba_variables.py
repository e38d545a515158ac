"""Keeps a record in memory of each variable of a Numba kernel. gdb/values/numba_variables.cpp reads it.

Numba's own debug info loses a number between its uses, does not say which type one has if it can have several, and
shows 0 before the first assignment.
"""

from typing import Any

from llvmlite import ir
from numba.cuda import types

PREFIX = "pycudadbg_value_"
RECORD = types.UniTuple(types.int64, 2)  # A letter and a number of bits, or 0 if it has no value; then those bits.


def kind_of(its_type: Any) -> str:
    """As NumPy's."""
    if isinstance(its_type, types.Integer):
        return "i" if its_type.signed else "u"
    return "f" if isinstance(its_type, types.Float) else "b" if isinstance(its_type, types.Boolean) else "O"


def note_assignment(lowering: Any, name: str, value: Any) -> None:
    """The name is that of one version of the variable, as `total.2`."""
    records = vars(lowering).setdefault(PREFIX, {})
    variable, builder, word = name.partition(".")[0], lowering.builder, ir.IntType(64)
    if variable not in records:
        layout, model = lowering.context.get_value_type(RECORD), lowering.context.data_model_manager[RECORD]
        records[variable] = lowering.alloca_lltype(PREFIX + variable, layout, model)
    kind = kind_of(lowering.typeof(name))
    width = 0 if kind == "O" else 8 * lowering.context.get_abi_sizeof(value.type)
    if kind == "f":
        value = builder.bitcast(value, ir.IntType(width))
    bits = word(0) if kind == "O" else builder.zext(value, word)
    for position, part in enumerate((word(ord(kind) << 8 | width), bits)):
        builder.store(part, builder.gep(records[variable], [ir.IntType(32)(0), ir.IntType(32)(position)]))
