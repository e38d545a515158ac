"""Where breakpoints stop, and what is said when they do not."""

import os
import re

import builds
import pytest
import tools
from builds import at, line
from harness import commands, place, user_frames, user_place

ADDS = "import sample\nfor i in range(5): sample.add(i, 10)"
NO_DEBUG_INFO = ("-O2",)


@pytest.mark.usefixtures("each_debugger")
@pytest.mark.parametrize(
    "where",
    [
        at("add"),
        f"programs/{at('add')}",
        f"{builds.PROGRAMS}/{at('add')}",
        "arithmetic::add",
        "arithmetic::add(long, long)",
    ],
    ids=["name", "tail", "path", "function", "signature"],
)
def test_ways_to_name_a_place(project, where):
    result = project.run("-b", where, "-c", ADDS)
    (stop,) = result.stops
    assert (stop["reason"], stop["breakpoint"], place(stop["frames"][0])) == ("breakpoint", 1, line("add"))
    assert user_frames(stop) == [
        ("native", "arithmetic::add"),
        ("native", "(anonymous namespace)::add"),
        ("python", "<module>"),
    ]
    assert (result.status, result.codes) == (0, [])


def test_a_header(project):
    assert user_place(project.run("-b", at("twice"), "-c", "import sample; sample.steps()").stops[0]) == line("twice")


@pytest.mark.usefixtures("each_debugger")
def test_conditions_can_be_given_changed_and_removed(project):
    script = commands("p left", "condition 1 left == 3", "c", "p left", "condition 1", "c", "p left")
    result = project.run("-b", f"{at('add')} if left == 1 && \"a:1\"[0] == 'a'", *script, "-c", ADDS)
    assert [value for _, value in result.values] == ["1", "3", "4"]


@pytest.mark.usefixtures("each_debugger")
def test_a_condition_waits_for_its_library_while_others_load(project):
    project.add(builds.plain())
    code = f"import ctypes; ctypes.CDLL('./libplain.so').triple(1)\n{ADDS}"
    result = project.run("-b", at("triple"), "-b", f"{at('add')} if left == 3", *commands("c", "p left"), "-c", code)
    assert (result.values, result.codes) == ([("left", "3")], [])


def test_managing_breakpoints_at_a_stop(project):
    script = commands(
        f"tbreak {line('add_return')[1]}",
        "disable 1",
        "c",
        "p sum",
        "enable 1",
        "ignore 1 2",
        "c",
        "p left",
        "info breakpoints",
        "delete 7",
        "delete",
        "info b",
        "c",
    )
    result = project.run("-b", at("add"), *script, "-c", ADDS)
    assert result.values == [("sum", "10"), ("left", "3")]
    assert [record["text"] for record in result.of("message")][-2:] == [
        f"  1  {at('add')}, hit 2 times\n",
        "No breakpoints.\n",
    ]
    assert "no breakpoint 7" in result.finding("command.failed")
    assert len(result.stops) == 3


def test_lines_can_be_counted_from_the_selected_frame(project):
    down = line("add_return")[1] - line("add")[1]
    script = commands("delete", f"tbreak +{down} if left == 1", "c", "p left", f"break -{down}", "c", "p left")
    result = project.run("-b", at("add"), *script, "-c", ADDS)
    assert [user_place(stop) for stop in result.stops] == [line("add"), line("add_return"), line("add")]
    assert (result.values, result.codes) == ([("left", "1"), ("left", "2")], [])


@pytest.mark.usefixtures("each_debugger")
def test_an_address(project):
    script = commands("delete", "tbreak *$pc if left == 2", "c", "p left", "info breakpoints", "c")
    result = project.run("-b", at("add"), *script, "-c", ADDS)
    assert [(stop["breakpoint"], user_place(stop)) for stop in result.stops] == [(1, line("add")), (2, line("add"))]
    assert (result.values, result.of("message")[-1]["text"], result.codes) == ([("left", "2")], "No breakpoints.\n", [])


def test_an_address_that_has_no_memory_is_refused_and_leaves_nothing_behind(project):
    project.debugger = tools.program("gdb")  # cuda-gdb goes on without it.
    script = commands("break *0x123456789000", "c", "p left", "info breakpoints")
    result = project.run("-b", at("add"), *script, "-c", f"{ADDS}\nprint('ended')")
    assert "Cannot access memory at address 0x123456789000" in result.finding("command.failed")
    assert [record["text"] for record in result.of("message")] == [f"  1  {at('add')}, hit 2 times\n"]
    assert (result.values, result.stdout, result.status) == ([("left", "1")], "ended\n", 0)


