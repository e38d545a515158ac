"""Jupyter, IPython, and other Python code that has no plain file."""

import zipfile

import pytest
import tools
from builds import at, line
from dap_client import Editor
from harness import commands, user_frames, user_place
from notebooks import Kernel, debug_cell

CELL = """\
import sample
def double(number):
    result = sample.add(number, number)  # In a cell.
    return result
"""


@pytest.fixture
def kernel(project):
    return Kernel(project, CELL)


def test_a_kernel_is_listed_by_its_notebook(project, kernel):
    (row,) = [row for row in project.attach().stderr.splitlines() if row.split()[0] == str(kernel.pid)]
    assert row.endswith("Jupyter kernel of /home/notes/loss curves.ipynb")


def test_a_cells_function_stops_shows_its_source_and_steps_into_cpp(project, kernel):
    script = ["print number + 1", "ll", "break 4", "step", "continue", "print result"]
    result = debug_cell(project, kernel, "double(21)", "break double", *script)
    assert user_frames(result.stops[1]) == [("python", "double"), ("python", "<module>")]
    assert user_place(result.stops[2]) == ("sample.cpp", 36)
    assert (result.values, result.codes) == ([("number + 1", "22"), ("result", "42")], [])
    assert "->    3      result = sample.add(number, number)  # In a cell." in result.stderr
    kernel.run("assert double(2) == 4")


def test_a_call_of_breakpoint_in_a_cell(project, kernel):
    cell = "first = 1\nbreakpoint()\nsecond = double(first)\nthird = 3"
    result = debug_cell(project, kernel, cell, "echo", "next", "next", "print print('seen', second)")
    assert [user_place(stop)[1] for stop in result.stops[1:]] == [2, 3, 4]
    assert "seen 2\n" in [message["text"] for message in result.of("message")]


def test_up_from_cpp_reaches_the_cell(project, kernel):
    result = debug_cell(project, kernel, "double(4)", f"break {at('add')}", "up 2", "print number * 3")
    assert (user_place(result.stops[1]), result.values) == (line("add"), [("number * 3", "12")])
    assert "# In a cell." in result.stderr


def test_the_editor_is_given_a_cells_source(project, kernel):
    editor = Editor(project)
    editor.request("attach", processId=kernel.pid, debugger=project.debugger)
    editor.request("setFunctionBreakpoints", breakpoints=[{"name": "double"}])
    editor.configure()
    editor.request("threads")
    kernel.client.execute("double(1)")
    source = editor.wait_for_stop()[0]["source"]
    assert editor.request("source", sourceReference=source["sourceReference"])["content"] == CELL
    editor.request("setBreakpoints", source=source, breakpoints=[{"line": 4}])
    assert editor.go("continue")[0]["line"] == 4


def test_ipython_under_run(project):
    tools.require_modules("IPython")
    project.environment["IPYTHONDIR"] = str(project.root)
    script = commands("break 4", "continue", "print result")
    result = project.run("-b", "double", *script, "-m", "IPython", "--no-banner", "-c", CELL + "double(3)")
    assert (result.values, result.codes, "# In a cell." in result.stderr) == ([("result", "6")], [], True)


@pytest.mark.usefixtures("each_python")
def test_code_that_is_registered_with_linecache(project):
    code = """
        import linecache, sample
        text = "def made():\\n    return sample.add(1, 2)  # Generated.\\n"
        linecache.cache["<made>"] = (len(text), None, text.splitlines(True), "<made>")
        exec(compile(text, "<made>", "exec"))
        made()
    """
    result = project.run("-b", "<made>:2", "-x", "list", project.write("main.py", code))
    assert result.stderr.count("->    2      return sample.add(1, 2)  # Generated.") == 2


def test_a_module_in_a_zip_file(project):
    with zipfile.ZipFile(project.folder / "code.zip", "w") as archive:
        archive.writestr("zipped.py", "def work():\n    breakpoint()  # From the archive.\n")
    result = project.run("-c", "import sys; sys.path.append('code.zip'); import zipped; zipped.work()")
    assert "->    2      breakpoint()  # From the archive." in result.stderr
