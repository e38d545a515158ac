"""Turns the probes in a Triton kernel's PTX into code, and gives it our lines and variables in place of Triton's."""

import re
from collections import Counter, defaultdict
from itertools import takewhile
from typing import NamedTuple

from .dwarf import Entry
from .launcher import Condition, trap_code
from .triton_debug_info import DebugInfo
from .triton_scopes import PROBE, Call, Slot, Statement, lay_out, slots_in

# So that a breakpoint can be had in this form of a kernel alone. See core/binary/device_names.hpp.
SOURCE_PREFIX = "/<debug>"
MEMORY = "__local_depot_pycudadbg"
MARK_SIZE = 8  # It starts with a word that each statement writes, so that none is without an instruction.
LABEL = re.compile(r"^(\$L__BB\w+):")
BRANCH_TARGET = re.compile(r"\$L__BB\w+(?=[;,])")
OWN_DEBUG_INFO = re.compile(r"^\s*\.(loc|file)\s.*\n|^\s*\.section\s+\.debug_\w+\s*\{[^}]*\}", re.MULTILINE)

# Every thread of the program waits at the statement, so that any can be looked at.
TEST = """{{ .reg .pred %any, %own; .reg .b32 %lanes, %thread; .reg .b64 %trap, %lock;
ld.global.u64 %trap, [{variable}]; setp.ne.u64 %own, %trap, 0; and.pred %own, %own, %pycudadbg_holds;
barrier.red.or.aligned.pred %any, 0, %own; @!%any bra PASSED;
mov.u32 %thread, %tid.x; setp.le.and.u32 %own, %thread, {last_thread}, %own;
vote.sync.ballot.b32 %lanes, %own, -1; setp.eq.u32 %own, %lanes, 0; @%own bra JOIN;
cvta.global.u64 %lock, __pycudadbg_lock; {trap}
JOIN: barrier.sync.aligned 0;
PASSED: mov.pred %pycudadbg_holds, 0; }}"""
# A condition on a scalar stops once for the program, and one on a block for each thread that has such an element.
LAST_THREADS = {"program": 0, "threads": 1023}

Scopes = list[Call | Statement]


class Probe(NamedTuple):
    kind: str
    number: int
    operands: list[str]


def probe_in(line: str) -> Probe | None:
    words = line.partition(PROBE)[2].split()
    return Probe(words[0], int(words[1]), words[2:]) if words else None


def common_scopes(one: Scopes, other: Scopes) -> Scopes:
    return [pair[0] for pair in takewhile(lambda pair: pair[0] is pair[1], zip(one, other, strict=False))]


def quoted(file: str) -> str:
    """As nvcc spells a path, which core/binary/device_names.cpp reads."""
    plain = (SOURCE_PREFIX + file).encode(errors="surrogateescape")
    return "".join(chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:03o}" for byte in plain)


