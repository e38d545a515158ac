"""`pycudadbg dap`: each request, against a real debugger."""

import builds
import pytest
import tools
from builds import line
from dap_client import Editor, mine, texts, where

SAMPLE = builds.PROGRAMS / "sample.cpp"
MAIN = """
import sample
LIMIT = 3
class Point:
    def __init__(self):
        self.tags = {"a": [5, 6]}
def work(count):
    point, numbers, step = Point(), list(range(1000)), "mine"
    total = sample.add(count, 1)
    sample.containers()
    return total
for number in range(LIMIT):
    print(work(number))
"""


@pytest.fixture
def editor(project):
    project.write("main.py", MAIN)
    return Editor(project)


def test_steps_across_languages_with_one_stack(project, each_debugger, editor):
    editor.launch({"main.py": [8]})
    assert (where(editor.wait_for_stop()[0]), editor.stop["reason"], editor.stop["hitBreakpointIds"]) == (
        ("main.py", 8),
        "breakpoint",
        [1],
    )
    assert [thread["id"] for thread in editor.request("threads")["threads"]] == [editor.thread]
    frames = editor.go("stepIn")
    assert [where(frame)[0] for frame in mine(frames)] == ["sample.cpp", "main.py", "main.py"]
    assert (frames[-1]["presentationHint"], "glue frames" in frames[-1]["name"]) == ("label", True)
    page = editor.request("stackTrace", threadId=editor.thread, startFrame=1, levels=2)
    assert ([frame["name"] for frame in page["stackFrames"]], page["totalFrames"]) == (
        [frame["name"] for frame in frames[1:3]],
        len(frames),
    )

    assert where(editor.go("next")[0])[1] == frames[0]["line"] + 1
    assert "no longer there" in editor.refused("scopes", frameId=frames[0]["id"])["message"]
    editor.scope(mine(editor.request("stackTrace", threadId=editor.thread)["stackFrames"])[2])
    assert (where(editor.go("stepOut")[0]), editor.stop["reason"]) == (("main.py", 8), "step")
    editor.set_breakpoints(project.folder / "main.py")
    editor.request("continue", threadId=editor.thread)
    assert (editor.exit_code(), editor.output("stdout")) == (0, "1\n2\n3\n")


def test_python_variables_open_in_pages_and_can_be_set(editor):
    editor.launch({"main.py": [10]})
    frame = editor.wait_for_stop()[0]
    scope = editor.scope(frame)
    variables = editor.parts(scope)
    assert (list(variables), variables["numbers"]["indexedVariables"]) == (
        ["count", "point", "numbers", "step", "total"],
        1000,
    )
    assert texts(editor.parts(variables["numbers"], filter="indexed", start=998, count=5)) == {
        "[998]": "998",
        "[999]": "999",
    }
    assert editor.parts(variables["numbers"], filter="named") == {}
    items = editor.parts(editor.parts(variables["point"])["tags"])["'a'"]
    assert editor.parts(items)["[1]"]["evaluateName"] == "point.tags['a'][1]"
    assert texts(editor.parts(editor.scope(frame, 1)))["LIMIT"] == "3"

    assert (
        editor.request("setVariable", variablesReference=items["variablesReference"], name="[1]", value="LIMIT")[
            "value"
        ]
        == "3"
    )
    editor.request(
        "setVariable", variablesReference=scope["variablesReference"], name="total", value="sum(point.tags['a'])"
    )
    assert (
        "NameError"
        in editor.refused("setVariable", variablesReference=scope["variablesReference"], name="total", value="x")[
            "message"
        ]
    )
    editor.go("continue")
    assert editor.output("stdout") == "8\n"


def test_an_entry_whose_key_cannot_be_written_down_cannot_be_set(project, editor):
    project.write("main.py", "class Key: pass\nkey = Key(); key.size = 1\ntable = {key: 5, 2.5: 6}\npass")
    editor.launch({"main.py": [4]})
    table = editor.evaluate(editor.wait_for_stop()[0], "table")
    assert [each.get("evaluateName") for each in editor.parts(table).values()] == [None, "table[2.5]"]
    editor.refused("setVariable", variablesReference=table["variablesReference"], name="Key(size=1)", value="7")


