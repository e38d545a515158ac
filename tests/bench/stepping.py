"""Times Python that holds a breakpoint, beside pdb and debugpy; and a step into an extension of 5,000 functions."""

import argparse
import contextlib
import importlib.metadata
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import builds
import tools
from dap_client import Client
from harness import PROMPT, Project

VERSIONS = ("3.10", "3.11", "3.12", "3.13", "3.14", "3.15")
NEVER_REACHED = 9
HOT = """import sys, time
def helper(number):
    return number & 3
def hot(count):
    total = 0
    for number in range(count):
        total += helper(number) * number % 7
        if total < 0:
            total = 0
    return total
def timed():
    start = time.process_time()
    hot(100_000)
    return time.process_time() - start
open("seconds", "w").write(str(min(timed() for _ in range(int(sys.argv[1])))))
"""
FUNCTIONS = 5_000

# The least that tracing can cost before 3.12: only `hot` is traced, and by a function that does nothing.
EMPTY_TRACER = """#include <Python.h>
static PyObject* traced;
static int do_nothing(PyObject*, PyFrameObject*, int, PyObject*) { return 0; }
static void set_tracer(PyThreadState* thread, Py_tracefunc tracer) {
    thread->c_tracefunc = tracer;
    thread->cframe->use_tracing = tracer ? 255 : 0;
}
template <class Frame>
static PyObject* evaluate(PyThreadState* thread, Frame* frame, int is_throwing) {
    const Py_tracefunc callers = thread->c_tracefunc;
    set_tracer(thread, (PyObject*)frame->f_code == traced ? do_nothing : nullptr);
    PyObject* result = _PyEval_EvalFrameDefault(thread, frame, is_throwing);
    set_tracer(thread, callers);
    return result;
}
extern "C" void trace_only(PyObject* code) {
    traced = code;
    _PyInterpreterState_SetEvalFrameFunc(PyInterpreterState_Get(), evaluate);
}
"""
TRACE_HOT = "import ctypes; ctypes.PyDLL('./empty_tracer.so').trace_only(ctypes.py_object(hot.__code__))\n"


def install_debugpy(version, folder):
    """Its compiled speed-ups are for one version of Python each. Returns its adapter."""
    debugpy = f"debugpy=={importlib.metadata.version('debugpy')}"
    install = [sys.executable, "-m", "pip", "install", "-q", "--upgrade", "--only-binary=:all:", debugpy]
    subprocess.run([*install, "--python-version", version, "--target", folder / "packages"], check=True)
    return folder / "packages/debugpy/adapter"


def under_debugpy(python, adapter, folder, rounds):
    with contextlib.ExitStack() as cleanup:
        client = Client([python, adapter], cleanup)
        client.request("initialize", adapterID="debugpy", pathFormat="path")
        launch = {"program": str(folder / "hot.py"), "args": [rounds], "cwd": str(folder), "python": python}
        client.begin("launch", console="internalConsole", **launch)
        client.event("initialized")
        client.set_breakpoints(folder / "hot.py", NEVER_REACHED)
        client.request("configurationDone")
        client.event("exited")


def write_emptily_traced(version: str, folder: Path) -> str:
    """Returns the program's name."""
    headers = tools.output(tools.python(version), "-c", "import sysconfig; print(sysconfig.get_path('include'))")
    frames = "frameobject.h" if version == "3.10" else "internal/pycore_frame.h"
    source = folder / "empty_tracer.cpp"
    source.write_text(EMPTY_TRACER)
    includes = [f"-I{headers}", "-include", "Python.h", "-include", frames]
    tools.output("g++", "-O2", "-shared", "-fPIC", *includes, source, "-o", source.with_suffix(".so"))
    (folder / "traced.py").write_text(HOT.replace("def timed", TRACE_HOT + "def timed"))
    return "traced.py"


