"""The commands that users of gdb and pdb type without thinking."""

import re

import pytest
from builds import at, line
from dap_client import Editor
from harness import commands, user_place

PROGRAM = '''
import sample
class Model:
    def forward(self, depth):
        """A text
with a line at the margin."""
        total = 0
        for step in range(depth):
            total = sample.add(total, step)
        table = {f"key number {n}": n for n in range(6)}
        return total
    def backward(self):
        pass
def forward():
    return Model().forward(4)
print(forward())
'''


@pytest.fixture
def main(project):
    return project.write("main.py", PROGRAM).name


def listings(result):
    """The numbers of the lines that were shown after each `echo --`."""
    parts = result.stderr.split("--\n")[1:]
    return [[int(number) for number in re.findall(r"^(?:->|  ) +(\d+)  ", part, re.M)] for part in parts]


def list_with(project, main, stop, *lines):
    return project.run("-b", stop, *commands(*(word for each in lines for word in ("echo --\\n", each))), main)


def test_listing(project, main):
    lines = ["list 1,3", "list 14,", "list ,2", "ll", "list Model.backward,12", "list forward,3"]
    result = list_with(project, main, "main.py:6", *lines, "list arithmetic::add,20")
    expected = [(1, 3), (14, 15), (1, 2), (3, 10), (11, 12), (3, 3), (19, 20)]
    assert ([(each[0], each[-1]) for each in listings(result)], result.codes) == (expected, [])


def test_listing_a_cpp_function_whole_and_what_cannot_be_listed(project, main):
    result = list_with(project, main, at("add"), "ll", "list 0", "list 5,2", "list nowhere", "list main.py:")
    assert (listings(result)[0], result.codes) == (list(range(19, 25)), ["command.failed"] * 4)


def test_displays_follow_their_language_and_outlive_a_restart(project, main):
    script = [
        "display total",
        "step",
        "display/x sizeof(right) * 2",
        "finish",
        "next",
        "next",
        "restart",
        "undisplay 1",
        "next",
    ]
    result = project.run("-b", "main.py:8 if step == 2", *commands(*script, "undisplay 7"), main)
    assert [value for name, value in result.values if name == "total"] == ["1", "1", "3", "3", "1"]
    assert [value for name, value in result.values if name != "total"] == ["0x10"]
    assert result.codes == ["command.failed"]


def test_commands_run_at_each_hit_in_both_languages(project, main):
    script = ["commands 2", "silent", "print right", "continue", "print 'never'", "end"]
    script += ["tbreak 10", "commands", "print total", "end", "continue"]
    result = project.run("-b", "main.py:6", "-b", at("add"), *commands(*script), main)
    assert result.values == [*[("right", str(n)) for n in range(4)], ("total", "6")]


def test_a_block_has_a_prompt_of_its_own(project, main):
    terminal = project.on_terminal("-b", "main.py:8", main)
    terminal.enter("commands")
    for typed in ("print step + 40", "end"):
        terminal.expect("\n> ")
        terminal.type(typed + "\n")
    terminal.enter("continue")
    terminal.expect("= 41")


def test_commands_for_no_breakpoint_are_not_run(project, main):
    result = project.run("-b", "main.py:6", *commands("commands 9", "print 1", "end", "print 2"), main)
    assert (result.values, result.codes) == ([("2", "2")], ["command.failed"])


def test_saved_breakpoints_come_back_whole(project, main):
    script = [f"tbreak {at('add')} if right == 3", "commands", "print left", "end", "break forward", "disable 3"]
    script += ["break 8", "hits 4 % 2", "log 4 at {step}", "catch raise", "save breakpoints my points"]
    project.run("-b", "main.py:6", *commands(*script), main)
    saved = (project.folder / "my points").read_text()
    (project.folder / "my points").write_bytes(b"\xef\xbb\xbf" + saved.replace("\n", "\r\n").encode())
    script = ["delete", "source my points", "save breakpoints again", "save breakpoints main.py", "continue"]
    result = project.run("-b", "main.py:6", *commands(*script), main)
    assert (project.folder / "again").read_text() == saved
    assert (result.values, "at 1\nat 3\n" in result.stderr) == ([("left", "3")], True)
    assert ((project.folder / "main.py").read_text(), len(result.of("finding")) > 0) == (PROGRAM.lstrip(), True)


