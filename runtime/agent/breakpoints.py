"""Where in the program's code the breakpoints are."""

from .launcher import ask, is_users

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

FIELDS = 5


class Breakpoint:
    def __init__(self, number: str, file_name: str, line: str, function: str, condition: str) -> None:
        self.number = number
        self.file_name = file_name
        self.line = int(line)
        self.function = function
        self.condition = condition
        self.compiled_condition: CodeType | None = None
        self.lines_by_file: dict[str, int] = {}

    def line_in(self, code: CodeType) -> int:
        """The first line with code from its own on, or 0 if that is not for this code to say."""
        if code.co_filename not in self.lines_by_file:
            lines = all_lines(code)
            later = [line for line in lines if line >= self.line]
            if later and is_cell(code.co_filename) and self.line < min(lines) and code.co_name == "<module>":
                return 0
            if not later or (code.co_name != "<module>" and self.line <= code.co_firstlineno):
                return self.line if self.line in later and is_one_line(code) else 0
            self.lines_by_file[code.co_filename] = min(later)
            ask("bound", self.number, min(later))
        return self.lines_by_file[code.co_filename]

    def names(self, code: CodeType, namespace: dict[str, Any]) -> bool:
        """Outside the user's code the name must be whole, unless a file is given."""
        whole = f"{namespace.get('__name__')}.{qualified_name(code, namespace)}".replace(".<locals>", "")
        is_short = whole.endswith(f".{self.function}")
        return whole == self.function or (is_short and (bool(self.file_name) or is_users(code, namespace)))


class Spot:
    """A breakpoint on a line. A function's counts only up to an offset, or a loop on its first line would hit it."""

    def __init__(self, breakpoint: Breakpoint, last_offset: int | None = None) -> None:
        self.breakpoint = breakpoint
        self.last_offset = last_offset


class Breakpoints:
    def __init__(self, version: int, fields: list[str]) -> None:
        self.version = version
        self.all = [Breakpoint(*fields[at : at + FIELDS]) for at in range(0, len(fields), FIELDS)]
        self.file_names = {each.file_name for each in self.all if each.line}
        self.function_names = {each.function.rpartition(".")[2] for each in self.all if not each.line}
        # By id, as code objects of different files can be equal.
        self.spots_by_code: dict[int, tuple[CodeType, dict[int, list[Spot]]]] = {}
        self.numbers_by_file: dict[str, list[str]] = {}

    def spots_in(self, code: CodeType, namespace: dict[str, Any]) -> dict[int, list[Spot]]:
        """By line."""
        if code.co_name not in self.function_names and code.co_filename.rpartition("/")[2] not in self.file_names:
            return {}
        if id(code) not in self.spots_by_code:
            self.spots_by_code[id(code)] = code, self.find_spots(code, namespace)
        return self.spots_by_code[id(code)][1]

    def find_spots(self, code: CodeType, namespace: dict[str, Any]) -> dict[int, list[Spot]]:
        file = code.co_filename
        if file not in self.numbers_by_file:
            self.numbers_by_file[file] = ask("breakpoints-in", file)
        own_lines = {line for _, _, line in code.co_lines()}
        spots: dict[int, list[Spot]] = {}
        for each in self.all:
            if each.file_name and each.number not in self.numbers_by_file[file]:
                continue
            if each.line:
                line = each.line_in(code)
                if line and line in own_lines:
                    spots.setdefault(line, []).append(Spot(each))
            elif code.co_name in self.function_names and each.names(code, namespace):
                offset, line = entry_of(code)
                spots.setdefault(line, []).append(Spot(each, offset))
                ask("bound", each.number, line)
        return spots


def is_cell(file: str) -> bool:
    """IPython compiles each statement of a cell by itself."""
    return file.startswith("<ipython-input-") or file.rpartition("/ipykernel_")[2].partition("/")[0].isdigit()


def all_lines(code: CodeType) -> set[int]:
    lines = {line for _, _, line in code.co_lines() if line}
    for constant in code.co_consts:
        if type(constant) is type(code):
            lines |= all_lines(constant)
    return lines


def is_one_line(code: CodeType) -> bool:
    return entry_of(code)[1] == code.co_firstlineno


def entry_of(code: CodeType) -> tuple[int, int]:
    """The offset and line of the first instruction that starts a line."""
    opcodes = code.co_code[::2]
    # From 3.15 that instruction has a cache, which reads as zeros.
    rest = opcodes.partition(bytes([RESUME_OPCODE]))[2].lstrip(b"\0") if RESUME_OPCODE else opcodes
    start = 2 * (len(opcodes) - len(rest))
    entries = ((max(begin, start), line) for begin, end, line in code.co_lines() if end > start and line)
    return next(entries, (0, 0))


def qualified_name(code: CodeType, namespace: dict[str, Any]) -> str:
    name: str | None = getattr(code, "co_qualname", None)
    if name is not None:
        return name
    # 3.10 keeps it only in the function.
    for owner in list(namespace.values()):
        member = vars(owner).get(code.co_name) if issubclass(type(owner), type) else None
        for link in ("fget", "__func__", "__wrapped__"):
            member = getattr(member, link, member)
        if getattr(member, "__code__", None) is code:
            return f"{owner.__qualname__}.{code.co_name}"
    return code.co_name


# From 3.11 it ends what comes before a function's first line, and this lambda has nothing before it.
RESUME_OPCODE = (lambda: None).__code__.co_code[0] if hasattr(all_lines.__code__, "co_qualname") else 0
