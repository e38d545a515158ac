"""Kernels that are compiled at run time, as far as the launch, with the real compilers and no GPU."""

import random
import re

import builds
import pytest
import tools
from harness import commands, user_frames, user_place
from python_kernels import Program

NEVER_HIT = "breakpoint.never-hit"


@pytest.fixture
def program(package_project):
    package_project.python = tools.kernel_compilers_python()
    package_project.debugger = tools.program("cuda-gdb")
    return lambda name: Program(package_project, name)


@pytest.fixture
def run(package_project):
    return package_project.run


@pytest.fixture
def triton(program, package_project):
    package_project.environment["PYTHONPATH"] = str(builds.PROGRAMS / "python_kernels")
    return program("triton_without_gpu")


@pytest.fixture
def strings(program, package_project):
    command = [tools.COMPILER, "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", builds.PROGRAMS / "module_driver.cpp"]
    package_project.add(builds.cached("libcuda.so.1", command))
    return program("strings_without_gpu")


def launched(main, suffix="cubin"):
    return [path.read_bytes() for path in sorted(main.project.folder.glob(f"[0-9].{suffix}"))]


def debug_forms(main):
    return [b"pycudadbg" in code for code in launched(main)]


def dump(main, launch, *options):
    return tools.output(tools.program("llvm-dwarfdump"), *options, main.project.folder / f"{launch}.cubin")


def lines_in(main, launch):
    table = tools.output("readelf", "--debug-dump=decodedline", main.project.folder / f"{launch}.cubin")
    return [("main.py", int(line)) for line in re.findall(r"^main.py +(\d+)", table, re.MULTILINE)]


def test_only_the_triton_kernel_with_a_breakpoint_is_replaced_and_the_cache_is_as_without_us(triton, run):
    triton.run_alone()
    alone, cached = launched(triton), triton.cached()
    result = run("-b", triton.at("continued"), "main.py")
    assert (debug_forms(triton), launched(triton)[2], triton.cached()) == ([True, True, False], alone[2], cached)
    assert (result.stderr.count("Compiling add for debugging"), result.codes) == (1, [NEVER_HIT])


def test_tritons_debug_form_has_each_statement_in_order_and_each_variable_once(triton, run):
    run("-b", triton.at("product"), "main.py")
    marks = ("first", "load", "loop", "call", "product", "call", "loop", "reduce", "store")
    assert lines_in(triton, 1)[1:] == triton.lines(*marks)
    last_statement = dump(triton, 1).split("DW_TAG_lexical_block")[-1].partition("NULL")[0]
    types = dict(re.findall(r'DW_AT_name\s+\("(\w+)"\)\s+DW_AT_type\s+\(\w+ "(.*)"', last_statement))
    block = "triton_block<{}, 4, 512>".format
    assert types == {"offsets": block("int32"), "x": block("float32"), "top": "float", "program_id": "int[3]"}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], [False] * 3),
        (["--build"], [True] * 3),
        (["-b", "other"], [False, False, True]),
        (["-b", "launch", "-x", "step", "-x", "continue"], [True, False, False]),
        (["-b", "again", "-x", "break load", "-x", "continue"], [False, True, False]),
        (["-b", "load", "-b", "again", "-x", "delete 1", "-x", "continue"], [True, False, False]),
    ],
)
def test_which_of_tritons_launches_are_of_a_debug_form(triton, run, arguments, expected):
    words = [re.sub(r"launch|again|load", lambda mark: triton.at(mark[0]), word) for word in arguments]
    assert (run(*words, "main.py").stdout, debug_forms(triton)) == ("True\n", expected)


def test_an_argument_that_the_launcher_passes_in_a_way_of_its_own_does_not_hide_the_rest(triton, run):
    assert run("-b", triton.at("tuple"), "main.py").codes == [NEVER_HIT]
    assert re.findall(r'DW_AT_name\s+\("(pair|out_ptr|program_id)"', dump(triton, 3)) == [
        "pair",
        "out_ptr",
        "program_id",
    ]


def test_every_constexpr_comes_through_ptxas_as_it_is(triton, run):
    chance = random.Random(0)
    values = [*range(256), *(chance.randrange(-(1 << 63), 1 << 63) for _ in range(100)), -0.375]
    names = [f"C{number}" for number in range(len(values))]
    kernel = f"@triton.jit\ndef many({': tl.constexpr, '.join(names)}: tl.constexpr):\n    tl.debug_barrier()\n"
    triton.project.write("main.py", f"{triton.text.partition('add[(4,)]')[0]}{kernel}many[(1,)](*{values})")
    run("-b", "many", "main.py")
    prints = [f"-ex=print 'many'::{name}" for name in names]
    shown = tools.output(triton.project.debugger, "-nx", "-batch", *prints, triton.project.folder / "1.cubin")
    assert re.findall(r"= (\S+)", shown) == [str(value) for value in values]


