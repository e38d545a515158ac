"""What a test's program uses to learn how much of it a debugger has."""

MODULE = """
import os

def tracer():
    with open("/proc/self/status") as status:
        return int(status.read().split("TracerPid:")[1].split()[0])

def gpu_is_debugged():
    import ctypes
    return ctypes.c_bool.in_dll(ctypes.CDLL("libcuda.so.1"), "cudbgIpcFlag").value

def wait_while(holds):
    while holds():
        os.sched_yield()
"""


def script(project, text):
    """Its first line imports the module."""
    project.write("freedom.py", MODULE)
    project.write("main.py", "from freedom import *\n" + project.write("main.py", text).read_text())
    return "main.py"


def count_attaches(project):
    return project.log.read_text().count("attaches to process")
