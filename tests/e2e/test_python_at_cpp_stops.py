"""Python's expressions at a stop in C++, and a tensor's methods in C++."""

import builds
import pytest
import tools
from builds import at, line
from harness import commands, user_place

CALLER = """
import sample
class Scale:
    @property
    def factor(self):
        return sample.add(3, 4)
def work(values, scale):
    return sample.add(1, 2)
print(work([5, 6, 7], Scale()))
print(work([], None))
"""


@pytest.mark.usefixtures("each_python")
def test_code_runs_where_the_thread_holds_the_gil(project):
    script = ["up 2", "print sum(values)", "print scale.factor", "print values[9]", "down 2", "print left", "next"]
    result = project.run("-b", at("add"), *commands(*script), project.write("main.py", CALLER))
    assert result.values == [("sum(values)", "18"), ("scale.factor", "7"), ("left", "1")]
    assert "IndexError" in result.finding("python.raised")
    assert ([user_place(stop) for stop in result.stops], result.stdout) == (
        [line("add"), line("after_comment")],
        "3\n3\n",
    )


@pytest.mark.usefixtures("each_debugger")
def test_the_breakpoint_is_not_hit_again_and_its_counts_stand(project):
    code = "import sample\nfor turn in range(6):\n    sample.add(turn, 0)\n"
    script = ["up 2", "print turn + 0", "continue", "ignore 1 2", "up 2", "print turn + 0", "continue", "print left"]
    result = project.run("-b", at("add"), *commands(*script, "info breakpoints"), project.write("main.py", code))
    assert [value for _, value in result.values] == ["0", "1", "4"]
    assert "hit 3 times" in result.stderr


def test_what_an_expression_has_made_does_not_outlive_the_stop(project):
    code = """
        import sample
        class Big:
            def __del__(self):
                print("freed")
        sample.add(1, 2)
        print("after")
    """
    result = project.run("-b", at("add"), *commands("up 2", "print Big()"), project.write("main.py", code))
    assert result.stdout == "freed\nafter\n"


def test_no_code_runs_without_the_gil_or_at_a_crash(project):
    project.compile("free.cpp", 'extern "C" int twice(int n) {\n    return 2 * n;\n}\n')
    code = "import ctypes, sample\nv = [1, 2]\nprint(ctypes.CDLL('./libfree.so').twice(4))\nsample.crash(0)\n"
    looks = ["up", "print len(v)", "print sum(v)"]
    result = project.run("-b", "free.cpp:2", *commands(*looks, "continue", *looks), project.write("main.py", code))
    assert (result.values, result.codes, result.stdout) == ([("len(v)", "2")] * 2, ["python.not-running"] * 2, "8\n")


MODEL = """
import numpy, sample, torch
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.a = torch.nn.Linear(3, 2)
        self.layers = torch.nn.ModuleList([torch.nn.Linear(1, n) for n in (4, 5)])
        self.register_buffer("scale", torch.tensor([2.5]))
    def forward(self, x, v, a, names, i):
        for expression in open("expressions"):
            print(repr(eval(expression)))
        sample.crash(0)
grid = torch.arange(6.0).reshape(2, 3)
Model()(grid.t(), [10, (20, 30)], numpy.arange(12).reshape(3, 4), {"k": "héllo", 4: b"ab"}, 1)
"""
AS_IN_PYTHON = """
    x.shape; x.shape[-1]; x.dtype; x.device; x.ndim; x.size(); x.size(0); x.stride(); x.numel(); len(x); x[1:].shape
    x[:, i].shape; x.data_ptr(); x[2].data_ptr(); a.shape; a.dtype; a.size; a.strides; a[1:, :2].shape; a[-1, 2].item()
    len(v); v[i][0]; len(names['k']); names[4]; len(self.layers); self.a.weight.shape
    self.layers[-1].bias.shape; self.scale.item(); self.a.in_features; len(x.shape)
"""


def test_shapes_lengths_and_parts_are_read_from_a_core_file_as_python_gives_them(project):
    project.python = tools.torch_python()
    expressions = [each.strip() for row in AS_IN_PYTHON.strip().splitlines() for each in row.split(";")]
    project.write("expressions", "\n".join(expressions))
    expected = project.catch("--out", "evidence", project.write("main.py", MODEL)).stdout.splitlines()
    others = ["print x[2, 1]", "print a[i, 1]", "stats a[1]", "print x[3]", "print x.sum()", "print self.absent"]
    result = project.inspect("evidence", *commands("up", *(f"print {each}" for each in expressions), *others))
    assert result.values[: len(expressions)] == list(zip(expressions, expected, strict=True))
    part, element, statistics = [value for _, value in result.values[len(expressions) :]]
    assert (part, element, "5.5" in statistics) == ("tensor(shape=[], dtype=float32, device=cpu) [5]", "5", True)
    assert result.codes == ["command.failed", "python.not-running", "command.failed"]


@pytest.mark.usefixtures("each_debugger")
def test_a_tensors_methods_in_cpp(project):
    project.python = tools.torch_python()
    project.add(builds.torch_op())
    code = """
        import torch
        torch.ops.load_library("libtorch_op.so")
        for rows in (1, 2, 3):
            torch.ops.sample.twice(torch.tensor([[0.5, float("nan"), float("-inf")]] * rows))
    """
    expected = {
        "input.sizes()": "{2, 3}",
        "input.sizes()[1] + input.size(-2)": "5",
        "input.numel() == count": "true",
        "input.stride(0)": "3",
        "input[1]": "tensor(shape=[3], dtype=float32, device=cpu) [0.5, nan, -inf]",
        "input[count - 5][0].item<float>() * 2": "1",
        "isnan(input[0][1])": "true",
        "std::isinf(input[0][2]) && isfinite(input[0][0]) && !isinf(input[0][1])": "true",
    }
    script = commands(*(f"print {each}" for each in expected), "print input[2]")
    result = project.run("-b", f"{at('doubled')} if input.size(0) == 2", *script, project.write("main.py", code))
    assert dict(result.values) == expected
    assert "index 2 is out of range" in result.finding("command.failed")


def test_isnan_in_a_condition(project):
    project.compile(
        "ratio.cpp", 'extern "C" int ratio(int n) {\n    double y = (n - 3.0) / (n - 3);\n    return y;\n}\n'
    )
    code = "import ctypes\nfor n in range(5): ctypes.CDLL('./libratio.so').ratio(n)"
    result = project.run("-b", "ratio.cpp:3 if isnan(y)", "-x", "print n", "-c", code)
    assert (result.values, result.codes) == ([("n", "3")], [])


def test_a_variable_with_no_value_yet_is_not_taken_for_the_global(project):
    code = "import sample\nname = 'global'\ndef work():\n    sample.add(1, 2)\n    name = 'local'\nwork()\n"
    result = project.run("-b", at("add"), *commands("up 2", "print name"), project.write("main.py", code))
    assert (result.values, "NameError" in result.finding("python.raised")) == ([], True)
