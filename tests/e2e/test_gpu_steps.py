"""Steps into and out of kernels, and the GPU's memory from either side."""

import builds
import pytest
import tools
from builds import at, line
from harness import commands, user_frames, user_place

pytestmark = pytest.mark.gpu

SCRIPT = """
import ctypes
library = ctypes.CDLL("./libtiles.so")
status = library.fill()
print("status", status)
"""


@pytest.fixture(autouse=True)
def tiles(project):
    project.add(builds.kernels(source="tiles"))
    project.write("main.py", SCRIPT)


def places(result):
    return [user_place(stop) for stop in result.stops]


def test_from_python_into_a_kernel_and_back(project):
    script = commands("step", "next 4", "step", "finish", "finish", "next", "print status")
    result = project.run("-b", "main.py:3", *script, "main.py")
    assert places(result)[2:] == [
        *map(line, ["tile_launch", "tile_entry", "tile_again"]),
        ("main.py", 3),
        ("main.py", 4),
    ]
    assert [language for language, _ in user_frames(result.stops[3])] == ["cuda", "native", "python"]
    assert (result.values, result.codes, result.stdout) == ([("status", "0")], [], "status 0\n")


def test_next_goes_over_a_launch_and_off_the_end_of_a_kernel(project):
    script = commands("next", f"tbreak {at('tile_filled')}", "continue", "next", "next")
    result = project.run("-b", at("tile_launch"), *script, "main.py")
    assert [places(result)[index] for index in (1, 2, 4)] == [*map(line, ["tile_again", "tile_filled", "tile_done"])]


def test_a_kernel_with_no_debug_info_is_stepped_over(project):
    project.add(builds.kernels(("-g",), source="tiles"))
    result = project.run("-b", at("tile_launch"), *commands("step", "step"), "main.py")
    assert (places(result), result.codes) == ([*map(line, ["tile_launch", "tile_again", "tile_done"])], [])


def test_a_python_breakpoint_that_is_set_in_a_kernel(project):
    script = commands("delete", "break main.py:4", "up 2", "print library._name", "continue")
    result = project.run("-b", at("tile_filled"), *script, "main.py")
    assert (places(result)[1:], result.values) == ([("main.py", 4)], [("library._name", "'./libtiles.so'")])


def test_device_memory_in_a_kernel(project):
    expected = {
        "print values@3": "{0, 1, 2}",
        "print tile@3": "{0, 10, 20}",
        "print smalls@2": "{0.5, 1.5}",
        "print pairs@2": "{{left = 0, right = 0}, {left = 1, right = -1}}",
        "stats tile": "count=8 min=0 max=70 mean=35 nan=0 inf=0",
        "stats smalls@8": "count=8 min=0.5 max=7.5 mean=4 nan=0 inf=0",
    }
    result = project.run("-b", at("tile_filled"), *commands(*expected), "main.py")
    assert ([value for _, value in result.values], result.codes) == (list(expected.values()), [])


def test_device_memory_on_the_host(project):
    expected = {
        "print values@3": "{0, 1, 2}",
        "print *values@2": "{0, 1}",
        "print values[5]": "5",
        "print halves@2": "{0.5, 1.5}",
        "print brains[1]": "1.5",
        "print pairs[3]": "{left = 3, right = -3}",
        "print (pairs + 2)->right": "-2",
        "stats values@8": "count=8 min=0 max=7 mean=3.5 nan=0 inf=0",
    }
    result = project.run("-b", at("tile_done"), *commands(*expected, "save brains@8 brains.npy"), "main.py")
    assert ([value for _, value in result.values], result.codes) == (list(expected.values()), [])
    load = "import numpy, sys; print(numpy.load(sys.argv[1]).sum())"
    assert tools.output(tools.torch_python(), "-c", load, project.folder / "brains.npy") == "32.0"


def test_a_tensor_on_the_gpu_and_a_step_into_its_backward_pass(project):
    project.python = tools.torch_python()
    project.add(builds.kernels())
    project.add(builds.torch_op())
    project.write(
        "train.py",
        """
        import ctypes, torch
        ctypes.CDLL("./libkernels.so", ctypes.RTLD_GLOBAL); torch.ops.load_library("libtorch_op.so")
        x = torch.arange(6.0, device="cuda").half().view(2, 3).T.requires_grad_()
        loss = torch.ops.sample.twice(x).sum()
        loss.backward()
        print(x.grad.sum().item())
        """,
    )
    forward = ["print x[0].tolist()", "stats x", "step", "print input", "stats input", "up", "print x"]
    script = commands(*forward, "down", "finish", "next", "step", "finish")
    result = project.run("-b", "train.py:4", *script, "train.py")
    tensor = "tensor(shape=[3, 2], strides=[1, 3], dtype=float16, device=cuda:0) [0, 3, 1, 4, 2, 5]"
    summary = "count=6 min=0 max=5 mean=2.5 nan=0 inf=0"
    assert [value for _, value in result.values] == ["[0.0, 3.0]", summary, tensor, summary, tensor]
    assert places(result)[1:] == [line("operator"), ("train.py", 4), ("train.py", 5), line("backward"), ("train.py", 5)]
    assert (result.stdout, result.codes) == ("12.0\n", [])
