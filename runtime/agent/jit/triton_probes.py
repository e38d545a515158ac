"""Puts probes into a Triton kernel as its front end goes through it.

Before each statement, one stores each value that is new, and one marks the place. They are inline assembly with side
effects, so no pass of the compiler drops them or moves a load or a store across them.
"""

import ast
import copy
import math
from collections.abc import Callable
from typing import Any

import triton.language as tl

from .launcher import Condition, summary_of
from .triton_conditions import evaluate_condition
from .triton_scopes import PROBE, Call, Constant, Element, Slot, Statement, Variable, slots_in
from .triton_sources import constant_of, element_of, launch_parameters, source_of

# With any other option, `tl.range` has the steps of a loop run out of order.
RANGE_BOUNDS = ("arg1", "arg2", "step")
CONSTRAINTS = {1: "h", 2: "h", 4: "r", 8: "l"}
LONGEST_SHORT_INDEX = 1 << 16


class Frame:
    """A call that the front end is in."""

    def __init__(self, function: Any, call: Call) -> None:
        self.function = function
        self.call = call
        self.source = source_of(function)
        self.statement: Statement | None = None
        self.slots: dict[int, Slot] = {}  # By value, for those that were stored on the way to here.
        self.undefined: set[int] = set()  # A loop's counter, once the loop is over.
        self.assigned = {
            node.id for node in ast.walk(function.parse()) if isinstance(node, ast.Name) and type(node.ctx) is ast.Store
        }


class Probes:
    def __init__(self, source: Any, conditions: list[Condition]) -> None:
        self.parameters = launch_parameters(source)
        self.conditions = conditions
        self.statements: list[Statement] = []
        self.slots: list[Slot] = []
        self.compiled: set[Condition] = set()
        self.refusals: dict[Condition, str] = {}
        self.frames: list[Frame] = []
        self.program_id: Slot | None = None
        self.calls = 0
        self.enter(source.fn)

    def enter(self, function: Any) -> None:
        source = source_of(function)
        caller = self.frames[-1].statement if self.frames else None
        self.frames.append(Frame(function, Call(source.name, source.file, source.first_line, caller)))

    def is_for(self, generator: Any) -> bool:
        """Not for Triton's own functions, nor for one that a reduction calls."""
        return generator.jit_fn is self.frames[-1].function

    def visit_body(self, generator: Any, body: list[ast.stmt]) -> None:
        frame, owner = self.frames[-1], generator.cur_node
        outer_slots, outer_statement = frame.slots, frame.statement
        frame.slots = dict(outer_slots)
        for node in body:
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                continue
            self.mark(generator, node)
            if isinstance(node, ast.For) and isinstance(node.iter, ast.Call):
                node.iter.keywords = [keyword for keyword in node.iter.keywords if keyword.arg in RANGE_BOUNDS]
            generator.visit(node)
            if isinstance(node, ast.Return):
                break
            if isinstance(node, ast.For) and isinstance(node.target, ast.Name):
                counter = generator.lscope.get(node.target.id)
                frame.undefined |= {counter.handle.id()} if isinstance(counter, tl.tensor) else set()
        else:
            if isinstance(owner, (ast.For, ast.While)):  # As in Python, each round goes back to that line.
                self.mark(generator, owner)
        frame.slots, frame.statement = outer_slots, outer_statement

    def visit_call(self, generator: Any, function: Any, call: Callable[[Any], Any]) -> Any:
        # Under a name of its own, so that it is compiled again for each place that calls it.
        self.calls += 1
        function = copy.copy(function)
        function.__qualname__ += f"_{self.calls}"
        function.noinline = False
        self.enter(function)
        try:
            result = call(function)
        finally:
            self.frames.pop()
        if (statement := self.frames[-1].statement) is not None:
            self.keep_slots_of(statement)
            emit(generator, f"return {self.statements.index(statement)}")
        return result

    def mark(self, generator: Any, node: ast.stmt) -> None:
        frame = self.frames[-1]
        if frame.statement is None:
            self.take_arguments(generator)
        variables = {
            name: variable
            for name, value in generator.lscope.items()
            if name not in frame.call.arguments and (variable := self.variable_for(generator, value)) is not None
        }
        if self.program_id is not None and "program_id" not in generator.lscope:
            variables["program_id"] = self.program_id
        frame.statement = Statement(frame.call, frame.source.first_line + node.lineno - 1, variables)
        self.statements.append(frame.statement)
        self.keep_slots_of(frame.statement)
        emit(generator, f"statement {len(self.statements) - 1}")
        for number, condition in enumerate(self.conditions):
            if (condition.file, condition.line) == (frame.source.file, frame.statement.line):
                self.test(generator, number, condition)

    def take_arguments(self, generator: Any) -> None:
        frame = self.frames[-1]
        is_kernel = len(self.frames) == 1
        if is_kernel:
            self.program_id = self.new_slot(Element("int32", 4), ())
            for axis in range(3):
                self.store(generator, self.program_id, generator.semantic.program_id(axis))
        for name in frame.function.arg_names:
            if name in frame.assigned:
                continue
            parameter = self.parameters.get(name) if is_kernel else None
            if variable := parameter or self.variable_for(generator, generator.lscope[name]):
                frame.call.arguments[name] = variable

    def variable_for(self, generator: Any, value: Any) -> Variable | None:
        if not isinstance(value, tl.tensor):
            return constant_of(value)
        frame, element = self.frames[-1], element_of(value.dtype)
        if element is None:
            return Constant("<unavailable: Triton keeps no such value>")
        key = value.handle.id()
        if key in frame.undefined:
            return None
        # One value can have two types, as a cast between signed and unsigned is no operation.
        if key not in frame.slots or frame.slots[key].element != element:
            frame.slots[key] = self.new_slot(element, tuple(map(int, value.shape)))
            self.store(generator, frame.slots[key], value)
        return frame.slots[key]

    def new_slot(self, element: Element, shape: tuple[int, ...]) -> Slot:
        index_size = 0 if not shape else 2 if math.prod(shape) <= LONGEST_SHORT_INDEX else 4
        # It is written while the statement before is still the one to show.
        self.slots.append(Slot(element, shape, index_size, len(self.statements) - 1))
        return self.slots[-1]

    def keep_slots_of(self, statement: Statement) -> None:
        for slot in slots_in(statement.scopes()):
            slot.statements = range(slot.statements.start, len(self.statements))

    def store(self, generator: Any, slot: Slot, value: Any) -> None:
        """Each element goes with its index, so it does not matter how Triton shares them out."""
        semantic = generator.semantic
        operands = [as_bits(value, slot.element, semantic)]
        if slot.shape:
            operands.append(semantic.cast(indices_of(slot.shape, semantic), unsigned(slot.index_size)))
        emit(generator, f"store {self.slots.index(slot)}", *operands)

    def test(self, generator: Any, number: int, condition: Condition) -> None:
        try:
            holds = evaluate_condition(condition.expression, generator)
        except Exception as error:
            self.refusals[condition] = summary_of(error)
            return
        self.compiled.add(condition)
        emit(generator, f"holds {number}", generator.semantic.cast(holds, tl.uint32))
        emit(generator, f"{'threads' if holds.shape else 'program'} {number}")


