"""The debugger's own commands: each that would run, copy or alter the program is done properly, or refused."""

import pytest
from builds import at, line
from harness import commands, place, user_frames, user_place

MAIN = """
    import sample
    def double(n):
        twice = 2 * n
        return twice
    print(sample.add(double(1), 3))
"""


@pytest.fixture(autouse=True)
def main(project):
    project.write("main.py", MAIN)


REFUSED = [
    "record",
    "rec full",
    "target record-full",
    "rsi",
    "checkpoint",
    "clone-inferior",
    "symbol-file",
    "set follow-fork-mode child",
    "set non-stop on",
    "set radix 16",
    "set logging redirect on",
    "maintenance internal-error",
    "interpreter-exec mi -exec-continue",
    "explore left",
    "shell",
    "!",
    "set scheduler-locking on",
    "thread apply 1 continue",
    "frame apply 1 return",
    "with print pretty -- next",
    "pipe kill | cat",
    'eval "stepi"',
    "source script.gdb",
    "onwards",
]


@pytest.mark.usefixtures("each_debugger")
def test_what_would_take_the_program_from_us_is_refused_however_it_is_given(project):
    project.write("script.gdb", "if 1\nfinish\nend\n")
    script = commands("alias onwards = continue", *REFUSED, "handle all nostop pass", "next", "print sum", "continue")
    result = project.run("-b", at("add"), *script, "main.py")
    assert result.codes == ["command.failed"] * len(REFUSED)
    assert "`record` is refused" in result.of("finding")[0]["cause"]
    assert (result.values, result.stdout, result.status) == ([("sum", "5")], "5\n", 0)


def test_return_in_python_runs_the_function_to_its_end(project):
    result = project.run("-b", "main.py:3", *commands("return 7", "return", "continue"), "main.py")
    assert (user_place(result.stops[1]), result.stops[1]["detail"]) == (("main.py", 5), "returned 2")
    assert (result.codes, result.stdout) == (["command.failed"], "5\n")


def test_the_interpreter_is_not_moved_at_a_python_stop(project):
    refused = ["stepi", "ni", "jump +1", "set $pc = 0", "set var $sp = 0", "output $pc = 0", "call $sp++"]
    result = project.run(
        "-b", "main.py:3", *commands(*refused, "set $mine = 3", "!cat", "set var n = 4", "print n"), "main.py"
    )
    assert len(result.codes) == len(refused)
    assert ([value for _, value in result.values], result.stdout) == (["4", "4"], "11\n")


def test_compiled_code_is_called_and_its_globals_are_set_from_a_python_frame(project):
    project.compile("level.cpp", 'int level = 1;\nextern "C" int doubled() { return 2 * level; }')
    project.write("main.py", "import ctypes; library = ctypes.CDLL('./liblevel.so')\nprint(library.doubled())")
    result = project.run("-b", "main.py:2", *commands("set var level = 21", "call level = doubled()"), "main.py")
    assert (result.codes, result.stdout) == ([], "84\n")


def test_cpp_that_has_called_back_into_python_cannot_be_cut_short(project):
    project.write("main.py", "import sample\ndef back(n):\n    return n\nprint(sample.call(back))")
    result = project.run("-b", "main.py:3", *commands("up", "return 0", "stepi"), "main.py")
    assert (result.codes, result.stdout) == (["command.failed"] * 2, "42\n")


def test_return_in_cpp_cuts_the_function_short(project):
    result = project.run("-b", at("add"), "-x", "return 40", "main.py")
    assert (place(result.of("focus")[0]["frame"]), result.stdout) == (line("call_add"), "40\n")


def test_jump_keeps_to_its_function(project):
    script = commands(f"jump {line('call_back')[1]}", f"jump {line('add')[1]}", "set var left = 10")
    result = project.run("-b", at("add"), *commands("next"), *script, "main.py")
    assert [user_place(stop) for stop in result.stops] == [line("add"), line("after_comment"), line("add")]
    assert (result.codes, result.stdout) == (["command.failed"], "13\n")


def test_a_python_breakpoint_holds_after_stepi_and_signal(project):
    project.write(
        "main.py", "import sample, signal\nsignal.signal(10, lambda *_: print('got'))\nsample.add(1, 2)\npass"
    )
    result = project.run("-b", at("add"), *commands("stepi", "break main.py:4", "signal SIGUSR1"), "main.py")
    assert [stop["reason"] for stop in result.stops] == ["breakpoint", "step", "breakpoint"]
    assert (user_place(result.stops[2]), result.stdout) == (("main.py", 4), "got\n")


def test_thread_apply_bt_shows_each_threads_whole_stack_under_its_python_name(project):
    code = """
        import sample, threading
        def load():
            ready.set(), threading.Event().wait()
        ready = threading.Event()
        threading.Thread(target=load, name="löader", daemon=True).start()
        ready.wait()
        sample.add(1, 2)
    """
    script = commands("up", "thread apply all bt", "thread apply 2-9 -q where 1", "whatis arguments", "info threads")
    result = project.run("-b", at("add"), *script, project.write("main.py", code))
    main, loader, short = result.of("stack")
    assert [user_frames(main)[-1], user_frames(loader)[-1]] == [("python", "<module>"), ("python", "load")]
    assert (short["tid"], len(short["frames"])) == (loader["tid"], 1)
    *headings, selected, listing = [record["text"] for record in result.of("message")]
    assert headings[:2] == [f"Thread 1 (tid {main['tid']}, MainThread)\n", f"Thread 2 (tid {loader['tid']}, löader)\n"]
    assert (selected, "löader" in listing) == ("type = PyObject *\n", True)


def test_info_sharedlibrary_lists_what_is_loaded(project):
    result = project.run("-b", at("add"), *commands("info sharedlibrary", "i sh sam.le", "i sh \\("), "main.py")
    everything, one = [record["text"].splitlines()[1:] for record in result.of("message")]
    assert any("libc.so" in row for row in everything)
    assert [row.split()[2:4] for row in one] == [["Yes", "Yes"]]
    assert "not a regular expression" in result.finding("command.failed")


@pytest.mark.usefixtures("each_debugger")
def test_the_interpreters_functions_can_be_called(project):
    code = "import sample\ntry: sample.call(lambda _: 1 / 0)\nexcept ZeroDivisionError: pass"
    result = project.run("-b", at("called_back"), "-x", "print (PyObject*)PyErr_Occurred()", "-c", code)
    assert "ZeroDivisionError" in result.values[0][1]
    result = project.run("-b", f"{at('called_back')} if (long)PyErr_Occurred() != 0", "-c", code)
    assert (result.codes, len(result.stops), "detail" in result.stops[0]) == ([], 1, False)


def test_a_vector_can_be_indexed_though_the_program_never_does_that(project):
    source = """
        #include <vector>
        extern "C" int fill() {
            std::vector<std::vector<int>> rows(1, std::vector<int>(2, 41));
            return 0;
        }
    """
    project.compile("rows.cpp", source)
    script = commands("print rows[0][1]", "print rows[0].size()")
    result = project.run("-b", "rows.cpp:4", *script, "-c", "import ctypes; ctypes.CDLL('./librows.so').fill()")
    assert [value for _, value in result.values] == ["41", "2"]
