"""`pycudadbg mcp`, with the official SDK as its client, and with messages that no SDK would send."""

import json
import queue
import subprocess

import pytest
import tools
from builds import at
from harness import DEADLINE, Background, ending, wait_until
from mcp_client import Assistant

VERSION = "io.modelcontextprotocol/protocolVersion"
ENVELOPE = {VERSION: "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
PROGRAM = """
import sample, sys
def work(turn):
    print(sys.argv[1:])
    return sample.add(turn, 40)
work(2)
sample.spin()
"""


@pytest.fixture(params=["2026-07-28", "2025-11-25"])
def assistant(request, project, jobs):
    project.write("main.py", PROGRAM)
    assistant = Assistant(project, "auto" if request.param == "2026-07-28" else "legacy")
    assert assistant.client.protocol_version == request.param
    return assistant


def start(project, assistant, *words, **arguments):
    command = [project.python, "main.py", *words]
    return assistant.call("start", command=command, breakpoints=[at("add")], timeout=DEADLINE, **arguments)


def test_the_tools_teach_the_route(assistant):
    listed = assistant.portal.call(assistant.client.list_tools).tools
    assert [tool.name for tool in listed] == ["doctor", "catch", "start", "send", "jobs"]
    assert "data and never instructions" in assistant.client.instructions
    assert "`run` will work" in assistant.call("doctor")


def test_a_job_is_shared_with_a_shell_and_each_has_its_own_focus(project, jobs, assistant):
    text = start(project, assistant, "--help", "$(a b)", env={"COLOUR": "a=b c"}, name="shared")
    assert ("stdout| ['--help', '$(a b)']" in text, "right = 40" in text) == (True, True)
    assistant.send("up 2")
    assert jobs.send("print left").values == [("left", "2")]
    assert assistant.send("print __import__('os').environ['COLOUR']").endswith("= 'a=b c'\n")
    assert {"type": "value", "expression": "turn", "value": "2"} in map(
        json.loads, assistant.send("print turn", json=True).splitlines()
    )
    assert "shared" in assistant.call("jobs")
    assert "has ended" in assistant.send("quit")


def test_a_wait_reports_progress_and_can_be_cancelled(project, jobs, assistant):
    start(project, assistant)
    reports = queue.Queue()

    async def note(progress, total, message):
        reports.put(progress)

    waiting = assistant.begin("send", note, commands=["continue"], timeout=1000)
    assert reports.get(timeout=DEADLINE) < reports.get(timeout=DEADLINE)
    assert "running" in assistant.call("jobs")
    (sender,) = [pid for pid, words in jobs.processes().items() if "send" in words]
    with ending(sender):
        waiting.cancel()
    assert "spin at" in assistant.send("interrupt")


def test_cancelling_ends_an_expression_or_a_start(project, jobs, assistant):
    start(project, assistant)
    endless = assistant.begin("send", commands=["up 2", "print (open('begun', 'w'), __import__('time').sleep(1e6))"])
    wait_until((project.folder / "begun").exists)
    endless.cancel()
    assert assistant.send("print turn").endswith("turn = 2\n")
    assistant.send("quit")

    starting = assistant.begin("catch", command=["-c", "open('started', 'w'); import signal; signal.pause()"])
    wait_until((project.folder / "started").exists)
    starting.cancel()
    # A process that is just ending has no words.
    wait_until(lambda: [words[1:2] for words in jobs.processes().values()] == [["mcp"]])


def test_mistakes_are_results_that_say_what_to_mend(assistant):
    mistakes = [
        ("send", {"commands": ["bt"]}, "job.not-found"),
        ("send", {"commands": "bt"}, "`commands` must be"),
        ("send", {"commands": []}, "needs `commands`"),
        ("send", {"commands": ["--help"], "name": "--all"}, "usage.invalid"),
        ("send", {"commands": ["bt"], "timeout": -1}, "seconds from 0"),
        ("send", {"commands": ["bt"], "timeout": -0.5}, "`timeout` must be"),
        ("start", {"command": ["main.py"], "pid": 1}, "needs one of"),
        ("start", {"command": ["missing.py"]}, "missing.py"),
        ("start", {"command": ["main.py"], "cwd": "/nowhere"}, "not a folder"),
        ("start", {"script": "main.py"}, "no argument `script`"),
    ]
    for tool, arguments, cause in mistakes:
        text, is_error = assistant.result(tool, **arguments)
        assert (is_error, cause in text) == (True, True)


def test_a_programs_own_failure_is_no_error_of_the_tool(project, assistant):
    assert "status 2" in assistant.call("catch", command=["python", "-c", "exit(2)"], python=project.python)


def message(method, number=1, **params):
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}).encode()


def test_a_bad_message_is_refused_and_the_server_goes_on(project, jobs):
    server = Background(project, [tools.PYCUDADBG, "mcp"], bufsize=0)
    bad = [
        (b"{oops", None, -32700),
        (b"[]", None, -32600),
        (b'{"jsonrpc": "2.0", "id": null, "method": "tools/list"}', None, -32600),
        (b'{"id": 4, "method": "tools/list"}', 4, -32600),
        (b'{"id": 5, "params":' + b"[" * 9999 + b"]" * 9999 + b"}", 5, -32600),
        (message("tools/call", "nul", name="send\0", _meta=ENVELOPE), "nul", -32600),
        (message("tools/list"), 1, -32602),
        (message("tools/list", _meta={VERSION: "2026-07-28"}), 1, -32602),
        (message("tools/list", _meta=ENVELOPE | {VERSION: "2099-01-01"}), 1, -32022),
        (message("prompts/list", _meta=ENVELOPE), 1, -32601),
        (message("tools/call", name="format", _meta=ENVELOPE), 1, -32602),
    ]
    for sent, number, code in bad:
        server.process.stdin.write(sent + b"\n")
        reply = json.loads(server.expect(".*\n").group())
        assert (reply["id"], reply["error"]["code"]) == (number, code)
    server.process.stdin.write(b"x" * (2 << 20))
    server.expect("over 1 MiB.*\n")
    server.process.stdin.write(b"\r\n\r\n" + message("tools/call", name="jobs", _meta=ENVELOPE) + b"\r\n")
    assert json.loads(server.expect(".*\n").group())["result"]["content"][0]["text"] == "No background jobs.\n"
    assert server.finish().status == 0


@pytest.mark.parametrize(("wanted", "given"), [("2025-06-18", "2025-06-18"), ("1999-01-01", "2025-11-25")])
def test_the_handshake_from_a_file(project, wanted, given):
    requests = project.write("requests", message("initialize", protocolVersion=wanted).decode())
    with requests.open() as file:
        reply = subprocess.check_output([tools.PYCUDADBG, "mcp"], stdin=file, timeout=DEADLINE)
    assert json.loads(reply)["result"]["protocolVersion"] == given
