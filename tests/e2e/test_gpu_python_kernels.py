"""Kernels that are written in Python, or in a string there. test_python_kernels.py has what needs no GPU."""

import re
import shutil
from pathlib import Path

import pytest
import tools
from dap_client import Editor, mine, texts, where
from harness import commands, place, user_frames, user_place
from python_kernels import Program

pytestmark = pytest.mark.gpu

SYSTEMS = ["with_triton", "with_numba", "with_cupy", "with_load_inline"]


@pytest.fixture
def program(package_project):
    package_project.python = tools.kernel_compilers_python()
    return lambda name: Program(package_project, name)


@pytest.fixture
def run(package_project):
    return package_project.run


def places(result):
    return [user_place(stop) for stop in result.stops]


def asked(result):
    return [value for _, value in result.values]


def seams(stop):
    return [seam["text"] for seam in stop.get("seams", [])]


def held(indices, value_of):
    return "{" + ", ".join(f"[{index}] = {value_of(index)}" for index in indices) + "}"


def test_tritons_values_with_a_warm_cache_that_stays_as_it_is(program, run):
    main = program("with_triton")
    assert main.run_alone() == "True"
    before = main.cached()
    own = range(0, 512, 128)
    block = "block(shape=[512], dtype={}); this thread holds 4: "
    expected = {
        "print x": block.format("float32") + held(own, lambda i: 2 * (1536 + i) - 999 if i < 464 else 0),
        "print mask": block.format("bool") + held(own, lambda i: 1536 + i < 2000),
        "print y[128]": "166",
        "print offsets[-128] // 7 + pid / 2": "275.5",
        "print x_ptr[2:5]": "array(shape=[3], dtype=float32, device=cuda) [2, 3, 4]",
        "print y_ptr[n - 1]": "249.75",
        "print tl.program_id(0) == pid == 3 and not BLOCK & 1 == 1": "True",
        "print MODE": "'plain'",
        "print scale": "0.5",
        "stats x_ptr@n": "count=2000 min=0 max=1999 mean=999.5 nan=0 inf=0",
    }
    script = commands(*expected, "print k", "print x[1]", "print x + 1", "delete", "continue")
    result = run("-b", f"{main.at('result')} if pid == 3", *script, "main.py")
    assert (places(result), asked(result)) == (main.lines("result"), list(expected.values()))
    assert (result.codes, result.stdout, main.cached()) == (["command.failed"] * 3, "True\n", before)


def test_each_of_tritons_variables_is_listed_once_whatever_its_own_switches_are(program, run):
    main = program("with_triton")
    main.project.environment |= {"LLVM_EXTRACT_DI_LOCAL_VARIABLES": "1", "DISABLE_PTXAS_OPT": "1"}
    result = run("-b", main.at("continued"), *commands("info locals"), "main.py")
    arguments = ["x_ptr", "y_ptr", "out_ptr", "n", "scale", "far", "BLOCK", "MODE"]
    names = [*arguments, "mask", "offsets", "pid", "program_id", "result", "x", "y"]
    assert (places(result), [name for name, _ in result.values]) == (main.lines("store"), names)
    assert re.fullmatch(r"\(float16 \*\) 0x\w+ \[0, 0.25, 0.5, 0.75, ...]", result.values[1][1])


def test_numbas_values_with_a_warm_cache_that_stays_as_it_is(program, run):
    main = program("with_numba")
    assert main.run_alone() == "True"
    before = main.cached()
    expected = {
        "print (row + 1) * 100 + column": "305",
        "print value": "73",
        "print is_large": "True",
        "print total": "1.5",
        "print matrix.shape": "(4, 32)",
        "print matrix[row, column] == value": "True",
        "print matrix[-1, 1:3]": "array(shape=[2], dtype=float32, device=cuda) [101, 102]",
        "print tile[7]": "70",
        "print -column // 2": "-3",
        "stats matrix": "count=128 min=4 max=131 mean=67.5 nan=0 inf=0",
    }
    script = commands(*expected, "print later", "next", "print later", "delete", "continue")
    result = run("-b", f"{main.at('result')} if row == 2 and threadIdx.x == 5", *script, "main.py")
    assert (places(result), asked(result)) == (main.lines("result", "store"), [*expected.values(), "367.5"])
    assert (result.codes, result.stdout, main.cached()) == (["command.failed"], "True\n", before)


@pytest.mark.parametrize(("name", "mode"), [("with_cupy", ""), ("with_cupy", "nvrtc"), ("with_load_inline", "")])
def test_values_in_a_string_of_cuda_with_a_warm_cache_that_stays_as_it_is(program, run, name, mode):
    main = program(name)
    assert main.run_alone(mode) == "True"
    before = main.cached()
    script = commands("cuda block 2 thread 5", "print i", "print value", "print in@3", "delete", "continue")
    result = run("-b", main.at("store"), *script, "main.py", mode)
    assert (places(result), asked(result)) == (main.lines("store"), ["69", "207", "{0, 1, 2}"])
    assert "= value;  // @store" in result.stderr
    assert (result.codes, result.stdout, main.cached()) == ([], "True\n", before)


