"""Tells the launcher which lines torch.compile has put into each graph, and into each kernel of that.

Dynamo traces the program in every run, and Inductor's code names Dynamo's nodes in its comments. So this works with
warm caches too, and changes nothing that is compiled.
"""

import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from torch._dynamo.output_graph import OutputGraph
from torch._guards import CompileContext

from .asking import ask
from .launcher import failure_told_as
from .patches import around

FRAME = re.compile(r'^ *File "(.*)", line (\d+), in (\S+)', re.MULTILINE)
SOURCE_NODES = re.compile(r"\s+# .*Source Nodes: \[([^]]*)\]")
LAUNCH = re.compile(r"\s+(\w+ = )?(\w+\.run|extern_kernels\.\w+|torch\.ops\.[\w.]+)\(")
BACKWARD = re.compile(r"# AOT ID: .*_backward")

graphs: dict[str, dict[str, str]] = {}  # By compilation, the traceback of each node.


def fields_for(tracebacks: set[str]) -> Iterator[str]:
    for traceback in sorted(tracebacks):
        yield "\n".join(f"{line} {function} {file}" for file, line, function in FRAME.findall(traceback))


@around(OutputGraph, "call_user_compiler")
def compile_graph(original: Callable[..., Any], output: Any, module: Any, *arguments: Any, **keywords: Any) -> Any:
    with failure_told_as("not-followed", "torch.compile"):
        describe_graph(module.graph)
    return original(output, module, *arguments, **keywords)


def describe_graph(graph: Any) -> None:
    operations = [node for node in graph.nodes if node.op.startswith("call_")]
    nodes = {node.name: node.meta.get("stack_trace") or "" for node in operations}
    if not graphs:
        from torch._inductor.codecache import PyCodeCache

        follow_generated_code(PyCodeCache)
    graphs[str(CompileContext.current_compile_id())] = nodes
    ask("compiled-away", *fields_for(set(nodes.values())), *map(lines_of, kernels_in(operations)))


def kernels_in(operations: list[Any]) -> Iterator[Any]:
    """Inductor copies the source of the user's Triton kernels into its own."""
    for node in operations:
        if "kernel_idx" in node.kwargs:
            from .triton_sources import functions_called_by

            table = sys.modules["torch._higher_order_ops.triton_kernel_wrap"].kernel_side_table
            yield from functions_called_by(table.get_kernel(node.kwargs["kernel_idx"]))


def lines_of(function: Any) -> str:
    lines = range(function.first_line + 1, function.last_line + 1)
    return "\n".join(f"{line} {function.name} {function.file}" for line in lines)


def follow_generated_code(cache: Any) -> None:
    @around(cache, "load_by_key_path")
    def load(original: Callable[..., Any], key: str, path: str, *arguments: Any, **keywords: Any) -> Any:
        module = original(key, path, *arguments, **keywords)
        with failure_told_as("not-followed", "torch.compile"):
            if hasattr(module, "call") and (nodes := graphs.get(str(CompileContext.current_compile_id()))):
                describe(path, nodes)
        return module


def describe(path: str, nodes: dict[str, str]) -> None:
    """A backward pass has nodes of its own, and cached code may be from a graph whose variables had other names."""
    text = Path(path).read_text(encoding="utf-8", errors="replace")
    launches: dict[int, list[str]] = {}
    names: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        if comment := SOURCE_NODES.match(line):
            names = [name for name in comment[1].split(", ") if name]
        elif LAUNCH.match(line):
            launches[number], names = names, []
    is_backward = bool(BACKWARD.match(text))
    ask("generated", path, "backward" if is_backward else "forward", *fields_for(set(nodes.values())))
    for number, names in {} if is_backward else launches.items():
        if names and nodes.keys() >= set(names):
            ask("fused", path, number, *fields_for({nodes[name] for name in names}))
