"""Cython projects, debug-built as they are."""

import subprocess

import pytest
import tools
from harness import commands, user_frames, user_place

SOURCE = """
cdef int weigh(int grams) except -1:
    cdef int heavy = grams * 2  # é */ and /* too
    if heavy > 100:
        heavy = 100
    else:
        heavy += 1
    return heavy

def to_total(int n, labels):
    cdef int i, s = 0
    size = len(labels)
    for i in range(n):
        s += weigh(i)
    return s

cdef class Scale:
    cdef int tare
    def __init__(self):
        self.tare = 5
    def readings(self, count):
        for reading in range(count):
            yield weigh(reading) - self.tare

limit = weigh(70)
"""
MAIN = "from pkg import calc\nprint(calc.to_total(4, ['a', 'b']), list(calc.Scale().readings(2)))\n"
SETUP = """
from setuptools import Extension, setup
from Cython.Build import cythonize
setup(name="pkg", packages=["pkg"], ext_modules={})
"""
MESON = """
project("pkg", "cython", "c")
python = import("python").find_installation(pure: false)
python.extension_module("calc", "pkg/calc.pyx", install: true, subdir: "pkg")
python.install_sources("pkg/__init__.py", subdir: "pkg")
""".replace('"', "'")


def write(project, system="setuptools"):
    tools.require_modules("Cython", "mesonpy")
    project.write("pkg/calc.pyx", SOURCE)
    project.write("pkg/__init__.py", "")
    project.write("main.py", MAIN)
    if system == "meson":
        project.write("meson.build", MESON)
        backend = '[build-system]\nbuild-backend = "mesonpy"\nrequires = ["meson-python", "cython"]\n'
        project.write("pyproject.toml", backend + '[project]\nname = "pkg"\nversion = "1"\n')
    elif system == "shipped C++":
        subprocess.run([project.python, "-m", "cython", "-3+", "pkg/calc.pyx"], cwd=project.folder, check=True)
        project.write("setup.py", SETUP.format('[Extension("pkg.calc", ["pkg/calc.cpp"])]'))
    else:
        project.write("setup.py", SETUP.format('cythonize("pkg/calc.pyx")'))


@pytest.mark.parametrize("system", ["setuptools", "meson", "shipped C++"])
def test_lines_names_and_values(package_project, system):
    project = package_project
    write(project, system)
    script = ["info locals", "print labels[1]", "print size + s", "step", "next", "next", "next", "finish", "ll"]
    result = project.run("--build", "-b", "calc.pyx:13 if i == 2 and size > 1", *commands(*script), "main.py")
    assert [user_place(stop)[1] for stop in result.stops] == [13, 2, 3, 6, 7, 13]
    assert user_frames(result.stops[1]) == [("native", "weigh"), ("native", "to_total"), ("python", "<module>")]
    assert result.stops[0]["frames"][0]["file"] == str(project.folder / "pkg/calc.pyx")
    locals_ = {"n": "4", "labels": "['a', 'b']", "i": "2", "s": "4", "size": "2"}
    assert dict(result.values) == locals_ | {"labels[1]": "'b'", "size + s": "6"}
    assert (result.codes, result.stdout) == ([], "16 [-4, -2]\n")
    assert "      9  def to_total(int n, labels):" in result.stderr


def test_a_step_from_python_a_generator_and_the_top_level(package_project):
    project = package_project
    write(project)
    stops = ["-b", "calc.pyx:24", "-b", "main.py:2", "-b", "calc.pyx:22"]
    script = commands("continue", "step", "continue", "print reading", "print self.tare", "set var self.tare = 7")
    result = project.run("--build", *stops, *script, "main.py")
    assert [(user_frames(stop)[0][1], *user_place(stop)) for stop in result.stops] == [
        ("<module>", "calc.pyx", 24),
        ("<module>", "main.py", 2),
        ("to_total", "calc.pyx", 9),
        ("readings", "calc.pyx", 22),
    ]
    assert (result.values, result.stdout) == ([("reading", "0"), ("self.tare", "5")], "16 [-6, -4]\n")


def test_shipped_c_that_is_older_than_its_source_gets_no_wrong_lines(package_project):
    project = package_project
    write(project, "shipped C++")
    project.write("pkg/calc.pyx", "# A new first line.\n" + SOURCE.lstrip())
    result = project.run("--build", "-b", "calc.pyx:13", "main.py")
    assert (result.stops, result.codes) == ([], ["breakpoint.never-hit"])
