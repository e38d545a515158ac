"""Python in an attached process, in a notebook and at C++ stops, on a real GPU."""

import builds
import pytest
import tools
from builds import at, line
from harness import commands, user_frames, user_place
from notebooks import Kernel, debug_cell

pytestmark = pytest.mark.gpu

MODEL = """
import ctypes, sample, torch
ctypes.CDLL("./libkernels.so", ctypes.RTLD_GLOBAL)
torch.ops.load_library("./libtorch_op.so")
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.a = torch.nn.Linear(3, 2)
    def forward(self, x):
        return torch.ops.sample.twice(x)
model, grid = Model().cuda(), torch.arange(6.0, device="cuda").reshape(2, 3)
"""
LOOP = "model(grid)\nprint('ready')\nimport select\nwhile not select.select([0], [], [], 0)[0]: model(grid)\n"


@pytest.fixture(autouse=True)
def model(project):
    project.python = tools.torch_python()
    project.add(builds.kernels())
    project.add(builds.torch_op())


def test_attaching_to_a_busy_program_and_stepping_from_python_into_its_kernel(project):
    program = project.bystander(project.write("main.py", MODEL + LOOP + "print('sum', model(grid).sum().item())"))
    program.expect("ready")
    script = ["print x.sum().item()", "step", f"tbreak {at('launch')}", "continue", "step", "next"]
    result = project.attach("-b", "main.py:9", "-x", "delete", *commands(*script), program.pid)
    assert [user_frames(stop)[0][0] for stop in result.stops] == ["python", "native", "native", "cuda", "cuda"]
    assert user_frames(result.stops[3])[-2:] == [("python", "forward"), ("python", "<module>")]
    assert (result.values, result.codes) == ([("x.sum().item()", "15.0")], [])
    program.say()
    program.expect("sum 30.0")


def test_attaching_again_and_again_stops_in_python(project):
    idle = "model(grid)\nprint('ready')\nimport select\nwhile not select.select([0], [], [], 0.01)[0]: pass\n"
    program = project.bystander(project.write("main.py", MODEL + idle + "print('sum', model(grid).sum().item())"))
    program.expect("ready")
    for _ in range(3):
        result = project.attach(program.pid, "-x", "print (grid * 2).max().item()")
        assert (result.values[0][1], result.codes) == ("10.0", [])
    program.say()
    program.expect("sum 30.0")


def test_expressions_in_cpp_and_under_a_kernel(project):
    in_cpp = ["print input.sizes()", "print input[1][2].item<float>()", "continue"]
    in_kernel = [
        "print isnan(value)",
        "up 5",
        "print x.shape",
        "print x[1]",
        "print self.a.weight.device",
        "print x.sum()",
    ]
    with_gil = ["continue", "up 2", "print (grid * 2).sum().item()", "continue"]
    script = commands(*in_cpp, *in_kernel, *with_gil)
    result = project.run(
        "-b",
        at("doubled"),
        "-b",
        at("add"),
        "-x",
        f"tbreak {at('kernel')}",
        *script,
        project.write("main.py", MODEL + "model(grid)\nsample.add(1, 2)"),
    )
    assert [user_place(stop) for stop in result.stops] == [line("doubled"), line("kernel"), line("add")]
    assert [value for _, value in result.values] == [
        "{2, 3}",
        "5",
        "false",
        "torch.Size([2, 3])",
        "tensor(shape=[3], dtype=float32, device=cuda:0) [3, 4, 5]",
        "device(type='cuda', index=0)",
        "30.0",
    ]
    assert (result.codes, result.status) == (["python.not-running"], 0)


def test_from_a_cell_into_a_kernel(project):
    kernel = Kernel(project, MODEL + "model(grid)")
    script = ["step", f"tbreak {at('launch')}", "continue", "step", "up 5", "print x.shape"]
    result = debug_cell(project, kernel, "model(grid)", "tbreak Model.forward", *script)
    assert user_frames(result.stops[-1])[0] == ("cuda", "transform_kernel")
    assert (result.values, result.codes) == ([("x.shape", "torch.Size([2, 3])")], [])
    assert "return torch.ops.sample.twice(x)" in result.stderr
    kernel.run("assert model(grid).sum() == 30")