class Rewriter:
    def __init__(self, name: str, statements: list[Statement], slots: list[Slot], conditions: list[Condition]) -> None:
        self.name = name
        self.statements = statements
        self.slots = slots
        self.conditions = conditions
        self.kernel = statements[0].call
        self.debug_info = DebugInfo(name, MEMORY)
        self.lines: list[str] = []
        self.scopes: Scopes = []
        self.entries: list[Entry] = []  # One for each of those.
        self.stored: Counter[Slot] = Counter()
        self.tested: set[Condition] = set()

    def rewrite(self, ptx: str) -> str:
        ptx = re.sub(r"^(\.target \w+).*", r"\1, debug", OWN_DEBUG_INFO.sub("", ptx), flags=re.MULTILINE)
        entry = ptx.index(f".visible .entry {self.name}(")
        start = ptx.index("\n{\n", entry) + 3
        end = ptx.rindex("\n}", start, ptx.index("\n}", ptx.index("// -- End function", start)) + 2)
        body = ptx[start:end].splitlines()
        self.count_elements(body)
        size = lay_out([slot for slot in self.slots if slot.count], MARK_SIZE)
        self.lines += [f".local .align 8 .b8 {MEMORY}[{size}];", ".reg .pred %pycudadbg_holds;"]
        kernel = self.rewrite_body(body)
        variables = [f".visible .global .align 8 .u64 {condition.variable};" for condition in self.tested]
        lock = [".visible .global .align 4 .u32 __pycudadbg_lock;"] if variables else []
        sections = self.debug_info.sections(kernel, SOURCE_PREFIX + self.kernel.file)
        files = [f'.file {number} "{quoted(file)}"' for file, number in self.debug_info.files.items()]
        parts = [ptx[:entry], *sorted(variables), *lock, ptx[entry:start], *self.lines, ptx[end:], *files, *sections]
        return "\n".join(parts) + "\n"

    def count_elements(self, body: list[str]) -> None:
        """A loop that is unrolled has a probe several times, each time with all of its elements."""
        counts: Counter[int] = Counter()
        for probe in filter(None, map(probe_in, body)):
            if probe.kind == "store":
                counts[probe.number] += 1
            elif probe.kind == "statement":
                for number, count in counts.items():
                    if self.slots[number].count not in (0, count):
                        raise ValueError("the compiler has split a probe")
                    self.slots[number].count = count
                counts.clear()

    def scopes_at_labels(self, body: list[str]) -> dict[str, list[Scopes]]:
        """Those of each branch to there."""
        sources: dict[str, list[Scopes]] = defaultdict(list)
        scopes: Scopes = [self.kernel]
        for line in body:
            if (probe := probe_in(line)) and probe.kind in ("statement", "return"):
                scopes = self.statements[probe.number].scopes()
            for label in BRANCH_TARGET.findall(line):
                sources[label].append(scopes)
        return sources

    def rewrite_body(self, body: list[str]) -> Entry:
        sources = self.scopes_at_labels(body)
        self.mark_line(self.kernel, self.kernel.line)
        self.move_to([self.kernel])
        kernel = self.entries[0]
        self.lines.append("mov.pred %pycudadbg_holds, 0;")
        for line in body:
            if probe := probe_in(line):
                self.expand(probe)
                continue
            self.lines.append(line)
            # Where ways join, a variable of the statement above may have no value.
            for scopes in sources[label[1]] if (label := LABEL.match(line)) else ():
                self.move_to(common_scopes(self.scopes, scopes))
        self.move_to([])
        return kernel

    def expand(self, probe: Probe) -> None:
        if probe.kind == "store":
            self.store(self.slots[probe.number], *probe.operands)
        elif probe.kind == "holds":
            self.lines.append(f"setp.ne.or.u32 %pycudadbg_holds, {probe.operands[0]}, 0, %pycudadbg_holds;")
        elif probe.kind in LAST_THREADS:
            condition = self.conditions[probe.number]
            self.tested.add(condition)
            trap = trap_code().replace("%%", "%").replace("%0", "%trap").replace("%1", "%lock").replace("%2", "%lanes")
            self.lines.append(TEST.format(variable=condition.variable, last_thread=LAST_THREADS[probe.kind], trap=trap))
        else:
            statement = self.statements[probe.number]
            if probe.kind == "statement":  # The debugger gives a breakpoint one place in each scope.
                self.move_to(common_scopes(self.scopes, statement.scopes()[:-1]))
                self.stored.clear()
            self.move_to(statement.scopes())
            self.mark_line(statement.call, statement.line)
            self.lines.append(f"st.local.u32 [{MEMORY}], {statement.line};")

    def store(self, slot: Slot, value: str, index: str = "") -> None:
        while self.scopes[1:] and any(slot.overlaps(shown) for shown in slots_in(self.scopes)):
            self.move_to(self.scopes[:-1])
        position, size = self.stored[slot], slot.element.stored_size
        self.stored[slot] += 1
        self.lines.append(f"st.local.b{8 * size} [{MEMORY}+{slot.offset + position * size}], {value};")
        if index:
            offset = slot.offset + slot.indices_offset + position * slot.index_size
            self.lines.append(f"st.local.b{8 * slot.index_size} [{MEMORY}+{offset}], {index};")

    def mark_line(self, call: Call, line: int) -> None:
        self.lines.append(f".loc {self.debug_info.file_number(call.file)} {line} 0")

    def move_to(self, scopes: Scopes) -> None:
        if scopes == self.scopes:
            return
        label = f"$L__pycudadbg{len(self.lines)}"
        self.lines.append(f"{label}:")
        kept = len(common_scopes(self.scopes, scopes))
        for entry in self.entries[kept:]:
            entry.attributes["high_pc"] = label
        del self.entries[kept:]
        for scope in scopes[kept:]:
            entry = self.debug_info.entry_for(scope, label)
            if self.entries:
                self.entries[-1].children.append(entry)
            self.entries.append(entry)
        self.scopes = scopes
