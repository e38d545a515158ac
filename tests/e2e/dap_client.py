"""The editor's side of the Debug Adapter Protocol."""

import json
import os
import select
import subprocess

import tools
from harness import DEADLINE


class Client:
    def __init__(self, command, cleanup, **options):
        self.options = options
        self.cleanup = cleanup
        self.adapter = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, **options)
        cleanup.callback(self.adapter.kill)
        self.buffer = b""
        self.sequence = 0
        self.unread = []
        self.received = []

    def write(self, data):
        with open(self.adapter.stdin.fileno(), "wb", closefd=False) as stream:
            stream.write(data)

    def send(self, **message):
        self.sequence += 1
        body = json.dumps({"seq": self.sequence, **message}, ensure_ascii=False).encode()
        self.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        return self.sequence

    def receive(self):
        while True:
            header, separator, rest = self.buffer.partition(b"\r\n\r\n")
            if separator and len(rest) >= (size := int(header.removeprefix(b"Content-Length: "))):
                self.buffer = rest[size:]
                self.received.append(json.loads(rest[:size]))
                return self.received[-1]
            is_ready = select.select([self.adapter.stdout], [], [], DEADLINE)[0]
            chunk = os.read(self.adapter.stdout.fileno(), 1 << 20) if is_ready else b""
            assert chunk, f"nothing more came after {self.received[-8:]}"
            self.buffer += chunk

    def wait_for(self, **wanted):
        while not (found := [each for each in self.unread if wanted.items() <= each.items()]):
            self.unread.append(self.receive())
        self.unread.remove(found[0])
        return found[0]

    def event(self, name):
        return self.wait_for(type="event", event=name).get("body", {})

    def begin(self, command, **arguments):
        return self.send(type="request", command=command, arguments=arguments)

    def response(self, sequence):
        return self.wait_for(type="response", request_seq=sequence)

    def request(self, command, **arguments):
        response = self.response(self.begin(command, **arguments))
        assert response["success"], response
        return response.get("body")

    def refused(self, command, **arguments):
        response = self.response(self.begin(command, **arguments))
        assert not response["success"], response
        return response

    def serve_terminal(self, wrapper=(), **streams):
        """Runs what the adapter asks to have run in a terminal."""
        asked = self.wait_for(type="request", command="runInTerminal")
        details = asked["arguments"]
        environment = self.options.get("env", os.environ) | details.get("env", {})
        process = subprocess.Popen([*wrapper, *details["args"]], cwd=details["cwd"], env=environment, **streams)
        self.cleanup.callback(process.kill)
        self.send(type="response", command="runInTerminal", request_seq=asked["seq"], success=True, body={})
        return process

    def set_breakpoints(self, file, *breakpoints):
        lines = [each if isinstance(each, dict) else {"line": each} for each in breakpoints]
        return self.request("setBreakpoints", source={"path": str(file)}, breakpoints=lines)["breakpoints"]

    def wait_for_stop(self):
        """Returns the frames."""
        self.stop = self.event("stopped")
        self.thread = self.stop["threadId"]
        return self.request("stackTrace", threadId=self.thread)["stackFrames"]


class Editor(Client):
    """A session with pycudadbg's own adapter."""

    def __init__(self, project, **abilities):
        super().__init__([tools.PYCUDADBG, "dap"], project.cleanup, cwd=project.folder, env=project.environment)
        self.project = project
        self.capabilities = self.request("initialize", adapterID="pycudadbg", **abilities)

    def attributes(self, **given):
        return {"python": self.project.python, "debugger": self.project.debugger, "log": str(self.project.log), **given}

    def launch(self, breakpoints=None, **given):
        self.request("launch", **self.attributes(**{"program": "main.py"} | given))
        self.configure(breakpoints)

    def configure(self, breakpoints=None):
        self.event("initialized")
        for file, lines in (breakpoints or {}).items():
            self.set_breakpoints(self.project.folder / file, *lines)
        self.request("configurationDone")

    def go(self, command):
        self.request(command, threadId=self.thread)
        return self.wait_for_stop()

    def parts(self, parent, **page):
        listed = self.request("variables", variablesReference=parent["variablesReference"], **page)["variables"]
        return {each["name"]: each for each in listed}

    def scope(self, frame, index=0):
        return self.request("scopes", frameId=frame["id"])["scopes"][index]

    def evaluate(self, frame, expression, context="repl"):
        return self.request("evaluate", frameId=frame["id"], expression=expression, context=context)

    def output(self, category):
        bodies = [each["body"] for each in self.received if each.get("event") == "output"]
        return "".join(body["output"] for body in bodies if body["category"] == category)

    def expect_output(self, text):
        while text not in self.output("stdout"):
            self.unread.append(self.receive())

    def exit_code(self):
        self.event("terminated")
        return self.event("exited")["exitCode"]


def mine(frames):
    return [frame for frame in frames if frame["presentationHint"] == "normal"]


def where(frame):
    return frame["source"]["name"], frame["line"]


def texts(variables):
    return {name: each["value"] for name, each in variables.items()}
