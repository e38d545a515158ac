"""Tab, in real shells."""

import pytest
import tools
from harness import Terminal

SHELLS = {
    "bash": (["--norc"], 'eval "$(pycudadbg completion bash)"'),
    "zsh": (["-f"], 'autoload compinit; compinit -uD; eval "$(pycudadbg completion zsh)"'),
    "fish": (["--no-config"], "pycudadbg completion fish | source"),
}


@pytest.mark.parametrize(
    ("words", "choices"),
    [
        (["d"], ["doctor", "dap"]),
        (
            ["run", "--b"],
            [
                "--break",
                "--break-on-raise",
                "--break-on-cuda-error",
                "--break-on-nan",
                "--batch",
                "--background",
                "--build",
            ],
        ),
        (["run", "-b", "a.cpp:1", "--debugger", "c"], ["cuda-gdb"]),
        (["run", "train.py", "--b"], []),
        (["build", "--", "--o"], []),
        (["dap", "-"], ["--help"]),
        (["new", "py"], ["pybind11", "pybind11-cuda"]),
        (["new", "pybind11", ""], []),
        (["nonsense", "-"], []),
    ],
)
def test_choices(words, choices):
    assert tools.output(tools.PYCUDADBG, "--complete", *words).split() == choices


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_a_command_an_option_and_a_file(package_project, shell):
    project = package_project
    project.write("training.py", "print('it', 'ran')")
    project.environment |= {
        "PATH": f"{tools.PYCUDADBG.parent}:{project.environment['PATH']}",
        "HOME": str(project.root),
    }
    flags, loading = SHELLS[shell]
    terminal = Terminal(project, [tools.program(shell), *flags])
    terminal.type(f"{loading}; expr 6 '*' 707\n")
    terminal.expect("4242")
    terminal.type(f"pycudadbg cat\t--pyt\t{project.python} trai\t\n")
    terminal.expect("it ran")