def test_triton_compiles_conditions_and_refuses_only_the_bad_one(triton, run):
    conditions = {"call": "k == 3 and 0 < x < 5 or isnan(x_ptr[2])", "loop": "k > 1", "first": "x > 0"}
    result = run(
        *(word for mark, text in conditions.items() for word in ("-b", f"{triton.at(mark)} if {text}")), "main.py"
    )
    assert set(re.findall(rb"__pycudadbg_test_(\d)", launched(triton)[0])) == {b"1", b"2"}
    assert "x is not defined" in result.finding("breakpoint.bad-condition")


def test_a_function_that_a_reduction_calls_says_why_it_cannot_stop(triton, run):
    result = run("-b", triton.at("combine"), "main.py")
    assert all("such as a reduction" in result.finding(code) for code in ("kernel.not-debuggable", NEVER_HIT))


def test_a_kernel_that_is_never_launched_is_said_not_to_be(triton, run):
    triton.project.write("main.py", triton.text.partition("add[(4,)]")[0])
    assert "no kernel that has that line was launched" in run("-b", triton.at("load"), "main.py").finding(NEVER_HIT)


def test_a_debug_form_that_cannot_be_loaded_leaves_the_program_its_own(triton, run):
    triton.project.environment["REFUSE_DEBUG_FORMS"] = "1"
    result = run("-b", triton.at("load"), "main.py")
    assert (result.stdout, debug_forms(triton)) == ("True\n", [False] * 3)
    assert "out of resource" in result.finding("kernel.not-debuggable")


@pytest.mark.parametrize(("change", "codes"), [("fn = None", []), ("raw_src = []", ["kernel.not-debuggable"])])
def test_a_kernel_that_has_lost_its_source_still_runs(triton, run, change, codes):
    """Inductor takes the function from those that it pickles."""
    launch = f"kernel = other.warmup((5, 6), tensor, grid=(1,))\nother.{change}\nkernel[(1, 1, 1)]()\nprint(True)"
    triton.project.write("main.py", triton.text.partition("add[(4,)]")[0] + launch)
    result = run("main.py")
    assert (result.stdout, result.codes, debug_forms(triton)) == ("True\n", codes, [False])


def test_gdb_is_said_not_to_stop_in_kernels(triton, run):
    triton.project.debugger = tools.program("gdb")
    result = run("-b", triton.at("load"), "main.py")
    assert ("--debugger cuda-gdb" in result.finding("kernel.not-debuggable"), any(debug_forms(triton))) == (True, False)


def test_a_version_that_is_not_known_is_left_alone_with_a_finding(program, run):
    main = program("triton_without_gpu")
    main.project.write("triton/__init__.py", "__version__ = '4.1.0'\ndef jit(function): return function")
    main.project.write("main.py", "import triton\n@triton.jit\ndef kernel():\n    pass")
    result = run("-b", "main.py:4", "main.py")
    assert "Triton 4.1.0, and this release knows 3.5 to 3.9" in result.finding("kernel.unknown-version")
    assert run("-b", "main.py:1", "main.py").codes == []


def test_numbas_debug_form_does_the_same_sums_with_the_globals_that_it_first_had(program, run):
    main = program("numba_without_gpu")
    script = commands(
        f"break {main.at('doubled')} if value > threadIdx.x", f"break {main.at('store')} if nope", "continue"
    )
    result = run("-b", main.at("again"), *script, "main.py")
    first, second = launched(main, "ptx")
    assert (b", debug" in first, b", debug" in second) == (False, True)
    assert set(re.findall(rb"__pycudadbg_test_(\d)", second)) == {b"2"}
    assert (b"1234567" in second, b"7654321" in second) == (True, False)
    entries = re.findall(r"^(\w+) \w+ \w+ (?:CIE|FDE cie=(\w+))", dump(main, 2, "--debug-frame"), re.MULTILINE)
    assert [cie for _, cie in entries[1::2]] == [offset for offset, _ in entries[::2]] != []
    assert "'nope' is not defined" in result.finding("breakpoint.bad-condition")