@pytest.mark.parametrize("name", SYSTEMS[:3])
def test_a_step_enters_a_kernel_that_has_run_before_and_finish_comes_back(program, run, name):
    main = program(name)
    result = run("-b", main.at("again"), *commands("step", "next", "finish", "continue"), "main.py")
    assert places(result) == main.lines("again", "first", "second", "again")
    assert [language for language, _ in user_frames(result.stops[1])] == ["cuda", "python"]
    assert (result.codes, result.stdout) == ([], "True\n")


def test_a_step_through_load_inlines_host_code_and_a_configured_launch(program, run):
    main = program("with_load_inline")
    script = commands("step", "next", "step", "next", "finish", "finish", "continue")
    result = run("--build", "-b", main.at("before"), "-b", main.at("launch"), "-x", "continue", *script, "main.py")
    assert places(result)[:6] == main.lines("before", "launch", "host", "ex", "first", "second")
    assert (user_frames(result.stops[6])[0], places(result)[7:]) == (("native", "run"), main.lines("launch"))
    assert (result.codes, result.stdout) == ([], "True\n")


@pytest.mark.parametrize(
    ("name", "start", "inside", "expected"),
    [
        ("with_triton", "call", "product", {"factor": "2", "x[128] - offsets[0]": "128"}),
        ("with_numba", "result", "doubled", {"value - cuda.blockIdx.x * 32": "4", "total + tile[3]": "31.5"}),
    ],
)
def test_a_step_into_a_function_of_the_kernels(program, run, name, start, inside, expected):
    main = program(name)
    own, callers = (f"print {expression}" for expression in expected)
    result = run("-b", main.at(start), *commands("delete", "step", own, "up", callers, "down", "finish"), "main.py")
    assert (places(result), asked(result)) == (main.lines(start, inside, start), list(expected.values()))


@pytest.mark.parametrize(
    ("name", "function"), [("with_triton", "add"), ("with_numba", "scale"), ("with_cupy", "scale")]
)
def test_a_breakpoint_by_name_and_one_that_is_set_in_the_kernel(program, run, name, function):
    main = program(name)
    result = run("-b", function, *commands("delete", f"tbreak {main.at('store')}", "continue", "continue"), "main.py")
    assert (places(result), result.codes, result.stdout) == (main.lines("first", "store"), [], "True\n")


@pytest.mark.parametrize("name", SYSTEMS[:3])
def test_a_breakpoint_in_a_kernel_that_is_already_compiled(program, run, name):
    main = program(name)
    script = commands(f"tbreak {main.at('store')}", "continue", "continue")
    result = run("-b", main.at("again"), *script, "main.py")
    assert (places(result), result.codes, result.stdout) == (main.lines("again", "store"), [], "True\n")


@pytest.mark.parametrize(
    ("name", "mark", "condition", "block", "thread"),
    [
        ("with_triton", "result", "pid == 7000", 7000, 0),
        ("with_triton", "result", "offsets == 5_000_000 and not isnan(x)", 9765, 64),
        ("with_numba", "store", "row == 7000 and column == 9", 7000, 9),
        ("with_cupy", "store", "i == 2000001", 62500, 1),
        ("with_cupy", "counted", "value == 0", 0, 0),
    ],
)
def test_a_condition_is_compiled_in_and_stops_once_a_launch(program, run, name, mark, condition, block, thread):
    main = program(name)
    result = run("-b", f"{main.at(mark)} if {condition}", *commands("continue", "continue"), "main.py", "many")
    assert places(result) == main.lines(mark, mark)
    assert [(stop["cuda"]["block"][0], stop["cuda"]["thread"][0]) for stop in result.stops] == [(block, thread)] * 2
    assert (result.codes, result.stdout, "one thread at a time" in result.stderr) == ([], "True\n", False)


def test_steps_over_a_descriptors_load_and_a_matrix_product_in_a_later_warp(program, run):
    main = program("with_triton_dot")
    script = commands("delete", "cuda thread 32", "next", "next", "print sums")
    result = run("-b", main.at("load"), *script, "main.py")
    sums = [(int(row), int(value)) for row, value in re.findall(r"\[(\d+), \d+] = (\d+)", asked(result)[0])]
    assert sums == [(row, 3 * sum(range(16 * row, 16 * row + 16))) for row, _ in sums] != []
    assert (places(result)[-1], result.stdout) == (main.line("store"), "True\n")


def test_a_line_that_a_constexpr_leaves_out_never_ran(program, run):
    main = program("with_triton")
    result = run("-b", main.at("dead"), "main.py")
    assert (result.stops, "never ran" in result.finding("breakpoint.never-hit")) == ([], True)


def test_autotuning_runs_are_passed(program, run):
    main = program("with_triton")
    result = run("-b", f"{main.at('result')} if pid == 0", *commands("continue"), "main.py", "tuned")
    assert ([stop.get("detail") for stop in result.stops], result.stdout) == ([None], "True\n")
    assert "add is being autotuned" in result.stderr


