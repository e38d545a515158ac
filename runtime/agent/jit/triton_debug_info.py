"""The DWARF of a Triton kernel's debug form: a scope for each statement, with the variables as they are there."""

import struct

from .dwarf import (
    ADDRESS_CLASSES,
    CALL_FRAME_CFA,
    CPLUSPLUS,
    ENCODINGS,
    Entry,
    Place,
    implicit_value,
    member_offset,
    sections_for,
)
from .triton_scopes import Call, Constant, Element, Parameter, Slot, Statement, Variable

# gdb/values/kernel_value.cpp knows these two.
PRODUCER = "pycudadbg for Triton"
BLOCK_TYPE = "triton_block"

# So that the debugger has each as it does in CUDA C++.
BASE_TYPES = {
    "bool": ("bool", "boolean"),
    "int8": ("signed char", "signed"),
    "int16": ("short", "signed"),
    "int32": ("int", "signed"),
    "int64": ("long", "signed"),
    "uint8": ("unsigned char", "unsigned"),
    "uint16": ("unsigned short", "unsigned"),
    "uint32": ("unsigned int", "unsigned"),
    "uint64": ("unsigned long", "unsigned"),
    "float32": ("float", "float"),
    "float64": ("double", "float"),
}
SMALL_FLOATS = {
    "float16": "__half",
    "bfloat16": "__nv_bfloat16",
    "float8_e4m3fn": "__nv_fp8_e4m3",
    "float8_e5m2": "__nv_fp8_e5m2",
}
NUMBERS = {bool: (Element("bool", 1), "?"), int: (Element("int64", 8), "q"), float: (Element("float64", 8), "d")}


class DebugInfo:
    def __init__(self, kernel: str, memory: str) -> None:
        self.kernel = kernel
        self.memory = memory
        self.types: dict[object, Entry] = {}
        self.files: dict[str, int] = {}

    def file_number(self, file: str) -> int:
        return self.files.setdefault(file, len(self.files) + 1)

    def entry_for(self, scope: Call | Statement, low_pc: str) -> Entry:
        """The caller adds where it ends."""
        if isinstance(scope, Statement):
            variables = [self.variable("variable", *each) for each in scope.variables.items()]
            return Entry("lexical_block", variables, low_pc=low_pc)
        arguments = [self.variable("formal_parameter", *each) for each in scope.arguments.items()]
        place = {"low_pc": low_pc, "decl_file": self.file_number(scope.file), "decl_line": scope.line}
        if scope.caller is None:
            return Entry("subprogram", arguments, name=self.kernel, external=1, frame_base=CALL_FRAME_CFA, **place)
        site = {"call_file": self.file_number(scope.caller.call.file), "call_line": scope.caller.line}
        return Entry("inlined_subroutine", arguments, name=scope.name, **place, **site)

    def sections(self, kernel: Entry, name: str) -> list[str]:
        code = {"low_pc": kernel.attributes["low_pc"], "high_pc": kernel.attributes["high_pc"]}
        about = {"producer": PRODUCER, "language": CPLUSPLUS, "name": name, "stmt_list": ".debug_line"}
        return sections_for(Entry("compile_unit", [kernel, *self.types.values()], **about, **code))

    def variable(self, tag: str, name: str, variable: Variable) -> Entry:
        if isinstance(variable, Constant):
            return self.constant(tag, name, variable.value)
        if isinstance(variable, Parameter):
            space, place = "parameter", Place(f"{self.kernel}_param_{variable.position}")
            its_type = self.element_type(variable.element)
        else:
            space, place = "local", Place(self.memory, variable.offset)
            its_type = self.slot_type(variable)
        return Entry(tag, name=name, type=its_type, address_class=ADDRESS_CLASSES[space], location=place)

    def constant(self, tag: str, name: str, value: object) -> Entry:
        for kind, (element, layout) in NUMBERS.items():
            if isinstance(value, kind):
                return Entry(
                    tag, name=name, type=self.element_type(element), location=implicit_value(struct.pack(layout, value))
                )
        # The debugger shows an enumerator by its bare name, whatever that is.
        text = Entry("enumerator", name=f"`{value}`", const_value=0)
        its_type = self.types.setdefault(value, Entry("enumeration_type", [text], byte_size=4))
        return Entry(tag, name=name, type=its_type, location=implicit_value(bytes(4)))

    def element_type(self, element: Element) -> Entry:
        if element.is_pointer:
            target = self.element_type(element._replace(is_pointer=False))
            entry = Entry("pointer_type", type=target, byte_size=8, address_class=ADDRESS_CLASSES["global"])
        elif element.name in BASE_TYPES:
            name, encoding = BASE_TYPES[element.name]
            entry = Entry("base_type", name=name, encoding=ENCODINGS[encoding], byte_size=element.size)
        else:
            bits = Entry("member", name="__x", type=self.unsigned(element.size), data_member_location=member_offset(0))
            name = SMALL_FLOATS.get(element.name, element.name)
            entry = Entry("structure_type", [bits], name=name, byte_size=element.size)
        return self.types.setdefault(element, entry)

    def unsigned(self, size: int) -> Entry:
        return self.element_type(Element(f"uint{8 * size}", size))

    def array_type(self, element: Entry, count: int) -> Entry:
        entry = Entry("array_type", [Entry("subrange_type", type=self.unsigned(4), count=count)], type=element)
        return self.types.setdefault((element, count), entry)

    def slot_type(self, slot: Slot) -> Entry:
        element = self.element_type(slot.element)
        if not slot.shape:
            return element if slot.count == 1 else self.array_type(element, slot.count)
        arrays = {"values": (element, 0), "indices": (self.unsigned(slot.index_size), slot.indices_offset)}
        members = [
            Entry("member", name=name, type=self.array_type(of, slot.count), data_member_location=member_offset(offset))
            for name, (of, offset) in arrays.items()
        ]
        dtype = slot.element.name + "*" * slot.element.is_pointer
        name = f"{BLOCK_TYPE}<{', '.join(map(str, (dtype, slot.count, *slot.shape)))}>"
        return self.types.setdefault(name, Entry("structure_type", members, name=name, byte_size=slot.size))
