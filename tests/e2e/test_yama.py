"""Yama's four scopes, on a real kernel under QEMU."""

import json
import os
import re
import stat
import subprocess
from pathlib import Path

import builds
import pytest
import tools
from harness import DEADLINE, user_frames

PYTHON = Path("/usr/bin/python3")
KERNEL = tools.TOOLS / "kernel/vmlinuz"


def guest_files():
    """This machine's own Python and gdb, and pycudadbg, with the libraries that they load."""
    standard = Path(tools.output(PYTHON, "-c", "import os; print(os.path.dirname(os.__file__))"))
    unneeded = {"test", "ensurepip", "lib2to3", "pydoc_data", "idlelib", "distutils"}
    files = [PYTHON, Path("/usr/bin/gdb"), tools.PYCUDADBG, *Path("/usr/share/gdb").rglob("*.py")]
    files += (tools.PYCUDADBG.parents[1] / "lib/pycudadbg").glob("*")
    files += [file for file in standard.rglob("*.*") if not unneeded & set(file.parts) and file.suffix != ".a"]
    for binary in [*files[:3], builds.sample(), *standard.glob("lib-dynload/_ctypes.*")]:
        files += map(Path, re.findall(r"(/\S+) \(0x", tools.output("ldd", binary)))
    return {file: file.read_bytes() for file in files if file.is_file()}


def write_initramfs(path, files):
    folders = sorted({parent for file in files for parent in file.parents})
    entries = [(folder, stat.S_IFDIR, b"") for folder in folders]
    entries += [(file, stat.S_IFREG, content) for file, content in files.items()]
    with path.open("wb") as archive:
        for number, (name, kind, content) in enumerate([*entries, ("TRAILER!!!", 0, b"")]):
            encoded = os.fsencode(name) + b"\0"
            # With its time, so that Python trusts its compiled modules.
            time = int(name.stat().st_mtime) if Path(name).exists() else 0
            fields = [number, kind | 0o755, 0, 0, 1, time, len(content), 0, 0, 0, 0, len(encoded), 0]
            for part in (b"070701" + b"".join(b"%08x" % field for field in fields) + encoded, content):
                archive.write(part + bytes(-len(part) % 4))


@pytest.fixture
def scopes(tmp_path):
    qemu = tools.program("qemu-system-x86_64")
    if not KERNEL.exists():
        tools.missing("a kernel for QEMU")
    files = guest_files() | {
        Path("/init"): f"#!{PYTHON}\n".encode() + (builds.PROGRAMS / "yama_guest.py").read_bytes(),
        Path("/settings.json"): json.dumps([str(tools.PYCUDADBG), builds.at("add")]).encode(),
        Path("/project/sample.so"): builds.sample().read_bytes(),
    }
    write_initramfs(tmp_path / "initramfs", files)
    options = ["-m", "1536", "-nographic", "-no-reboot", "-nodefaults", "-kernel", KERNEL, "-initrd", "initramfs"]
    options += ["-serial", "file:console", "-serial", "file:seen"]
    # So early in a boot there are no random numbers for Python.
    options += ["-append", "console=ttyS0 quiet panic=-1 lsm=yama PYTHONHASHSEED=0"]
    subprocess.run([qemu, *options], cwd=tmp_path, check=True, timeout=5 * DEADLINE)
    (tmp_path / "initramfs").unlink()
    print((tmp_path / "console").read_text(errors="replace"))
    return json.loads((tmp_path / "seen").read_text())


def problems(records, *statuses):
    found = [record for record in records if record.get("code", "").startswith("ptrace.")]
    return [record["code"].removeprefix("ptrace.") for record in found if record["status"] in statuses]


def test_each_scope(scopes):
    for who, codes in {
        "user": [None, "yama-restricted", "yama-admin-only", "yama-disabled"],
        "root": [None, None, None, "yama-disabled"],
    }.items():
        assert [seen[who]["kernel"] for seen in scopes] == [code is None for code in codes]
        for command in ("doctor", "stacks"):
            assert [problems(seen[who][command], "error") for seen in scopes] == [
                [code] if code else [] for code in codes
            ]

    # With no --pid, what stops only attaching is a warning. VS Code's adapters are stopped even where root is not.
    assert [problems(seen["doctor"], "error") for seen in scopes] == [[], [], ["yama-admin-only"], ["yama-disabled"]]
    assert [problems(seen["doctor"], "warning") for seen in scopes] == [[], ["yama-restricted"], [], []]
    (restricted,) = [record for record in scopes[1]["doctor"] if record.get("code") == "ptrace.yama-restricted"]
    assert restricted["remedy"].startswith("start the program with `pycudadbg run`")
    for_root = [problems(seen["root's doctor"], "warning") for seen in scopes]
    assert for_root == [[], ["yama-restricted"], ["yama-admin-only"], []]

    (stop,) = [record for record in scopes[1]["run"] if record["type"] == "stop"]
    assert user_frames(stop)[0] == ("native", "arithmetic::add")
    assert [problems(seen["run"], "error") for seen in scopes[1:]] == [[], ["yama-admin-only"], ["yama-disabled"]]
    assert scopes[1]["may attach to a waiting run"]
    assert scopes[1]["fork"][-1] == {"type": "exit", "status": 7}