@pytest.mark.parametrize("system", ["cupy", "nvrtc"])
def test_a_string_is_compiled_again_with_its_own_lines_from_a_warm_cache(strings, run, system):
    strings.run_alone(system)
    alone, cached = launched(strings), strings.cached()
    script = commands(f"break {strings.at('lone')} if i == LAST", f"break {strings.at('changed')} if nope", "continue")
    result = run("-b", strings.at("again"), *script, "main.py", system)
    assert (launched(strings)[0], strings.cached(), result.stdout) == (alone[0], cached, "True\n")
    assert set(strings.lines("first", "changed", "lone")) < set(lines_in(strings, 2))
    assert (b"__pycudadbg_trap_0" in launched(strings)[1], len(result.stops)) == (True, 1)
    assert 'identifier "nope" is undefined' in result.finding("breakpoint.bad-condition")


def test_a_string_that_two_files_have_is_that_of_the_one_that_runs(strings, run):
    strings.project.write("backup.py", strings.text)
    result = run("--build", "-b", "backup.py:12", "main.py", "nvrtc")
    assert strings.line("first") in lines_in(strings, 1)
    assert "it is in a string of C++" in result.finding(NEVER_HIT)


INLINE = """
from torch.utils.cpp_extension import load_inline
SOURCE = '''
extern "C" {
int twice(int number) {
    int doubled = 2 * number;
    return doubled;
}
}
'''
library = load_inline("doubling", SOURCE, extra_include_paths=["headers"], is_python_module=False)
print(__import__("ctypes").CDLL(library).twice(21))
"""


@pytest.fixture
def inline(program):
    main = program("with_load_inline")
    main.project.write("main.py", INLINE)
    main.project.write("headers/torch/extension.h", "")  # The real one takes a minute.
    return main


def test_a_breakpoint_in_load_inlines_string_has_it_built_apart(inline, run):
    result = run("-b", "main.py:1", "-b", "main.py:6", *commands("continue", "print doubled", "continue"), "main.py")
    assert [user_place(stop) for stop in result.stops] == [("main.py", 1), ("main.py", 6)]
    assert user_frames(result.stops[1]) == [("native", "twice"), ("python", "<module>")]
    assert (result.values, result.codes, result.stdout) == ([("doubled", "42")], [], "42\n")
    assert [path.name for path in inline.cached()] == ["main.cpp"]


def test_one_that_comes_after_the_build_is_told_what_restart_gives(inline, run):
    result = run("-b", "main.py:11", *commands("delete", "break main.py:6", "restart", "print doubled"), "main.py")
    assert (result.codes, result.values) == (["kernel.compiled-earlier"], [("doubled", "42")])


def test_a_line_that_torch_compile_has_put_into_a_graph_names_the_cause_and_a_remedy_that_works(package_project, run):
    package_project.python = tools.torch_python()
    main = Program(package_project, "with_compile")
    package_project.write("main.py", main.text.replace("@torch.compile", "@torch.compile(backend='eager')"))
    result = run("-b", main.at("gather"), "main.py")
    assert result.codes == ["breakpoint.compiled-away", NEVER_HIT]
    name, value = re.search(r"(\w+)=(\d)", result.finding(NEVER_HIT)).groups()
    package_project.environment[name] = value
    assert [user_place(stop) for stop in run("-b", main.at("gather"), "main.py").stops] == main.lines("gather")


@pytest.mark.parametrize(
    ("module", "package", "decorator", "expected"),
    [
        ("warp", "warp_lang-1.20.1", "@warp.kernel", "debug WARP_CACHE_PATH"),
        ("cutlass", "nvidia_cutlass_dsl-4.9.1", "@cute.kernel", "release CUTE_DSL_CACHE_DIR CUTE_DSL_LINEINFO"),
    ],
)
def test_a_system_that_debugs_all_or_nothing_gets_its_switches_only_when_asked(
    project, module, package, decorator, expected
):
    project.debugger = tools.program("cuda-gdb")
    name, version = package.split("-")
    project.write(f"{package}.dist-info/METADATA", f"Name: {name}\nVersion: {version}")
    project.write(f"{module}/config.py", "mode = 'release'")
    project.write(f"{module}/__init__.py", "from . import config\nkernel = id")
    show = "print(cute.config.mode, *sorted(name for name in os.environ if name.startswith(('WARP_', 'CUTE_'))))"
    project.write("main.py", f"import os, {module}\ncute = {module}\n{decorator}\ndef kernel():\n    pass\n{show}")
    assert project.run("-b", "main.py:5", "main.py").stdout == expected + "\n"
    late = project.run("-b", "main.py:2", "-x", "break main.py:5", "main.py")
    assert (late.stdout, "`restart`" in late.finding("kernel.compiled-earlier")) == ("release\n", True)
