"""Values, frames, threads and steps at a stop."""

import builds
import pytest
import tools
from builds import at, line
from harness import commands, place, user_frames, user_place

pytestmark = pytest.mark.usefixtures("each_debugger")

STEPS = "import sample; sample.steps()"
CALLS_BACK = "import sample\ndef callback(value): sample.add(value, 1)\nsample.call(callback)"


def test_strings_and_vectors_are_readable(project):
    script = commands("info locals", "print record.scores", "print reference", "print/x numbers._M_impl._M_start[2]")
    result = project.run("-b", at("containers"), *script, "-c", "import sample; sample.containers()")
    values = dict(result.values)
    assert values["text"] == r'"héllo, \"world\"\033[2J"'
    assert values["numbers"] == "std::vector of length 3, capacity 3 = {1, 2, 3}"
    assert values["words"] == 'std::vector of length 2, capacity 2 = {"a", ""}'
    assert values["record"] == '{name = "r", scores = std::vector of length 1, capacity 1 = {7}}'
    assert [value for _, value in result.values[-3:]] == ["std::vector of length 1, capacity 1 = {7}", '"r"', "0x3"]


def test_a_frame_beyond_python_frames_has_its_values(project):
    script = commands("up 2", "print value", "up", "print marker", "print callback", "down 9", "info args")
    result = project.run("-b", at("add"), *script, "-c", CALLS_BACK)
    assert [record["frame"]["language"] for record in result.of("focus")] == ["python", "native", "native"]
    assert result.values[:2] == [("value", "42"), ("marker", "42")]
    assert result.values[2][1].startswith("<function ")
    assert result.values[3:] == [("left", "42"), ("right", "1")]


def test_print_evaluates_once_and_can_assign(project):
    script = commands("print ++left", "print -left", "print nothing", "set var right = 100", "print $1")
    result = project.run("-b", at("add"), *script, "-c", "import sample; print(sample.add(1, 2))")
    assert [value for _, value in result.values] == ["2", "-2", "2"]
    assert 'No symbol "nothing"' in result.finding("command.failed")
    assert result.stdout == "102\n"


def test_a_thread_local_variable(project):
    code = "import sample; sample.add(1, 2); sample.add(1, 2)"
    script = commands(
        "continue",
        "print calls_on_this_thread",
        "print 1 + arithmetic::calls_on_this_thread",
        "print calls_on_this_thread = 5",
    )
    result = project.run("-b", at("add_return"), *script, "-c", code)
    assert ([value for _, value in result.values], result.codes) == (["2", "3", "5"], [])


def test_each_thread_has_its_own_thread_locals(project):
    code = "import sample; sample.call(lambda _: sample.add(1, 2) + sample.add(1, 2) and sample.in_native_thread())"
    script = commands("p calls_on_this_thread", "thread 1", "p arithmetic::calls_on_this_thread", "up 2", "info locals")
    result = project.run("-b", f"{at('add_return')} if left == 5", *script, "-c", code)
    assert [value for _, value in result.values[:2]] == ["1", "2"]
    assert ("marker", "42") in result.values


def test_step_enters_the_users_functions_and_no_others(project):
    result = project.run("-b", at("step_1"), *commands("step", "step", "step", "finish", "next"), "-c", STEPS)
    twice = line("twice")
    assert [place(stop["frames"][0]) for stop in result.stops] == [
        line("step_1"),
        line("step_2"),
        (twice[0], twice[1] - 1),
        twice,
        line("step_2"),
        line("step_throw"),
    ]
    assert result.stops[4]["detail"] == "returned 4"


def test_next_follows_a_throw_to_its_handler(project):
    result = project.run("-b", at("step_throw"), "-x", "next 2", "-c", STEPS)
    assert user_frames(result.stops[1])[0] == ("native", "(anonymous namespace)::steps")
    assert line("step_throw") < user_place(result.stops[1]) <= line("step_caught")


