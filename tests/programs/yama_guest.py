"""The first process of a virtual machine. Prints what an ordinary user and root meet at each Yama scope."""

import ctypes
import json
import os
import subprocess
import sys
from pathlib import Path

libc = ctypes.CDLL(None)
PYCUDADBG, BREAKPOINT = json.loads(Path("/settings.json").read_text())
SEIZE = "import ctypes, sys; sys.exit(ctypes.CDLL(None).ptrace(0x4206, int(sys.argv[1]), 0, 0) != 0)"
OPTIONS = {"cwd": "/project", "env": {"PATH": "/usr/bin", "HOME": "/tmp"}, "stdout": subprocess.PIPE}
USER = {"user": 1000, "group": 1000, **OPTIONS}


def pycudadbg(options, command, *arguments):
    result = subprocess.run([PYCUDADBG, command, "--json", "-", *map(str, arguments)], check=False, **options)
    return [json.loads(line) for line in result.stdout.splitlines()]


def doctor(options, *arguments):
    """It would start gdb, which has no part in what it says of ptrace, and takes most of the time under emulation."""
    return pycudadbg(options, "doctor", "--debugger", "/none", *arguments)


def may_attach(options, pid):
    return subprocess.run([sys.executable, "-c", SEIZE, str(pid)], check=False, **options).returncode == 0


def observe(scope):
    Path("/proc/sys/kernel/yama/ptrace_scope").write_text(str(scope))
    seen = {"doctor": doctor(USER), "root's doctor": doctor(OPTIONS)}
    with subprocess.Popen([sys.executable, "-c", "print(flush=True); input()"], stdin=subprocess.PIPE, **USER) as other:
        other.stdout.readline()
        for name, options in (("user", USER), ("root", OPTIONS)):
            seen[name] = {
                "kernel": may_attach(options, other.pid),
                "doctor": doctor(options, "--pid", other.pid),
                "stacks": pycudadbg(options, "stacks", other.pid),
            }
        other.kill()
    if scope > 0:
        seen["run"] = pycudadbg(USER, "run", "-b", BREAKPOINT, "-c", "import sample; sample.add(1, 2)")
    if scope == 1:
        # Only its tracer may take the breakpoint out of a new fork, which would otherwise die of it.
        forks = "import os, sample; os._exit(os.wait()[1] >> 8 if os.fork() else sample.add(3, 4))"
        seen["fork"] = pycudadbg(USER, "run", "-b", f"{BREAKPOINT} if left < 0", "-x", "continue", "-c", forks)
        with subprocess.Popen([PYCUDADBG, "run", "--wait", "--json", "-", "-c", "pass"], **USER) as waiting:
            pid = next(record["pid"] for record in map(json.loads, waiting.stdout) if record["type"] == "waiting")
            seen["may attach to a waiting run"] = may_attach(USER, pid)
            waiting.terminate()
    return seen


for kind, folder in (("proc", "/proc"), ("devtmpfs", "/dev")):
    Path(folder).mkdir(exist_ok=True)
    libc.mount(kind.encode(), folder.encode(), kind.encode(), 0, None)
Path("/tmp").mkdir(exist_ok=True)
Path("/tmp").chmod(0o1777)
Path("/dev/ttyS1").write_text(json.dumps([observe(scope) for scope in range(4)]))
os.sync()
libc.reboot(0x01234567)