def compare_hot_function(version, folder, runs):
    python = tools.python(version)
    adapter = install_debugpy(version, folder)

    def run(*command, text=b""):
        return lambda: subprocess.run(command, cwd=folder, input=text, capture_output=True, check=True)

    ours = [tools.PYCUDADBG, "run", "--batch", "--debugger", "gdb", "--python", python]
    contenders = {"no debugger": run(python, "hot.py", "30")}
    if version in ("3.10", "3.11"):
        contenders["empty C tracer"] = run(python, write_emptily_traced(version, folder), "30")
    contenders |= {
        "pycudadbg, no breakpoint": run(*ours, "hot.py", "30"),
        "pycudadbg": run(*ours, "-b", f"hot.py:{NEVER_REACHED}", "hot.py", "30"),
        "pdb": run(python, "-m", "pdb", "hot.py", "2", text=b"break %d\ncontinue\nquit\ny\n" % NEVER_REACHED),
        "debugpy": lambda: under_debugpy(python, adapter, folder, "5"),
    }
    samples = {name: [] for name in contenders}
    # A few per cent show only in many runs, which the slow two do not need.
    for run_number in range(5 * runs):
        for name, start in list(contenders.items())[: None if run_number < runs else -2]:
            start()
            samples[name].append(float((folder / "seconds").read_text()))
            (folder / "seconds").unlink()
    alone = min(samples.pop("no debugger"))
    ratios = "; ".join(f"{name} {min(seconds) / alone:.2f}x" for name, seconds in samples.items())
    print(f"  {version}: {alone * 1000:.1f} ms alone; {ratios}", flush=True)


def large_extension():
    source = tools.TOOLS / "built/large_extension.cpp"
    functions = "".join(f"int f{n}(int x) {{\n    return x + {n};\n}}\n" for n in range(FUNCTIONS))
    bindings = "".join(f'    module.def("f{n}", f{n});\n' for n in range(FUNCTIONS))
    source.parent.mkdir(parents=True, exist_ok=True)
    source.write_text(f"#include <pybind11/pybind11.h>\n{functions}PYBIND11_MODULE(large, module) {{\n{bindings}}}\n")
    includes = tools.output(sys.executable, "-m", "pybind11", "--includes").split()
    return builds.cached("large.so", ["g++", "-shared", "-fPIC", *builds.DEBUG, *includes, source], source.parent)


def time_steps(root):
    """From the key to the next prompt, for each step into the extension."""
    with contextlib.ExitStack() as cleanup:
        project = Project(root, cleanup)
        project.debugger = "gdb"
        project.add(large_extension())
        called = range(0, FUNCTIONS, 500)
        project.write("main.py", "import large\n" + "".join(f"large.f{n}(1)\n" for n in called))
        terminal = project.on_terminal("-b", "main.py:2", "main.py")
        seconds = []
        for number in called:
            terminal.expect(PROMPT)
            start = time.perf_counter()
            terminal.type("step\n")
            terminal.expect(rf"c\+\+ +f{number} at (?s:.*?){PROMPT}")
            seconds.append(time.perf_counter() - start)
            terminal.type("finish\n")
            terminal.enter("next")
        terminal.received = b""  # Or it would be printed, as for a failed test.
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=VERSIONS, default=VERSIONS, help="for the hot function")
    options = parser.parse_args()
    runs = options.runs
    with tempfile.TemporaryDirectory() as root:
        samples = [time_steps(Path(tempfile.mkdtemp(dir=root))) for _ in range(runs)]
        first = statistics.median(sample[0] for sample in samples)
        later = statistics.median(seconds for sample in samples for seconds in sample[1:])
        print(f"A step into one of {FUNCTIONS} functions: {first * 1000:.0f} ms at first, then {later * 1000:.0f} ms")

        print("A hot function with a breakpoint that it never reaches; the best of each's runs")
        (Path(root) / "hot.py").write_text(HOT)
        for version in options.only:
            compare_hot_function(version, Path(root), runs)


if __name__ == "__main__":
    main()