@pytest.mark.parametrize("command", ["next", "until", f"advance {line('called_back')[1]}"])
def test_a_step_survives_a_library_being_loaded_on_the_way(project, command):
    project.add(builds.plain())
    code = "import ctypes, sample; sample.call(lambda _: ctypes.CDLL('./libplain.so'))"
    result = project.run("-b", at("call_back"), "-b", at("triple"), "-x", command, "-c", code)
    assert [(stop["reason"], user_place(stop)) for stop in result.stops][1:] == [("step", line("called_back"))]


def test_a_step_ends_with_its_thread(project):
    project.add(builds.plain())
    code = "import ctypes, sample; sample.in_native_thread(); ctypes.CDLL('./libplain.so').triple(1)"
    result = project.run("-b", at("thread_exit"), "-b", at("triple"), "-x", "next", "-c", code)
    assert (user_place(result.stops[-1]), result.codes) == (line("triple"), [])


def test_finish_is_from_the_selected_frame(project):
    result = project.run("-b", at("add"), *commands("up", "finish"), "-c", CALLS_BACK)
    assert user_frames(result.stops[1])[0] == ("python", "callback")


def test_threads_can_be_listed_and_selected(project):
    script = commands("info threads", "thread 1", "bt", "thread 9", "thread apply all bt 30")
    result = project.run("-b", at("add"), *script, "-c", "import sample; sample.in_native_thread()")
    first, second = result.of("message")[0]["text"].splitlines()
    assert "in_native_thread at" in first
    assert second.startswith("* 2")
    assert "arithmetic::add at" in second
    assert result.of("stack")[0]["tid"] == result.stops[0]["pid"]
    assert user_frames(result.of("stack")[0])[-1] == ("python", "<module>")
    assert "no thread 9" in result.finding("command.failed")


def test_other_lines_go_to_the_debugger_for_the_selected_frame(project):
    script = commands("up", "whatis arguments", "shell printf unended", "python", "start", "down", "until", "print sum")
    result = project.run("-b", at("add"), *script, "-c", CALLS_BACK)
    assert [record["text"] for record in result.of("message")] == ["type = PyObject *\n", "unended\n"]
    assert result.codes == ["command.failed"] * 2
    assert result.values == [("sum", "43")]


def test_list_shows_the_source_and_goes_on(project):
    project.write("main.py", CALLS_BACK)
    result = project.run("-b", at("add"), *commands("list", "list", "list main.py:1", "list 500"), "main.py")
    number = line("add")[1]
    assert f"-> {number:4}      const long sum" in result.stderr
    assert f"   {number + 14:4}  " in result.stderr
    assert "      1  import sample\n" in result.stderr
    assert "[main.py has 3 lines]" in result.stderr


def test_quit_ends_the_program_with_status_zero(project):
    result = project.run("-b", at("add"), "-x", "quit", "-c", "import sample; sample.add(1, 2); print('went on')")
    assert (result.status, result.stdout) == (0, "")


def test_a_variable_whose_declaration_has_yet_to_run_is_not_listed(project):
    source = project.write(
        "later.cpp",
        """
        extern "C" int work(int twice) {
            const int first = 1;
            int second = 2;
            const auto add = [&] {
                second += 10;
                return first + second + twice;
            };
            const int sum = add();
            const int last = sum + 1;
            { const int twice = last; return twice; }
        }
        """,
    )
    tools.output(tools.COMPILER, "-shared", "-fPIC", *builds.DEBUG, source, "-o", project.folder / "later.so")
    code = "import ctypes; ctypes.CDLL('./later.so').work(7)"
    result = project.run("-b", "later.cpp:5", *commands("info locals", "up", "info locals"), "-c", code)
    assert {"sum", "last"} & dict(result.values).keys() == set()
    assert {("twice", "7"), ("first", "1"), ("second", "2")} <= set(result.values)