def unsigned(size: int) -> Any:
    return tl.dtype(f"uint{8 * size}")


def as_bits(value: Any, element: Element, semantic: Any) -> Any:
    """PTX has no register of one byte."""
    if element.name != "bool" or element.is_pointer:
        convert = semantic.cast if element.is_pointer else semantic.bitcast
        value = convert(value, unsigned(element.stored_size))
    return semantic.cast(value, unsigned(max(element.stored_size, 2)))


def indices_of(shape: tuple[int, ...], semantic: Any) -> Any:
    """Of each element, in C's order."""
    indices = semantic.arange(0, shape[0])
    for axis, length in enumerate(shape[1:], 1):
        rows = semantic.mul(semantic.expand_dims(indices, axis), semantic.to_tensor(length), False)
        indices = semantic.add(rows, semantic.arange(0, length), False)
    return indices


def emit(generator: Any, text: str, *operands: Any) -> None:
    """It comes once for each element of its operands that a thread holds."""
    builder = generator.builder
    registers = [f"${number}" for number in range(1, len(operands) + 1)]
    constraints = ["=r", *(CONSTRAINTS[operand.dtype.primitive_bitwidth // 8] for operand in operands)]
    result = operands[0].type.with_element_ty(tl.int32) if operands and operands[0].shape else tl.int32
    handles = [operand.handle for operand in operands]
    assembly = " ".join([PROBE, text, *registers])
    builder.create_inline_asm(assembly, ",".join(constraints), handles, [result.to_ir(builder)], False, 1)
