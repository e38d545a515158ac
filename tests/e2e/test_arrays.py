"""Tensors, arrays and Python objects in C++ frames; `stats` and `save`."""

import builds
import pytest
import tools
from builds import at
from harness import commands

STRIDED = "array(shape=[3, 2], strides=[1, -3], dtype=float32, device=cpu) [3, 0, 4, 1, 5, 2]"


def load(project, name):
    code = "import numpy, sys; a = numpy.load(sys.argv[1]); print(a.dtype, a.tolist())"
    return tools.output(project.python, "-c", code, project.folder / name)


@pytest.mark.parametrize("layer", ["pybind11", "nanobind"])
def test_a_binding_layers_objects_and_arrays(project, each_debugger, layer):
    tools.require_modules("numpy")
    module = project.add(builds.binding(layer)).stem
    code = f"import numpy, {module}; {module}.look({{'k': [1]}}, numpy.arange(6, dtype='f').reshape(2, 3)[::-1].T)"
    script = commands("info args", "stats array", "save array 'a b.npy'")
    result = project.run("-b", at(f"{layer}_look"), *script, "-c", code)
    assert result.values == [
        ("anything", "{'k': [1]}"),
        ("array", STRIDED),
        ("array", "count=6 min=0 max=5 mean=2.5 nan=0 inf=0"),
    ]
    assert load(project, "a b.npy") == "float32 [[3.0, 0.0], [4.0, 1.0], [5.0, 2.0]]"


def test_raw_pointers_and_objects_inside_containers(project, each_debugger):
    tools.require_modules("numpy")
    project.add(builds.binding("pybind11"))
    code = "import numpy, pybind_module; pybind_module.look('a}', numpy.ones(1))"
    script = commands("print raw", "print several", "print raw->ob_type != 0", "print (PyObject*)8")
    result = project.run("-b", at("pybind11_look"), *script, "-c", code)
    assert [value for _, value in result.values] == [
        "'a}'",
        "std::vector of length 2, capacity 2 = {'a}', None}",
        "true",
        "<no Python object at 0x8>",
    ]


CALL = "def call(x):\n    torch.ops.sample.twice(x)\n"
TENSORS = {
    "torch.arange(8).view(2, 4)[:, 1::2].T": "[2, 2], strides=[2, 4], dtype=int64, device=cpu) [1, 5, 3, 7]",
    "torch.tensor([1.5, -2, float('nan')], dtype=torch.half)": "[3], dtype=float16, device=cpu) [1.5, -2, nan]",
    "torch.tensor(3.0, dtype=torch.bfloat16)": "[], dtype=bfloat16, device=cpu) [3]",
    "torch.ones([1] * 7, dtype=torch.bool)": "[1, 1, 1, 1, 1, 1, 1], dtype=bool, device=cpu) [true]",
    "torch.tensor([-1]).expand(99)": f"[99], strides=[0], dtype=int64, device=cpu) [{'-1, ' * 16}...]",
    "torch.empty(0, 2)": "[0, 2], dtype=float32, device=cpu) []",
    "torch.empty(2, device='meta')": "[2], dtype=float32, device=meta)",
}


def test_tensors_in_cpp_and_in_the_python_frame_above(project):
    project.python = tools.torch_python()
    project.add(builds.torch_op())
    calls = "".join(f"call({text})\n" for text in [*TENSORS, "torch.eye(2).to_sparse()"])
    project.write("main.py", f"import torch\ntorch.ops.load_library('libtorch_op.so')\n{CALL}{calls}")
    script = commands(*["print input", "up", "print x", "continue"] * (len(TENSORS) + 1))
    result = project.run("-b", at("operator"), *script, "main.py")
    expected = [*[f"tensor(shape={text}" for text in TENSORS.values()], "tensor(<at::SparseTensorImpl>)"]
    assert [value for _, value in result.values] == [text for text in expected for _ in range(2)]


