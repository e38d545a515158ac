"""Runs `capture` and `replay` in a project, and reads what they leave."""

import json
import shlex

import tools
from harness import Background

FOLDER = "pycudadbg-capture"


def capture(project, *arguments):
    return Background(project, project.watch_command("capture", *arguments)).finish()


def replay_command(project, *arguments, folder=FOLDER):
    debugger = ["--debugger", tools.program("cuda-gdb"), "--log", project.log]
    return project.watch_command("replay", *debugger, *arguments, folder)


def replay(project, *arguments, folder=FOLDER):
    return Background(project, replay_command(project, *arguments, folder=folder)).finish()


def printed_command(result, label):
    """The words after `pycudadbg`, on the last line that has this label."""
    line = [line for line in result.stderr.splitlines() if label in line][-1]
    return shlex.split(line[line.index("pycudadbg ") :])[1:]


def follow(project, result, label, *options):
    """Runs that command as it was printed, but for these options."""
    command, *arguments = printed_command(result, label)
    return Background(project, [tools.PYCUDADBG, command, "--json", project.json, *options, *arguments]).finish()


def launch_in(project, folder=FOLDER):
    return json.loads((project.folder / folder / "capture.json").read_text())["launch"]


def edit(file, old, new):
    text = file.read_text()
    assert text.count(old) == 1
    file.write_text(text.replace(old, new))
