"""Three bugs, each followed to its cause with no terminal, from the text of the answers alone."""

import re
import shutil
import subprocess

import builds
import pytest
import tools
from harness import DEADLINE
from jobs import LONGEST_ANSWER, Jobs
from mcp_client import Assistant


class Script:
    def __init__(self, project):
        self.jobs = Jobs(project)

    def start(self, script, *breakpoints, build=True):
        places = [word for place in breakpoints for word in ("-b", place)]
        return self.jobs.run(*(["--build"] if build else []), *places, script).stdout

    def catch(self, script):
        return self.jobs.start("catch", script).stdout

    def send(self, *commands):
        result = self.jobs.send(*commands)
        assert result.status == 0
        return result.stdout


class Model:
    def __init__(self, project):
        self.jobs = Jobs(project)
        self.assistant = Assistant(project)
        self.common = {"python": project.python, "timeout": DEADLINE}
        self.send = self.assistant.send

    def start(self, script, *breakpoints, build=True):
        return self.assistant.call(
            "start", command=["python", script], breakpoints=breakpoints, build=build, **self.common
        )

    def catch(self, script):
        return self.assistant.call("catch", command=["python", script], **self.common)


@pytest.fixture(params=[Script, Model])
def user(request, package_project):
    shutil.copytree(builds.PROGRAMS / "planted_bugs", package_project.folder, dirs_exist_ok=True)
    user = request.param(package_project)
    yield user
    assert "has ended" in user.send("quit")


def value(name, text):
    return re.findall(rf"^ *{re.escape(name)} = (.*)", text, re.MULTILINE)[-1]


def test_a_sum_that_overflows(user):
    user.start("levels.py")
    text = user.send("continue")
    assert ("AssertionError" in text, len(text) < LONGEST_ANSWER) == (True, True)
    step, wanted = value("step", text), int(value("sum(samples)", user.send("print sum(samples)")))
    user.send(f"break levels.py:5 if step == {step}", "restart", "break mean_of", "continue")
    total = int(value("total", user.send("ll", "until 12")))
    assert (wanted - total, "int" in user.send("whatis total")) == (1 << 32, True)


def test_a_segfault_in_a_worker(user):
    user.start("workers.py")
    text = user.send("continue")
    assert re.search(r"SIGSEGV.*process \d.*\n> #0 .*gain at signals.cpp:34", text)
    assert (value("channel", text).endswith("0x0"), value("number", text), "read_channels" in text) == (True, "7", True)
    assert "std::array<Channel, 7>" in user.send("list find_channel")


@pytest.mark.gpu
def test_a_kernels_overrun(package_project, user):
    package_project.python = tools.torch_python()
    command = builds.nvcc_command("delay.cu", ["-g", "-G", "-o", "libdelay.so"])
    subprocess.run(command, cwd=package_project.folder, check=True)
    text = user.catch("overrun.py")
    assert ("delay_kernel at delay.cu:5" in text, "51st launch" in text, len(text) < LONGEST_ANSWER) == (
        True,
        True,
        True,
    )

    user.start("overrun.py", build=False)
    text = user.send("continue")
    assert ("GPU fault" in text, "stdout| 49 4096.0" in text, len(text) < LONGEST_ANSWER) == (True, True, True)
    assert [int(value(name, text)) for name in ("index", "lag", "source")] == [0, 1, 2**32 - 1]
    assert "16 KiB PyTorch allocation made at overrun.py:6" in user.send("whose input")