def test_the_debuggers_clear_deletes_ours(project):
    script = commands(f"clear {at('add_return')}", "info breakpoints")
    result = project.run("-b", at("add"), "-b", at("add_return"), *script, "-c", ADDS)
    assert [record["text"] for record in result.of("message")] == [
        f"Deleted breakpoint 2 ({at('add_return')}).\n",
        f"  1  {at('add')}, hit 1 time\n",
    ]
    assert result.codes == []


def test_a_condition_can_call_the_c_library(project):
    result = project.run("-b", f'{at("add")} if (int)strlen("abc") == left', "-x", "print left", "-c", ADDS)
    assert (result.values, result.codes) == ([("left", "3")], [])


def test_a_repeated_warning_is_shown_once_and_counted_at_the_next_stop_or_the_end(project):
    project.debugger = tools.program("gdb")
    if int(re.findall(r" (\d+)\.\d", tools.output(project.debugger, "--version").splitlines()[0])[-1]) < 13:
        pytest.skip("this gdb does not warn of a long shift")
    result = project.run("-b", f"{at('add')} if (left << 100, left == 2)", "-x", "continue", "-c", ADDS)
    warning = "warning: left shift count >= width of type\n"
    assert [record["text"] for record in result.of("message")] == [
        f"gdb: {warning}",
        f"gdb, 3 times in all: {warning}",
        f"gdb: {warning}",
        f"gdb, 2 times in all: {warning}",
    ]


def test_a_build_that_records_relative_paths(project):
    builds.sample_in(project.folder, flags=[f"-ffile-prefix-map={project.folder}=."])
    result = project.run("-b", f"./{at('add')}", "-c", ADDS)
    assert (result.stops[0]["frames"][0]["file"], result.codes) == (str(project.folder / "sample.cpp"), [])


def test_a_build_that_records_another_folder(project):
    builds.sample_in(project.folder, flags=[f"-ffile-prefix-map={project.folder}=/elsewhere"])
    result = project.run("-b", f"./{at('add')}", "-c", ADDS)
    assert (result.stops[0]["frames"][0]["file"], result.codes) == (str(project.folder / "sample.cpp"), [])

    project.write("sample.cpp", "// Another file of that name.\n" * 100)
    result = project.run("-b", f"./{at('add')}", "-c", ADDS)
    assert "was built from /elsewhere/sample.cpp" in result.finding("breakpoint.never-hit")


def test_a_source_that_was_edited_after_the_build(project):
    builds.sample_in(project.folder)
    os.utime(project.folder / "sample.so", (0, 0))
    assert "was changed after" in project.run("-b", at("segfault"), "-c", ADDS).finding("breakpoint.never-hit")


def test_ignored_hits_are_not_called_code_that_never_ran(project):
    result = project.run("-b", at("add"), "-b", at("add_return"), *commands("delete 1", "ignore 2 9", "c"), "-c", ADDS)
    assert "`ignore` skips" in result.finding("breakpoint.never-hit")


def test_two_at_one_place_are_both_hit(project):
    assert project.run("-b", at("add"), "-b", "arithmetic::add", "-c", ADDS).codes == []


def test_a_function_in_a_system_library(project):
    result = project.run("-b", "getppid", "-c", "import os; os.getppid()")
    assert "getppid" in result.stops[0]["frames"][0]["function"]
    assert user_frames(result.stops[0])[-1] == ("python", "<module>")


def test_a_watchpoint_and_a_catchpoint_get_our_numbers(project):
    script = commands(
        "catch throw", "continue", "bt", "delete 2", "frame 2", "watch -l values._M_impl._M_finish", "continue"
    )
    result = project.run("-b", at("step_2"), *script, "-c", "import sample; sample.steps()")
    assert [stop["breakpoint"] for stop in result.stops] == [1, 2, 3]
    assert user_frames(result.stops[1])[0] == ("native", "(anonymous namespace)::fail")
    assert " became " in result.stops[2]["detail"]
    assert user_place(result.stops[2]) == line("step_caught")


def test_one_that_moved_says_where_to(project):
    result = project.run("-b", at("comment"), "-c", ADDS)
    assert f"moved to line {line('after_comment')[1]}" in result.finding("breakpoint.moved")
    assert user_place(result.stops[0]) == line("after_comment")


