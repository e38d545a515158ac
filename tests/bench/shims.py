"""Times a build of 200 files with and without the shims, and counts what a rebuild compiles after one edit."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import tools

FILES = 200
SOURCES = {
    "C++ with <vector>": ("cpp", "#include <vector>\nint f{}(int n) {{ return std::vector<int>(n, 1).back(); }}\n"),
    "one line and no header": ("c", "int f{}(int n) {{ return n; }}\n"),
}
# Runs under the shims. Each command is run with and without them, in turn, as whole builds drift by more than the
# shims cost. Both get the same flags.
TAKE_TURNS = """
import glob, os, subprocess, time
sources = sorted(glob.glob("*.c*"))
commands = [["g++", "-g", "-O0", "-fPIC", "-c", source] for source in sources]
commands.append(["g++", "-shared", "-o", "all.so", *[source.split(".")[0] + ".o" for source in sources]])
plain = {name: value for name, value in os.environ.items() if name not in ("LD_AUDIT", "PYCUDADBG_SHIM")}
seconds = [0, 0]
for number, command in enumerate(commands):
    for is_shimmed in (number % 2, 1 - number % 2):
        start = time.perf_counter()
        subprocess.run(command, env=os.environ if is_shimmed else plain, check=True)
        seconds[is_shimmed] += time.perf_counter() - start
print(*seconds)
"""
SETUP = """
import glob, setuptools
setuptools.setup(name="many", ext_modules=[setuptools.Extension("many", sorted(glob.glob("*.c*")))])
"""


def write_project(folder, extension, source):
    folder.mkdir()
    for number in range(FILES):
        (folder / f"f{number}.{extension}").write_text(source.format(number))
    (folder / "setup.py").write_text(SETUP)


def timed(command, folder):
    start = time.perf_counter()
    output = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout
    return time.perf_counter() - start, output


def build_both_ways(folder):
    """All the time that was not the plain build's counts against the shims, pycudadbg's start and its table too."""
    total, output = timed([tools.PYCUDADBG, "build", "--", sys.executable, "-c", TAKE_TURNS], folder)
    plain = float(output.split()[0])
    return plain, total - plain


def compare(name, folder, runs):
    pairs = [build_both_ways(folder) for _ in range(runs)]
    plain, shimmed = (statistics.median(column) for column in zip(*pairs, strict=True))
    ratios = [with_shims / without for without, with_shims in pairs]
    print(
        f"{FILES} files, {name}: {plain:.2f} s, and under the shims {shimmed:.2f} s;"
        f" {statistics.median(ratios):.3f}x ({min(ratios):.3f} to {max(ratios):.3f}, {runs} runs)",
        flush=True,
    )


def rebuild(folder):
    def build():
        seconds, output = timed([tools.PYCUDADBG, "build", "--json", "-", "--python", sys.executable], folder)
        count = sum("compiling" in json.loads(line).get("text", "") for line in output.splitlines())
        return f"{count} compiled in {seconds:.2f} s"

    first = build()
    with next(folder.glob("f7.c*")).open("a") as source:
        source.write("int edited;\n")
    print(f"The same files with setuptools: at first {first}; after one edit {build()}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as root:
        for name, (extension, source) in SOURCES.items():
            write_project(Path(root, extension), extension, source)
            compare(name, Path(root, extension), runs)
        rebuild(Path(root, "cpp"))


if __name__ == "__main__":
    main()