def test_source_nests_runs_on_and_leaves_gdbs_own_scripts_to_it(project, main):
    project.write("outer", "# A comment.\nsource inner\nprint total + 1\nsource outer\nsource absent\n")
    project.write("inner", "next\nprint total\n")
    project.write("unended", "commands 1\nprint 0\n")
    project.write("macros", "define hello\necho hello\\n\nend\n")
    result = project.run("-b", "main.py:6", *commands("source unended", "source outer", "source macros", "hello"), main)
    assert (result.values, result.codes) == ([("total", "0"), ("total + 1", "1")], ["command.failed"] * 2)
    assert "hello\n" in result.stderr


@pytest.mark.usefixtures("each_python")
def test_until_jump_and_return(project, main):
    script = [
        "tbreak 8",
        "continue",
        "until",
        "jump 6",
        "print total = -1",
        "next",
        "print total",
        "until 10",
        "return",
    ]
    result = project.run("-b", "forward", "-x", "delete", *commands(*script), main)
    assert [user_place(stop)[1] for stop in result.stops] == [14, 8, 9, 7, 10, 14]
    assert (result.of("focus")[0]["frame"]["line"], result.values[-1]) == (6, ("total", "0"))
    assert (result.stops[-1]["detail"], result.codes) == ("returned 6", [])


def test_pp_args_and_where(project, main):
    result = project.run("-b", "main.py:10", *commands("pp table", "args", "where"), main)
    assert result.values[0][1].splitlines()[:2] == ["{'key number 0': 0,", " 'key number 1': 1,"]
    assert ([name for name, _ in result.values[1:]], len(result.of("stack"))) == (["self", "depth"], 1)


def test_bt_full_has_the_variables_of_each_language(project, main):
    result = project.run("-b", f"{at('add')} if right == 2", "-x", "bt full", main)
    assert {("right", "2"), ("step", "2"), ("depth", "4")} <= set(result.values)


def test_thread_apply_gives_any_command_in_each_threads_language(project):
    code = """
        import sample, threading
        def wait(name):
            started.set()
            threading.Event().wait()
        def work(name):
            return name
        started = threading.Event()
        threading.Thread(target=wait, args=["helper"], daemon=True).start()
        started.wait()
        work("main")
    """
    script = commands("thread apply all print name", "print name", "thread apply all next")
    result = project.run("-b", "work", *script, project.write("main.py", code))
    assert ([value for _, value in result.values], result.codes) == (
        ["'main'", "'helper'", "'main'"],
        ["command.failed"],
    )


def test_a_variable_is_not_listed_until_it_is_constructed(project):
    script = commands("info locals", "next", "info locals")
    result = project.run("-b", at("step_1"), *script, "-c", "import sample; sample.steps()")
    assert user_place(result.stops[1]) == line("step_2")
    assert [name for name, _ in result.values if name] == ["values"]


@pytest.mark.parametrize(("stop", "moves"), [("main.py:8", []), (at("add"), ["up 2"])])
def test_tab_completes_names_and_attributes(project, main, stop, moves):
    terminal = project.on_terminal("-b", stop, *commands(*moves), main)
    terminal.enter("print dep\t* 11")
    terminal.expect("= 44")
    terminal.enter("print sample.in_nat\t")
    terminal.expect("sample.in_native_thread = ")


def test_the_start_up_file_is_the_users_own_and_is_only_for_the_prompt(project, main):
    project.environment["XDG_CONFIG_HOME"] = str(project.root / "config")
    project.write("../config/pycudadbg/init", "display depth * 11\n")
    for name in (".pycudadbg/init", "pycudadbg/init", ".gdbinit"):
        project.write(name, "print 'from the project'\n")
    assert project.run("-b", "main.py:6", main).values == []
    terminal = project.on_terminal("-b", "main.py:6", main)
    terminal.enter("quit")
    assert (terminal.status(), "depth * 11 = 44" in terminal.text, "from the project" in terminal.text) == (
        0,
        True,
        False,
    )


def test_in_the_debug_console(project, main):
    editor = Editor(project)
    editor.launch({main: [8]})
    frame = editor.wait_for_stop()[0]
    targets = editor.request("completions", frameId=frame["id"], text="1 + dep", column=8)["targets"]
    assert [target["text"] for target in targets] == ["th"]
    editor.evaluate(frame, "display step")
    editor.evaluate(frame, "commands 1\nprint total + 100\nend")
    editor.go("continue")
    editor.request("threads")
    assert "step = 1\ntotal + 100 = 100\n" in editor.output("console")
