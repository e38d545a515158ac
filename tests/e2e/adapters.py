"""Runs launch entries as VS Code would: debugpy's in its real adapter, the others by their adapters' commands."""

import json
import re
import subprocess
import sys

from dap_client import Client
from harness import Reader


def read_jsonc(path):
    """Enough for the files that these tests write."""
    text = re.sub(r'("(?:\\.|[^"\\])*")|//.*|/\*.*?\*/', lambda match: match[1] or "", path.read_text("utf-8-sig"))
    return json.loads(re.sub(r",(\s*[]}])", r"\1", text))


def resolved(value, project):
    """With VS Code's variables replaced. It leaves those that it does not know."""
    known = {"workspaceFolder": str(project.folder), "file": str(project.folder / "main.py")}
    known |= {f"env:{name}": text for name, text in project.environment.items()}
    text = re.sub(r"\$\{(.*?)\}", lambda match: json.dumps(known.get(match[1], match[0]))[1:-1], json.dumps(value))
    return json.loads(text)


def entry(project, name):
    """The entry, after its task has been run."""
    configurations = read_jsonc(project.folder / ".vscode/launch.json")["configurations"]
    (found,) = [resolved(each, project) for each in configurations if each["name"].startswith(f"pycudadbg: {name}")]
    if "preLaunchTask" in found:
        tasks = read_jsonc(project.folder / ".vscode/tasks.json")["tasks"]
        (task,) = [resolved(each, project) for each in tasks if each["label"] == found["preLaunchTask"]]
        subprocess.run([task["command"], *task["args"]], cwd=project.folder, env=project.environment, check=True)
    return found


def console(command):
    return (
        command if command.startswith("-") else f"-interpreter-exec console {json.dumps(command, ensure_ascii=False)}"
    )


def cppdbg_commands(entry, pid):
    commands = [console(each["text"]) for each in entry["setupCommands"]]
    commands += ["-gdb-set auto-solib-add on", f'-file-exec-and-symbols "{entry["program"]}"']
    if entry["request"] == "attach":
        return [*commands, f"-target-attach {pid}"]
    quoted = [
        f'"{word}"' if not word or (word[0] != '"' and set(word) & set(" \t()")) else word for word in entry["args"]
    ]
    commands += [f'-environment-cd "{entry["cwd"]}"', f"-exec-arguments {' '.join(quoted)}"]
    return commands + [console(f"set env {each['name']} {each['value']}") for each in entry["environment"]]


def nsight_commands(entry, pid):
    commands = [f'-file-exec-and-symbols "{entry["program"]}"', "-enable-pretty-printing"]
    if entry["request"] == "attach":
        return [*commands, f"-target-attach {pid}", *entry["initCommands"]]
    return [*commands, *entry["initCommands"], f"set cwd {entry['cwd']}", f"-exec-arguments {entry['args']}"]


class Replay(Reader):
    """A native entry's debugger, with the program ready to go."""

    def __init__(self, project, entry, pid=None):
        debugger = entry.get("miDebuggerPath") or entry["debuggerPath"]
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "bufsize": 0}
        self.process = subprocess.Popen(
            [debugger, "-nx", "--interpreter=mi"], env=project.environment, cwd="/", **streams
        )
        project.cleanup.callback(self.process.kill)
        super().__init__(self.process.stdout.fileno())
        self.token = 0
        self.start = "-exec-continue" if pid else "-exec-run"
        for command in (cppdbg_commands if entry["type"] == "cppdbg" else nsight_commands)(entry, pid):
            self.send(command)

    def send(self, command):
        self.token += 1
        self.process.stdin.write(f"{self.token}{command}\n".encode())
        if command.startswith("-target-attach"):
            return self.expect(r"\*stopped").group()  # cuda-gdb 13.2 gives this command no result.
        outcome, results = self.expect(rf"\b{self.token}\^(\w+)(.*)\n").groups()
        assert outcome != "error", (command, results)
        return results

    def run_to(self, file, line):
        self.send(f'-break-insert -f --source "{file}" --line {line}')
        self.send(self.start)
        assert 'reason="breakpoint-hit"' in self.expect(r"\*stopped,(?:.*,)?reason=.*\n").group(), self.text

    def value(self, expression):
        return re.search(r'value="(.*)"', self.send(f"-data-evaluate-expression {expression}"))[1]


class Debugpy(Client):
    def __init__(self, project):
        super().__init__([sys.executable, "-m", "debugpy.adapter"], project.cleanup, env=project.environment)

    def run_to(self, entry, file, line):
        """Returns the innermost frame."""
        self.request("initialize", adapterID="debugpy", pathFormat="path", supportsRunInTerminalRequest=True)
        self.begin("launch", **entry)
        self.serve_terminal(stdin=subprocess.DEVNULL)
        self.event("initialized")
        self.set_breakpoints(file, line)
        self.request("configurationDone")
        return self.wait_for_stop()[0]
