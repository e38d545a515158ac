"""`restart`, at the prompt and in the editor."""

import termios

import pytest
from builds import at
from dap_client import Editor
from harness import commands, ending, user_place, wait_until

MAIN = """
    import os, sample
    for turn in range(3):
        total = sample.add(turn, 0)
    print("ended", os.getpid())
"""


@pytest.mark.usefixtures("each_debugger")
@pytest.mark.parametrize("word", ["restart", "run"])
def test_breakpoints_and_conditions_hold_in_a_new_process(project, word):
    script = commands("continue", "watch sum", word, "print turn", "continue", "print left", "continue")
    result = project.run(
        "-b", "main.py:3 if turn == 1", "-b", f"{at('add')} if left == 1", *script, project.write("main.py", MAIN)
    )
    assert (result.status, result.values, result.codes) == (0, [("turn", "1"), ("left", "1")], [])
    old, *_, new = [stop["pid"] for stop in result.stops]
    assert (old != new, result.stdout, len(result.of("exit"))) == (True, f"ended {new}\n", 1)


def test_the_new_program_has_the_terminal_and_the_old_ones_workers_are_gone(project):
    code = """
        import os, signal
        if (worker := os.fork()) == 0:
            signal.pause()
        print("worker", worker)
        print("heard", input())
        os.kill(worker, 9)
    """
    terminal = project.on_terminal("-b", "main.py:5", project.write("main.py", code))
    with ending(int(terminal.expect(r"worker (\d+)\s").group(1))):
        terminal.enter("delete")
        terminal.enter("restart")
    terminal.expect(r"worker \d+")
    terminal.type("\x03")
    terminal.expect("Interrupted")
    terminal.enter("continue")
    wait_until(lambda: terminal.modes()[6][termios.VINTR] == b"\0")  # The program has the terminal again.
    terminal.type("this\n")
    terminal.expect("heard this")
    assert (terminal.status(), terminal.modes()) == (0, terminal.original_modes)


def test_a_line_is_followed_through_an_edit_unless_its_code_is_still_the_old(project):
    project.compile("one.cpp", 'extern "C" int one() {\n    return 1;\n}\n')
    project.write("main.py", "import ctypes\nlibrary = ctypes.CDLL('./libone.so')\nlibrary.one()\n")
    edit = "shell touch -d '1 hour ago' libone.so; sed -i '1i\\\\' main.py one.cpp"
    rebuild = "shell g++ -g -shared -fPIC one.cpp -o libone.so"
    script = commands(edit, "restart", "continue", rebuild, "restart", "continue")
    result = project.run("-b", "main.py:3", "-b", "one.cpp:2", *script, "main.py")
    assert [user_place(stop)[1] for stop in result.stops] == [3, 4, 2, 4, 3]


def test_it_rebuilds_and_a_failed_build_leaves_the_old_program(package_project):
    project = package_project
    project.write(
        "setup.py", "from setuptools import *\nsetup(name='k', ext_modules=[Extension('k', ['k.c'])], py_modules=[])"
    )
    source = """
        #include <Python.h>
        static PyModuleDef module = {PyModuleDef_HEAD_INIT, "k"};
        PyMODINIT_FUNC PyInit_k(void) {
            int factor = 3;
            return PyModule_Create(&module);
        }
    """
    project.write("k.c", source)
    spoil, mend = "shell sed -i 's/= 3;/= ;/' k.c", "shell sed -i 's/= ;/= 4;/; 1i// New.' k.c"
    script = commands(spoil, "restart", "print factor", mend, "restart", "print factor")
    result = project.run("--build", "-b", "k.c:5", *script, "-c", "import k")
    assert (result.values, result.codes) == ([("factor", "3"), ("factor", "4")], ["build.failed", "command.failed"])
    assert [user_place(stop) for stop in result.stops] == [("k.c", 5), ("k.c", 6)]


def test_the_editor_keeps_the_old_program_if_the_new_cannot_start(project):
    main = project.write("main.py", MAIN)
    editor = Editor(project)
    editor.launch({"main.py": [4]})
    frame = editor.wait_for_stop()[0]
    old = editor.evaluate(frame, "os.getpid()")["result"]
    main.rename(aside := project.root / "aside.py")
    assert "was not restarted" in editor.refused("restart")["message"]
    assert editor.evaluate(frame, "os.getpid()")["result"] == old
    main.write_text("# New.\n" + aside.read_text())
    editor.evaluate(frame, "restart")
    frame = editor.wait_for_stop()[0]
    assert (frame["line"], editor.evaluate(frame, "os.getpid()")["result"] != old) == (5, True)
