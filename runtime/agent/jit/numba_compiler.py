"""Compiles the debug form of a Numba kernel from a twin of each function, and leaves the program's own as they are."""

import ast
import linecache
import math
import re
import threading
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any

from llvmlite import ir
from numba import cuda
from numba.cuda import compiler, types
from numba.cuda.dispatcher import CUDADispatcher, _Kernel
from numba.cuda.extending import intrinsic
from numba.cuda.lowering import CUDALower

from .launcher import Condition, Function, file_of, refuse_condition, summary_of, trap_code
from .numba_variables import note_assignment
from .patches import around
from .reach import functions_reached, names_in

DEBUG_OPTIONS = {"debug": True, "opt": False, "lto": False, "lineinfo": False, "max_registers": None}
FROZEN_GLOBALS = "_pycudadbg_globals"
TWIN_MARK = "_pycudadbg_is_twin"
# So that a condition can use what `print` can.
CONDITION_NAMES = {"isnan": math.isnan, "isinf": math.isinf, "isfinite": math.isfinite, "pycudadbg_cuda": cuda}
COORDINATES = re.compile(r"(?<![\w.])(?=(threadIdx|blockIdx|blockDim|gridDim)\.)")
GLOBAL_MEMORY = 1


class Compilation(threading.local):
    twins: "dict[Any, Any] | None" = None
    conditions: "tuple[Condition, ...]" = ()
    raises = False  # Whether the program has asked for Python's exceptions in its kernel.


current = Compilation()


def dispatchers_in(kernel: Any) -> list[Any]:
    return functions_reached([kernel], lambda each: each.py_func if isinstance(each, CUDADispatcher) else None)


def source_of(dispatcher: Any) -> Function:
    code = dispatcher.py_func.__code__
    last_line = max(line or 0 for each in code_objects_in(code) for _, _, line in each.co_lines())
    return Function(code.co_name, file_of(code), code.co_firstlineno, last_line)


def freeze_globals(kernel: Any) -> None:
    """Numba takes each as it is when it compiles, and a debug form that is made later must do the same sums."""
    for dispatcher in dispatchers_in(kernel):
        namespace = dispatcher.py_func.__globals__
        names = names_in(dispatcher.py_func.__code__) & namespace.keys()
        vars(dispatcher).setdefault(FROZEN_GLOBALS, {name: namespace[name] for name in names})


def compile_for_debugging(dispatcher: Any, argument_types: Any, conditions: list[Condition]) -> Any:
    try:
        return compile_with(dispatcher, argument_types, conditions)
    except Exception:
        if not conditions:
            raise
    kernel, good = compile_with(dispatcher, argument_types, []), list[Condition]()
    for condition in conditions:
        try:
            kernel = compile_with(dispatcher, argument_types, [*good, condition])
            good.append(condition)
        except Exception as error:
            refuse_condition(condition, summary_of(error))
    return kernel


def compile_with(dispatcher: Any, argument_types: Any, conditions: list[Condition]) -> Any:
    current.twins, current.conditions = {}, tuple(conditions)
    current.raises = bool(dispatcher.targetoptions.get("debug"))
    try:
        kernel = _Kernel(twin_function(dispatcher), argument_types, **{**dispatcher.targetoptions, **DEBUG_OPTIONS})
    finally:
        current.twins = None
    kernel.debug = current.raises  # Otherwise each launch would wait for the kernel, and raise what that had.
    return kernel