def test_cpp_variables_open_and_can_be_set(project, each_debugger, editor):
    editor.launch({SAMPLE: [line("add")[1], line("containers")[1]]})
    frames = mine(editor.wait_for_stop())
    scope = editor.scope(frames[0])
    assert texts(editor.parts(scope)).items() >= {("left", "0"), ("right", "1")}
    editor.request("setVariable", variablesReference=scope["variablesReference"], name="left", value="40 + right")
    assert texts(editor.parts(editor.parts(editor.scope(frames[1]))["arguments"])) == {"[0]": "0", "[1]": "1"}
    assert texts(editor.parts(editor.scope(frames[2])))["step"] == "'mine'"

    frame = editor.go("continue")[0]
    variables = editor.parts(editor.scope(frame))
    assert (variables["text"]["variablesReference"], variables["numbers"]["indexedVariables"]) == (0, 3)
    assert texts(editor.parts(variables["numbers"], start=1, count=1)) == {"[1]": "2"}
    record = editor.parts(variables["record"])
    assert (record["name"]["value"], texts(editor.parts(record["scores"]))) == ('"r"', {"[0]": "7"})
    assert list(editor.parts(editor.evaluate(frame, "&record", "watch"))) == ["name", "scores"]
    editor.go("continue")
    assert editor.output("stdout") == "42\n"


def test_a_tensor_opens_by_its_axes_in_both_languages(project):
    project.python = tools.torch_python()
    project.add(builds.torch_op())
    project.write(
        "main.py",
        "import torch\ntorch.ops.load_library('libtorch_op.so')\n"
        "x = torch.arange(6.0).view(3, 2).T\ntorch.ops.sample.twice(x)",
    )
    editor = Editor(project)
    editor.launch({builds.PROGRAMS / "torch_op.cpp": [line("operator")[1]]})
    for frame, name in zip(mine(editor.wait_for_stop()[:20]), ["input", "x"], strict=True):
        rows = editor.parts(editor.parts(editor.scope(frame))[name])
        assert rows["[1]"]["value"] == "tensor(shape=[3], strides=[2], dtype=float32, device=cpu) [1, 3, 5]"
        assert texts(editor.parts(rows["[1]"], start=1, count=9)) == {"[1]": "3", "[2]": "5"}


def test_hover_watch_and_the_console(editor):
    editor.launch({"main.py": [8]})
    frame, outer = mine(editor.wait_for_stop())
    assert editor.evaluate(frame, "point.tags", "hover")["result"] == "{'a': [5, 6]}"
    editor.refused("evaluate", frameId=frame["id"], expression="numbers.pop()", context="hover")
    assert editor.evaluate(frame, "len(numbers)", "watch")["result"] == "1000"
    assert editor.evaluate(outer, "number", "watch")["result"] == "0"
    assert [editor.evaluate(frame, text)["result"] for text in ("step", "list('ab')", "count = 7")] == [
        "'mine'",
        "['a', 'b']",
        "7",
    ]
    assert "work at main.py:8" in editor.evaluate(frame, "bt")["result"]
    assert "there is no breakpoint 9" in editor.refused("evaluate", expression="delete 9", context="repl")["message"]
    editor.evaluate(frame, "`step")
    editor.event("continued")
    assert where(editor.wait_for_stop()[0])[0] == "sample.cpp"


def test_conditions_counts_log_points_and_functions(project, editor):
    editor.request("launch", **editor.attributes(program="main.py"))
    editor.request(
        "setFunctionBreakpoints",
        breakpoints=[
            {"name": "Point.__init__", "hitCondition": "3"},
            {"name": "arithmetic::add", "condition": "left == 1"},
        ],
    )
    python = [{"line": 10, "logMessage": "total {total}"}, {"line": 7, "condition": "count == 1"}]
    editor.configure(
        {
            "main.py": python,
            SAMPLE: [{"line": line("add_return")[1], "logMessage": "sum {sum * 10}", "hitCondition": ">= 3"}],
        }
    )
    assert [where(frames[0]) for frames in (editor.wait_for_stop(), editor.go("continue"), editor.go("continue"))] == [
        ("main.py", 7),
        line("add"),
        ("main.py", 5),
    ]
    editor.request("continue", threadId=editor.thread)
    assert (editor.exit_code(), editor.output("console")) == (0, "total 1\ntotal 2\nsum 30\ntotal 3\n")


