"""Times a build of 200 files with and without the shims, and counts what a rebuild compiles after one edit."""

import argparse
import json
import os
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
    "one line of C": ("c", "int f{}(int n) {{ return n; }}\n"),
}
# Both builds compile with the same flags, so that only the shims differ.
MAKEFILE = """
CFLAGS = -g -O0 -fPIC
CXXFLAGS = $(CFLAGS)
all.so: $(addsuffix .o, $(basename $(wildcard *.c *.cpp)))
\t$(CXX) -shared $^ -o $@
"""
SETUP = """
import glob, setuptools
setuptools.setup(name="many", ext_modules=[setuptools.Extension("many", sorted(glob.glob("*.c*")))])
"""


def write_project(folder, extension, source):
    folder.mkdir()
    for number in range(FILES):
        (folder / f"f{number}.{extension}").write_text(source.format(number))
    (folder / "Makefile").write_text(MAKEFILE)
    (folder / "setup.py").write_text(SETUP)


def timed(command, folder):
    start = time.perf_counter()
    output = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout
    return time.perf_counter() - start, output


def compare(name, folder, runs):
    make = ["make", "-s", "-B", f"-j{os.cpu_count()}"]
    pairs = [(timed(make, folder)[0], timed([tools.PYCUDADBG, "build", "--", *make], folder)[0]) for _ in range(runs)]
    plain, shimmed = (statistics.median(column) for column in zip(*pairs, strict=True))
    ratios = [with_shims / without for without, with_shims in pairs]
    print(
        f"{FILES} files, {name}: make {plain:.2f} s, under the shims {shimmed:.2f} s;"
        f" {statistics.median(ratios):.3f}x ({min(ratios):.3f} to {max(ratios):.3f}, {runs} pairs)",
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
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as root:
        for name, (extension, source) in SOURCES.items():
            write_project(Path(root, extension), extension, source)
            compare(name, Path(root, extension), runs)
        rebuild(Path(root, "cpp"))


if __name__ == "__main__":
    main()