@around(compiler, "compile_extra")
def keep_error_model(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """With debug info, Numba would end a thread that divides by zero."""
    if current.twins is not None and not current.raises:
        keywords["flags"].error_model = "numpy"
    return original(*arguments, **keywords)


@around(CUDALower, "storevar")
def store_variable(original: Callable[..., None], lowering: Any, value: Any, name: str, argidx: Any = None) -> None:
    original(lowering, value, name, argidx)
    is_ours = current.twins is not None and TWIN_MARK in lowering.func_ir.func_id.func.__globals__
    if is_ours and name.partition(".")[0] in lowering.func_ir.func_id.code.co_varnames:
        note_assignment(lowering, name, value, argidx is not None)


def type_of_callee(dispatcher: Any, usual: Any = CUDADispatcher._numba_type_.fget) -> Any:
    twins = current.twins
    if twins is None or FROZEN_GLOBALS not in vars(dispatcher) or dispatcher.py_func.__module__.startswith("numba"):
        return usual(dispatcher)
    if dispatcher not in twins:
        twin = twins[dispatcher] = CUDADispatcher(twin_function(dispatcher), dispatcher.targetoptions | DEBUG_OPTIONS)
        if not dispatcher._can_compile:  # It was given its signatures, and converts its arguments to those.
            for signature in dispatcher.nopython_signatures:
                twin.compile_device(signature.args, signature.return_type)
            twin.disable_compile()
    return usual(twins[dispatcher])


CUDADispatcher._numba_type_ = property(type_of_callee)


def twin_function(dispatcher: Any) -> FunctionType:
    function, source = dispatcher.py_func, source_of(dispatcher)
    frozen = vars(dispatcher).get(FROZEN_GLOBALS, {})
    namespace = {**CONDITION_NAMES, **function.__globals__, **frozen, TWIN_MARK: True}
    conditions = [condition for condition in current.conditions if condition.is_in(source)]
    namespace |= {condition.variable.lstrip("_"): trap_for(condition) for condition in conditions}
    code = with_conditions(function, source, conditions) if conditions else function.__code__
    twin = FunctionType(code, namespace, function.__name__, function.__defaults__, function.__closure__)
    twin.__qualname__ = function.__qualname__
    return twin


def with_conditions(function: FunctionType, source: Function, conditions: list[Condition]) -> CodeType:
    """Its whole file is compiled again, so that each name has the scope that it had. None of it is run."""
    old = function.__code__

    def code_in(tree: ast.Module) -> CodeType:
        found = code_objects_in(compile(tree, old.co_filename, "exec", dont_inherit=True))
        return next(each for each in found if (each.co_name, each.co_firstlineno) == (old.co_name, old.co_firstlineno))

    tree = ast.parse("".join(linecache.getlines(old.co_filename, function.__globals__)))
    if code_in(tree).co_code != old.co_code:
        raise ValueError("its file has changed since the program imported it")
    definitions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) and node.name == old.co_name)
    definition = next(node for node in definitions if source.first_line <= node.lineno <= source.last_line)
    for body in [body for node in ast.walk(definition) for _, body in ast.iter_fields(node) if type(body) is list]:
        for position, node in reversed(list(enumerate(body))):
            for condition in conditions if isinstance(node, ast.stmt) else ():
                if condition.line == node.lineno:
                    body.insert(position, test_of(condition, node))
    code = code_in(tree)
    if code.co_freevars != old.co_freevars:
        raise ValueError("the kernel has not kept that variable of the function around it")
    return code


def test_of(condition: Condition, statement: ast.stmt) -> ast.stmt:
    trap = ast.Expr(ast.Call(ast.Name(condition.variable.lstrip("_"), ast.Load()), [], []))
    expression = COORDINATES.sub("pycudadbg_cuda.", condition.expression.strip())
    test = ast.If(ast.parse(expression, mode="eval").body, [trap], [])
    for node in ast.walk(test):
        ast.copy_location(node, statement)
    return test


def code_objects_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_objects_in(constant)


def trap_for(condition: Condition) -> Any:
    trap = trap_code().replace("%0", "trap").replace("%1", "$1").replace("%2", "-1").replace("%%", "%")
    assembly = (
        "{ .reg .b64 trap; .reg .pred is_unset; ld.global.u64 trap, [$0]; setp.eq.u64 is_unset, trap, 0;"
        f" @is_unset bra PASSED; {trap} PASSED: }}"
    )

    def emit(context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        word = ir.IntType(64)
        variable = variable_in(builder.module, condition.variable, word)
        lock = builder.addrspacecast(variable_in(builder.module, "__pycudadbg_lock", word), word.as_pointer())
        addresses = [builder.ptrtoint(variable, word), builder.ptrtoint(lock, word)]
        builder.asm(ir.FunctionType(ir.VoidType(), [word, word]), assembly, "l,l,~{memory}", addresses, True)
        return context.get_dummy_value()

    return intrinsic(lambda _typing_context: (types.void(), emit))


def variable_in(module: Any, name: str, its_type: Any) -> Any:
    if name not in module.globals:
        variable = ir.GlobalVariable(module, its_type, name, GLOBAL_MEMORY)
        variable.initializer, variable.linkage = its_type(0), "weak_odr"
    return module.globals[name]