def test_with_build_each_configuration_has_a_run_that_stops_and_is_marked(program, run):
    main = program("with_triton")
    result = run("--build", "-b", f"{main.at('result')} if pid == 0", *commands(*["continue"] * 3), "main.py", "tuned")
    assert [stop.get("detail") for stop in result.stops] == ["in an autotuning run"] * 2 + [None]


def test_a_graph_has_the_debug_form_if_the_breakpoint_came_first(program, run):
    main = program("with_triton")
    script = commands("continue", "print pid", "continue")
    result = run("-b", f"{main.at('result')} if pid == 2", *script, "main.py", "graph")
    assert (places(result), asked(result), result.codes) == (main.lines("result", "result"), ["2"], [])


def test_a_graph_that_came_first_has_the_arguments_and_says_what_restart_gives(program, run):
    main = program("with_triton")
    script = commands(f"tbreak {main.at('result')}", "continue", "print n", "print BLOCK", "print y_ptr[3]", "print x")
    result = run("-b", main.at("replay"), *script, "main.py", "graph")
    assert (places(result), asked(result)) == (main.lines("replay", "result"), ["2000", "512", "0.75"])
    assert (result.codes, "`restart`" in result.stderr) == (["kernel.compiled-earlier", "command.failed"], True)


def test_a_step_enters_a_graphs_replay(program, run):
    main = program("with_triton")
    result = run("--build", "-b", main.at("replay"), *commands("step", "continue"), "main.py", "graph")
    assert (places(result), result.stdout) == (main.lines("replay", "first"), "True\n")


def test_a_breakpoint_on_a_line_that_is_compiled_away(program, run):
    main = program("with_compile")
    result = run("-b", main.at("gather"), "main.py")
    assert (result.stops, result.codes) == ([], ["breakpoint.compiled-away", "breakpoint.never-hit"])


def test_a_stop_in_compiled_code_names_the_fused_lines(program, run):
    main = program("with_compile")
    result = run("-b", "triton_poi_fused_add_index_0", "main.py")
    assert f"torch.compile fused {main.at('gather')}, {main.at('shift')} into this kernel" in seams(result.stops[0])
    assert (result.codes, result.stdout) == ([], "True\n")


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_fault_is_blamed_on_its_line(program, run, name):
    main = program(name)
    result = run("--build", *commands("print blockIdx.x > 1", "quit"), "main.py", "fault")
    assert ([stop["reason"] for stop in result.stops], places(result)) == (["cuda-fault"], main.lines("store"))
    assert asked(result)[0].lower() == "true"


def test_a_fault_in_optimised_triton_has_its_arguments_and_its_own_file(program, run):
    main = program("with_triton")
    main.run_alone()
    # The cache now has this kernel with the lines of a file that is gone.
    main.project.folder = Path(shutil.move(main.project.folder, main.project.root / "moved"))
    main.project.write(
        "main.py", main.text.replace('1 << 40 if mode == "fault" else 0', "1 << 40 if mode else 1 << 33")
    )
    result = run(*commands("print far", "print BLOCK", "print program_id[0]", "quit"), "main.py", "fault")
    file, line = user_place(result.stops[0])
    assert (file, line - main.line("store")[1] in (0, 1, 2)) == ("main.py", True)
    assert asked(result) == [str(1 << 40), "512", "3"]


def test_a_fault_under_catch_is_in_the_string_that_cupy_had_lines_for(program):
    main = program("with_cupy")
    (stop,) = main.project.catch("main.py", "fault-with-lines").stops
    assert place(stop["frames"][0]) == main.line("store")


@pytest.mark.parametrize("command", ["catch", "run"])
def test_a_fault_in_compiled_code_names_the_fused_lines_with_a_warm_cache(program, command):
    main = program("with_compile")
    assert main.run_alone() == "True"
    (stop,) = getattr(main.project, command)("main.py", "fault").stops[:1]
    assert seams(stop).count(f"torch.compile fused {main.at('gather')}, {main.at('shift')} into this kernel") == 1
    python = [place(frame) for frame in stop["frames"] if frame["user"] and frame["language"] == "python"]
    assert python == main.lines("gather", "launch")
    if command == "catch":
        shutil.rmtree(main.project.root / "caches")
        assert "tl.device_assert" in main.project.inspect(stop["evidence"]).stderr


@pytest.mark.parametrize(
    ("name", "variable", "text"),
    [("with_triton", "offsets", "[128] = 128"), ("with_numba", "matrix", "shape=[4, 32]"), ("with_cupy", "in", "0x")],
)
def test_a_breakpoint_in_the_editors_gutter(program, name, variable, text):
    main = program(name)
    editor, source = Editor(main.project), main.project.folder / "main.py"
    editor.launch({source: [{"line": main.line("store")[1]}]})
    frames = mine(editor.wait_for_stop())
    assert ([where(frame) for frame in frames], frames[0]["source"]["path"]) == (
        main.lines("store", "launch"),
        str(source),
    )
    assert text in texts(editor.parts(editor.scope(frames[0])))[variable]
    editor.set_breakpoints(source)
    assert where(editor.go("stepOut")[0]) == main.line("launch")