@pytest.mark.usefixtures("each_debugger")
def test_a_bad_condition_is_reported_when_the_code_loads(project):
    result = project.run("-b", f"{at('add')} if lefft == 1", "-c", ADDS)
    assert result.codes == ["breakpoint.bad-condition", "breakpoint.never-hit"]
    assert result.stops == []


@pytest.mark.parametrize(
    ("where", "code", "words"),
    [
        (at("segfault"), ADDS, "that line never ran"),
        (f"{at('add')} if left == 99", ADDS, "never ran with the condition true"),
        (at("add"), "pass", "sample.so, which was never loaded"),
        ("arithmetic::add", "pass", "sample.so, which was never loaded"),
        ("smaple.cpp:3", ADDS, f"did you mean {builds.PROGRAMS}/sample.cpp?"),
        ("wrong/sample.cpp:3", ADDS, f"did you mean {builds.PROGRAMS}/sample.cpp?"),
        ("sample.cpp:9999", ADDS, "the file has only"),
        ("arithmetic::add(double)", ADDS, "found no such function in"),
        ("no_such_function", ADDS, "no loaded library has a function of that name"),
    ],
)
def test_one_that_was_never_hit_is_explained(project, where, code, words):
    assert words in project.run("-b", where, "-c", code).finding("breakpoint.never-hit")


@pytest.mark.parametrize("flags", [NO_DEBUG_INFO, (*NO_DEBUG_INFO, "-s")], ids=["unstripped", "stripped"])
def test_a_library_without_debug_info_is_named(project, flags):
    library = project.add(builds.sample(flags))
    assert f"{library} has no debug info" in project.run("-b", at("add"), "-c", ADDS).finding("breakpoint.never-hit")


def test_one_that_a_batch_dropped_is_explained(project):
    result = project.run("-b", at("add"), "-b", at("add_return"), "-c", ADDS)
    assert "--batch dropped it" in result.finding("breakpoint.never-hit")


def test_commands_that_never_ran_are_reported(project):
    result = project.run("-b", at("add"), *commands("delete", "continue", "bt"), "-c", ADDS)
    assert "`bt`" in result.finding("command.never-ran")


class TestKernelLinesUnderGdb:
    """Kernels need no GPU to be compiled, and their breakpoints must not stop in host code."""

    CODE = "import ctypes; ctypes.CDLL('./libkernels.so').transform(0, None)"

    @pytest.mark.parametrize("where", [at("kernel"), at("halve"), at("square"), "transform_kernel"])
    @pytest.mark.parametrize(
        ("flags", "words"), [(("-g",), "without -G"), (("-g", "-G"), "gdb cannot stop in a kernel")]
    )
    def test_they_are_explained(self, project, where, flags, words):
        project.debugger = tools.program("gdb")
        project.add(builds.kernels(flags))
        result = project.run("-b", where, "-c", self.CODE)
        assert (result.stops, result.codes) == ([], ["breakpoint.never-hit"])
        assert words in result.finding("breakpoint.never-hit")

    @pytest.mark.usefixtures("each_debugger")
    def test_a_kernels_condition_is_not_judged_by_the_host_code(self, project):
        project.add(builds.kernels())
        options = ["-b", f"{at('kernel')} if index == 3", "-b", at("host_function")]
        result = project.run(*options, "-x", "quit", "-c", self.CODE)
        assert [stop["breakpoint"] for stop in result.stops] == [2]
        assert "breakpoint.bad-condition" not in result.codes

    @pytest.mark.usefixtures("each_debugger")
    def test_host_code_in_the_same_file_stops(self, project):
        project.add(builds.kernels())
        result = project.run("-b", at("host_function"), "-x", "print value", "-c", self.CODE)
        assert (result.values, result.codes) == ([("value", "-1")], [])


def test_a_python_files_line_stops_in_code_that_was_compiled_from_it(project):
    model = project.write("model.py", "def double(x):\n    return 2 * x\n")
    project.compile("model.c", f'extern "C" int twice(int x) {{\n#line 2 "{model}"\n    return 2 * x;\n}}\n', "-xc++")
    code = "import ctypes, model; model.double(1); ctypes.CDLL('./libmodel.so').twice(4)"
    result = project.run("-b", "model.py:2", *commands("p x", "c", "p x"), "-c", code)
    assert [user_frames(stop)[0] for stop in result.stops] == [("python", "double"), ("native", "twice")]
    assert result.values == [("x", "1"), ("x", "4")]