def test_breakpoints_are_verified_or_say_why_not(project, editor):
    project.write("unused.cpp", "int unused;\n")
    editor.request("launch", **editor.attributes(program="main.py"))
    (pending,) = editor.set_breakpoints(SAMPLE, line("comment")[1])
    (unused,) = editor.set_breakpoints(project.folder / "unused.cpp", 1)
    good, bad = editor.set_breakpoints(project.folder / "main.py", 11, {"line": 8, "hitCondition": "often"})
    assert [each["verified"] for each in (pending, unused, good, bad)] == [False, False, True, False]
    assert (bad["reason"], "not a count of hits" in bad["message"]) == ("failed", True)
    editor.configure()
    editor.wait_for_stop()
    latest = {
        each["body"]["breakpoint"]["id"]: each["body"]["breakpoint"]
        for each in editor.received
        if each.get("event") == "breakpoint"
    }
    assert (latest[pending["id"]]["verified"], latest[pending["id"]]["line"]) == (True, line("after_comment")[1])
    assert "no loaded library has debug info that mentions that file" in latest[unused["id"]]["message"]


SPINS = """
import os, sample, threading
def spin():
    while True:
        sample.add(1, 2)
threading.Thread(target=threading.Event().wait, daemon=True).start()
print("running", os.getpid(), ".")
spin()
"""


@pytest.mark.parametrize("place", [("main.py", 4), (SAMPLE, line("add")[1])], ids=["Python", "C++"])
def test_a_breakpoint_set_while_it_runs_and_a_pause(project, editor, place):
    project.write("main.py", SPINS)
    editor.launch()
    editor.expect_output("running")
    assert editor.refused("stackTrace", threadId=1)["message"] == "notStopped"
    editor.set_breakpoints(project.folder / place[0], place[1])
    assert editor.wait_for_stop()[0]["line"] == place[1]
    editor.set_breakpoints(project.folder / place[0])
    editor.request("continue", threadId=editor.thread)
    frames = editor.go("pause")
    assert (editor.stop["reason"], mine(frames)[-1]["line"]) == ("pause", 7)
    _, waiter = editor.request("threads")["threads"]
    waiting = editor.request("stackTrace", threadId=waiter["id"])["stackFrames"]
    assert ("wait", "subtle", "deemphasize") in [
        (each["name"], each["presentationHint"], each["source"]["presentationHint"])
        for each in waiting
        if "source" in each
    ]
    assert texts(editor.parts(editor.scope(mine(frames)[-1])))["sample"] == "<module 'sample'>"


RAISES = """
import sample
sample.steps()
try:
    {}["key"]
except KeyError:
    lost = 1 / 0
"""


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ([], []),
        (["uncaught"], [("ZeroDivisionError", "main.py")]),
        (["raised"], [("KeyError", "main.py"), ("ZeroDivisionError", "main.py")]),
        (["throw", "gpu"], [("std::runtime_error", "sample.cpp")]),
    ],
)
def test_exception_filters(project, editor, filters, expected):
    project.write("main.py", RAISES)
    assert [each["filter"] for each in editor.capabilities["exceptionBreakpointFilters"] if each["default"]] == [
        "uncaught",
        "failure",
        "gpu",
    ]
    editor.request("setExceptionBreakpoints", filters=filters)
    editor.launch()
    for name, file in expected:
        frame = mine(editor.wait_for_stop())[0]
        editor.parts(editor.scope(frame))
        assert (editor.request("exceptionInfo", threadId=editor.thread)["exceptionId"], where(frame)[0]) == (name, file)
        editor.request("continue", threadId=editor.thread)
    assert (editor.exit_code(), "ZeroDivisionError" in editor.output("stderr")) == (1, True)


def test_a_throw_stops_in_the_users_code_though_libstdcxx_has_debug_info(project, editor):
    project.python = tools.python("3.14t")  # conda-forge's has.
    project.add(builds.sample(python=project.python))
    project.write("main.py", RAISES)
    editor.request("setExceptionBreakpoints", filters=["throw"])
    editor.launch()
    assert where(mine(editor.wait_for_stop())[0])[0] == "sample.cpp"