def test_stats_and_save_at_a_python_stop(project):
    project.python = tools.torch_python()
    project.write(
        "main.py",
        """
        import numpy, torch
        x = torch.tensor([[1, float("nan")], [float("-inf"), 4]], dtype=torch.bfloat16, requires_grad=True)
        large = numpy.arange(6_000_000).reshape(2000, 3000).T
        print("end")
        """,
    )
    script = ["print x", "stats x", "stats large", "save x.T x.npy", "save large large.npy", "info locals"]
    wrong = ["stats [1]", "save x", "save x /nonexistent/x.npy"]
    result = project.run("-b", "main.py:4", *commands(*script, *wrong), "main.py")
    assert result.values[0][1].startswith("tensor([[1., nan],\n")
    assert [value for _, value in result.values[1:3]] == [
        "count=4 min=1 max=4 mean=2.5 nan=1 inf=1",
        "count=6000000 min=0 max=5999999 mean=3000000 nan=0 inf=0",
    ]
    assert dict(result.values[3:])["x"] == "tensor(shape=[2, 2], dtype=bfloat16, device=cpu) [1, nan, -inf, 4]"
    assert load(project, "x.npy") == "float32 [[1.0, -inf], [nan, 4.0]]"
    same = "import numpy, sys; print((numpy.load(sys.argv[1]).T.ravel() == numpy.arange(6_000_000)).all())"
    assert tools.output(project.python, "-c", same, project.folder / "large.npy") == "True"
    assert result.codes == ["command.failed", "command.failed", "output.cannot-write"]


def test_arrays_that_are_not_what_their_memory_holds(project):
    project.python = tools.torch_python()
    code = "import numpy, torch\nmasked = numpy.ma.array([1, 9], mask=[0, 1])\n"
    code += "negated = torch.tensor([2j]).conj().imag\npass"
    result = project.run("-b", "main.py:4", *commands("info locals", "stats masked"), project.write("main.py", code))
    values = dict(result.values)
    assert ("[1, --]" in values["masked"], values["negated"], result.codes) == (
        True,
        "tensor([-2.])",
        ["command.failed"],
    )


def test_a_pointer_with_a_count(project, each_debugger):
    project.write(
        "spans.cpp",
        """
        #include <vector>
        namespace c10 { struct Half { unsigned short x; }; }
        typedef float real;
        extern "C" int look() {
            real grid[2][3] = {{1, 2, 3}, {4, 5, 6}};
            const real* row = grid[1];
            c10::Half halves[2] = {{0x3e00}, {0xfc00}}, *half = halves;
            std::vector<int> many(1000, 7);
            return row[0] + half->x + many[0];
        }
        """,
    )
    tools.output("env", "-C", project.folder, "g++", "-shared", "-fPIC", "-g", "spans.cpp", "-o", "libspans.so")
    expected = {
        "print row@2": "{4, 5}",
        "print *row@2": "{4, 5}",
        "print row + 1@1 + 1": "{5, 6}",
        "print/x many@2": "{0x7, 0x7}",
        "print many@1000": "{7 <repeats 200 times>...}",
        "print half@2": "{1.5, -inf}",
        "print *half": "1.5",
        "stats grid": "count=6 min=1 max=6 mean=3.5 nan=0 inf=0",
        "stats row@3": "count=3 min=4 max=6 mean=5 nan=0 inf=0",
        "stats halves": "count=2 min=1.5 max=1.5 mean=1.5 nan=0 inf=1",
        "stats many": "count=1000 min=7 max=7 mean=7 nan=0 inf=0",
    }
    script = commands(*expected, "save grid grid.npy", "stats row", "stats row@1000000000000")
    result = project.run("-b", "spans.cpp:9", *script, "-c", "import ctypes; ctypes.CDLL('./libspans.so').look()")
    assert [value for _, value in result.values] == list(expected.values())
    assert result.codes == ["command.failed"] * 2
    tools.require_modules("numpy")
    assert load(project, "grid.npy") == "float32 [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]"
