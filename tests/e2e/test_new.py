"""`pycudadbg new`, and the templates as their users will build them."""

import shlex
import subprocess
from pathlib import Path

import pytest
import tools
from harness import user_frames


def new(*arguments, **options):
    return subprocess.run([tools.PYCUDADBG, "new", *arguments], capture_output=True, text=True, check=False, **options)


@pytest.mark.parametrize("template", ["pybind11", "pybind11-cuda", "torch-cuda"])
def test_a_template_builds_and_stops_with_the_commands_that_new_prints(package_project, template):
    project = package_project
    if template == "torch-cuda":
        project.python = tools.torch_python()
    has_kernel = template == "pybind11-cuda" or (template == "torch-cuda" and tools.HAS_GPU)
    if has_kernel:
        project.environment["CUDACXX"] = tools.program("nvcc")
    made = new(template, "my 项目", cwd=project.root)
    cd, run = [shlex.split(line) for line in made.stdout.splitlines()[-2:]]
    project.folder = project.root / cd[1]

    result = project.run("-x", "print factor", *run[2:])
    assert (result.status, result.values, result.codes) == (0, [("factor", "0.5")], [])
    assert user_frames(result.stops[0])[:2] == [("native", "scale"), ("python", "train_step")]
    assert "The sum is 261888.0" in result.stdout
    (module,) = result.of("module")
    assert module["device"]["debug"] == has_kernel


def test_nothing_is_overwritten(tmp_path):
    (tmp_path / "setup.py").write_text("mine")
    result = new("pybind11", tmp_path)
    assert (result.returncode, "[new.exists]" in result.stderr) == (1, True)
    assert {path.name: path.read_text() for path in Path(tmp_path).iterdir()} == {"setup.py": "mine"}


def test_an_unknown_template_lists_the_known(tmp_path):
    result = new("../projects", tmp_path / "made")
    assert (result.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "pybind11, pybind11-cuda, torch-cuda" in result.stderr


def test_the_triton_template_stops_in_its_kernel_with_the_command_that_new_prints(package_project):
    project = package_project
    project.python = tools.kernel_compilers_python()
    project.environment["TRITON_CACHE_DIR"] = str(project.root / "cache")
    made = new("triton", "my 项目", cwd=project.root)
    cd, run = [shlex.split(line) for line in made.stdout.splitlines()[-2:]]
    project.folder = project.root / cd[1]
    result = project.run("-x", "print block", *run[2:])
    assert [function for _, function in user_frames(result.stops[0])][:3] == ["scale_kernel", "scale", "train_step"]
    assert ("128" in result.values[0][1], result.codes, "The sum is 261888.0" in result.stdout) == (True, [], True)