def test_an_endless_expression_can_be_cancelled(project, editor):
    project.write("main.py", "import time\nprint('end')")
    editor.launch({"main.py": [2]})
    frame = editor.wait_for_stop()[0]
    endless = editor.begin(
        "evaluate", frameId=frame["id"], expression="print('begun'), time.sleep(9999)", context="repl"
    )
    queued = editor.begin("evaluate", frameId=frame["id"], expression="print('queued')", context="repl")
    editor.expect_output("begun\n")
    editor.begin("cancel", requestId=queued)
    editor.request("cancel", requestId=endless)
    assert [editor.response(each)["message"] for each in (endless, queued)] == ["cancelled"] * 2
    assert (editor.evaluate(frame, "6 * 7")["result"], editor.output("stdout")) == ("42", "begun\n")


@pytest.mark.gpu
def test_a_kernel_its_variables_and_a_change_of_focus(project):
    project.add(builds.kernels())
    project.write(
        "main.py",
        "import ctypes\nlibrary = ctypes.CDLL('./libkernels.so')\n"
        "library.transform(0, None)\nlibrary.transform(1, None)",
    )
    editor = Editor(project)
    source = builds.PROGRAMS / "kernels.cu"
    editor.launch({source: [{"line": line("kernel_call")[1], "condition": "blockIdx.x == 1 && threadIdx.x == 2"}]})
    frames = mine(editor.wait_for_stop())
    assert [where(frame) for frame in frames] == [line("kernel_call"), line("launch"), ("main.py", 3)]
    gpu, host, *others = editor.request("threads")["threads"]
    assert (gpu, len(others) < 20) == ({"id": editor.thread, "name": "GPU block (1,0,0) thread (2,0,0)"}, True)
    assert where(mine(editor.request("stackTrace", threadId=host["id"])["stackFrames"])[0]) == line("launch")
    assert texts(editor.parts(editor.scope(frames[0])))["index"] == "66"
    assert texts(editor.parts(editor.scope(frames[1])))["count"] == "256"
    assert editor.evaluate(frames[0], "values + 66@2", "watch")["result"] == "{33, 33.5}"
    assert editor.event("gpuFocus") == {"block": [1, 0, 0], "thread": [2, 0, 0]}

    editor.request("setGpuFocus", focus="block 1,0,0 thread 7,0,0")
    assert texts(editor.parts(editor.scope(editor.wait_for_stop()[0])))["index"] == "71"
    assert editor.request("threads")["threads"][0]["name"] == "GPU block (1,0,0) thread (7,0,0)"
    editor.refused("setGpuFocus", focus="block 99,0,0")
    editor.set_breakpoints(source)
    assert where(editor.go("next")[0]) == line("fault")
    assert where(editor.go("stepOut")[0]) == line("after_launch")
    assert where(editor.go("continue")[0]) == line("fault")
    assert editor.request("exceptionInfo", threadId=editor.thread)["description"].startswith(
        "Warp Illegal Address\nIt "
    )


@pytest.mark.usefixtures("each_debugger")
def test_a_struct_has_the_members_of_its_bases_and_anonymous_parts(project):
    source = """
        #include <memory>
        struct V { int shared = 7; };
        struct First : virtual V { int id = 1; };
        template <class T> class Second : public virtual V {
            T id = 2;
          public:
            int only = 3;
            union { int whole = 5; int same; };
        };
        struct Both : First, Second<long> { int id = 4; };
        extern "C" int look() {
            Both both;
            std::pair<int, V*> pair(1, &both);
            Second<long> alone;
            return both.id;
        }
    """
    project.compile("bases.cpp", source)
    project.write("main.py", "import ctypes; ctypes.CDLL('./libbases.so').look()")
    editor = Editor(project)
    editor.launch({project.folder / "bases.cpp": [15]})
    variables = editor.parts(editor.scope(editor.wait_for_stop()[0]))
    both = texts(editor.parts(variables["both"]))
    assert [both[name] for name in ("First::V::shared", "First::id", "Second<long>::id", "id")] == ["7", "1", "2", "4"]
    assert texts(editor.parts(variables["alone"])) == {"shared": "7", "id": "2", "only": "3", "whole": "5", "same": "5"}
    assert editor.parts(editor.parts(variables["pair"])["second"])["shared"]["value"] == "7"
