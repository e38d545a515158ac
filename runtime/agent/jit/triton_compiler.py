"""Compiles the debug form of a Triton kernel. It goes into no cache, and other threads compile as usual meanwhile."""

import dataclasses
import math
import tempfile
import threading
from collections.abc import Callable
from typing import Any

import triton
from triton._C.libtriton import passes
from triton.backends.nvidia import compiler as nvidia_compiler
from triton.backends.nvidia.compiler import CUDABackend
from triton.compiler import compiler
from triton.compiler.code_generator import CodeGenerator
from triton.runtime import build
from triton.runtime.cache import FileCacheManager

from .asking import ask
from .launcher import Condition, refuse_condition
from .patches import around
from .triton_probes import Probes
from .triton_ptx import Rewriter
from .triton_sources import is_followed, options_of, source_of

Original = Callable[..., Any]
PTXAS_OPTIONS = "-g --dont-merge-basicblocks --return-at-end"  # As nvcc's -G gives.
LARGEST_BLOCK_IN_ONE_LAYOUT = 4096  # It changes layout through shared memory, of which there may be 48 KB.

# Later GPUs have instructions for which a warp waits on others, so that it cannot be stepped alone: wgmma and TMA.
LAST_STEPPABLE_CAPABILITY = 89


class Compilation(threading.local):
    probes: Probes | None = None
    folder = ""


current = Compilation()


def compile_for_debugging(kernel: Any, conditions: list[Condition]) -> Any:
    # A limit on registers is for optimised code.
    options = options_of(kernel) | {"num_ctas": 1, "num_stages": 1, "maxnreg": None}
    current.probes = probes = Probes(kernel.src, conditions)
    try:
        with tempfile.TemporaryDirectory() as current.folder:
            debug_form = triton.compile(kernel.src, kernel.metadata.target, options)
            # Only with tensor descriptors does it need a launcher other than that in the user's cache.
            current.probes = probes if getattr(kernel.metadata, "tensordesc_meta", None) else None
            debug_form._init_handles()  # It may need more shared memory than there is.
    finally:
        current.probes = None
    for condition, reason in probes.refusals.items():
        if condition not in probes.compiled:
            refuse_condition(condition, reason)
    return debug_form


@around(build, "get_cache_manager")
@around(compiler, "get_cache_manager")
def get_cache_manager(original: Original, key: str) -> Any:
    if current.probes is None:
        return original(key)
    manager = object.__new__(FileCacheManager)
    vars(manager).update(key=key, cache_dir=current.folder, lock_path=f"{current.folder}/lock")
    return manager


@around(CodeGenerator, "visit_compound_statement")
def visit_body(original: Original, generator: Any, body: Any) -> None:
    probes = current.probes
    if probes is not None and probes.is_for(generator):
        probes.visit_body(generator, body)
        return
    if probes is not None and is_followed(generator.jit_fn):
        ask("unmarked", *source_of(generator.jit_fn))
    original(generator, body)


@around(CodeGenerator, "call_Function")
def visit_call(original: Original, generator: Any, node: Any, function: Any, *arguments: Any) -> Any:
    probes = current.probes
    if probes is None or not probes.is_for(generator) or not is_followed(function):
        return original(generator, node, function, *arguments)
    return probes.visit_call(generator, function, lambda callee: original(generator, node, callee, *arguments))


@around(CUDABackend, "add_stages")
def add_stages(original: Original, backend: Any, stages: dict[str, Any], options: Any, *rest: Any) -> None:
    original(backend, stages, options, *rest)
    if current.probes is not None and "ttir" in stages:
        capability = min(backend._parse_arch(options.arch), LAST_STEPPABLE_CAPABILITY)
        stages["ttir"] = lambda module, metadata: backend.make_ttir(module, metadata, options, capability)
        stages["ttgir"] = lambda module, metadata: backend.make_ttgir(module, metadata, options, capability)


@around(passes.ttgpuir, "add_remove_layout_conversions")
def keep_layouts(original: Original, *arguments: Any) -> None:
    """Without that pass a thread holds the same elements of every block of one shape, which is easier to follow."""
    probes = current.probes
    if probes is None or any(math.prod(slot.shape) > LARGEST_BLOCK_IN_ONE_LAYOUT for slot in probes.slots):
        original(*arguments)


@around(CUDABackend, "make_cubin")
def make_cubin(original: Original, backend: Any, ptx: str, metadata: Any, options: Any, *rest: Any) -> Any:
    if (probes := current.probes) is not None:
        ptx = Rewriter(metadata["name"], probes.statements, probes.slots, probes.conditions).rewrite(ptx)
        options = dataclasses.replace(options, ptx_options=PTXAS_OPTIONS)
    return original(backend, ptx, metadata, options, *rest)


def print_unless_ours(*arguments: Any, **keywords: Any) -> None:
    """Triton prints all of the PTX that ptxas refuses, which is no output of the program's."""
    if current.probes is None:
        print(*arguments, **keywords)


nvidia_compiler.print = print_unless_ours
