"""Writes DWARF as sections of PTX, in the form that ptxas expects of a compiler."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

TAGS = {
    "array_type": 0x01,
    "enumeration_type": 0x04,
    "formal_parameter": 0x05,
    "lexical_block": 0x0B,
    "member": 0x0D,
    "pointer_type": 0x0F,
    "compile_unit": 0x11,
    "structure_type": 0x13,
    "inlined_subroutine": 0x1D,
    "subrange_type": 0x21,
    "base_type": 0x24,
    "enumerator": 0x28,
    "subprogram": 0x2E,
    "variable": 0x34,
}
ADDRESS, DATA4, STRING, BLOCK, REFERENCE = 0x01, 0x06, 0x08, 0x0A, 0x13
# Each with its form.
ATTRIBUTES = {
    "location": (0x02, BLOCK),
    "name": (0x03, STRING),
    "byte_size": (0x0B, DATA4),
    "stmt_list": (0x10, DATA4),
    "low_pc": (0x11, ADDRESS),
    "high_pc": (0x12, ADDRESS),
    "language": (0x13, DATA4),
    "const_value": (0x1C, DATA4),
    "producer": (0x25, STRING),
    "address_class": (0x33, DATA4),
    "count": (0x37, DATA4),
    "data_member_location": (0x38, BLOCK),
    "decl_file": (0x3A, DATA4),
    "decl_line": (0x3B, DATA4),
    "encoding": (0x3E, DATA4),
    "external": (0x3F, DATA4),
    "frame_base": (0x40, BLOCK),
    "type": (0x49, REFERENCE),
    "call_file": (0x58, DATA4),
    "call_line": (0x59, DATA4),
}
ENCODINGS = {"boolean": 2, "float": 4, "signed": 5, "unsigned": 7}
ADDRESS_CLASSES = {"global": 5, "local": 6, "parameter": 7}
CPLUSPLUS = 4
CALL_FRAME_CFA = b"\x9c"
OP_ADDR, OP_PLUS_UCONST, OP_LIT0, OP_STACK_VALUE = 0x03, 0x23, 0x30, 0x9F
UNIT_HEADER_SIZE = 11


class Place(NamedTuple):
    """A location: so many bytes into one of PTX's variables."""

    symbol: str
    offset: int = 0


class Entry:
    def __init__(self, tag: str, children: "Sequence[Entry]" = (), **attributes: object) -> None:
        self.tag = tag
        self.children = list(children)
        self.attributes = attributes


class Symbol(NamedTuple):
    """What only ptxas can give a value."""

    name: str
    size: int


Piece = bytes | Symbol | Entry  # The last stands for its offset.


def uleb128(number: int) -> bytes:
    rest, low = divmod(number, 0x80)
    return bytes([low | 0x80]) + uleb128(rest) if rest else bytes([low])


def member_offset(offset: int) -> bytes:
    return bytes([OP_PLUS_UCONST]) + uleb128(offset)


def implicit_value(value: bytes) -> bytes:
    """A location, as MI does not list a variable that has a const_value. ptxas misreads the plainer operators."""
    return bytes([OP_LIT0, OP_PLUS_UCONST, *uleb128(int.from_bytes(value, "little")), OP_STACK_VALUE])


def pieces_of(value: object, form: int) -> list[Piece]:
    if isinstance(value, Entry):
        return [value]
    if isinstance(value, Place):
        rest = member_offset(value.offset)
        return [bytes([9 + len(rest), OP_ADDR]), Symbol(value.symbol, 8), rest]
    if isinstance(value, bytes):
        return [bytes([len(value)]) + value]
    if isinstance(value, int):
        return [value.to_bytes(4, "little")]
    if form == STRING:
        return [str(value).encode(errors="backslashreplace").replace(b"\0", b"\\0") + b"\0"]
    return [Symbol(str(value), 8 if form == ADDRESS else 4)]


def size_of(piece: Piece) -> int:
    return len(piece) if isinstance(piece, bytes) else piece.size if isinstance(piece, Symbol) else 4


class Writer:
    def __init__(self) -> None:
        self.abbreviations: dict[bytes, int] = {}
        self.offsets: dict[Entry, int] = {}
        self.pieces: list[Piece] = []
        self.size = UNIT_HEADER_SIZE

    def add(self, entry: Entry) -> None:
        self.offsets[entry] = self.size
        layout = [number for name in entry.attributes for number in ATTRIBUTES[name]]
        abbreviation = bytes([TAGS[entry.tag], bool(entry.children), *layout, 0, 0])
        self.append([uleb128(self.abbreviations.setdefault(abbreviation, len(self.abbreviations) + 1))])
        for name, value in entry.attributes.items():
            self.append(pieces_of(value, ATTRIBUTES[name][1]))
        for child in entry.children:
            self.add(child)
        if entry.children:
            self.append([b"\0"])

    def append(self, pieces: list[Piece]) -> None:
        self.pieces += pieces
        self.size += sum(map(size_of, pieces))

    def section(self, name: str, pieces: list[Piece]) -> Iterator[str]:
        yield f".section {name} {{"
        for piece in pieces:
            if isinstance(piece, bytes):
                yield ".b8 " + ",".join(map(str, piece))
            elif isinstance(piece, Symbol):
                yield f".b{8 * piece.size} {piece.name}"
            else:
                yield f".b32 {self.offsets[piece]}"
        yield "}"


def sections_for(unit: Entry) -> list[str]:
    """Every entry that is referred to must be among the unit's."""
    writer = Writer()
    writer.add(unit)
    abbreviations: list[Piece] = [uleb128(number) + layout for layout, number in writer.abbreviations.items()]
    length_and_version = (writer.size - 4).to_bytes(4, "little") + b"\2\0"
    header: list[Piece] = [length_and_version, Symbol(".debug_abbrev", 4), b"\x08"]
    return [
        *writer.section(".debug_abbrev", [*abbreviations, b"\0"]),
        *writer.section(".debug_info", header + writer.pieces),
    ]
