"""One small package, `resist`, for each build system. Each does all that it can to stay a release build."""

import hashlib
import os
import subprocess
import sys
import sysconfig

import tools

SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")
BREAK = "triple.c:5"
CALL = "import resist; print(resist.triple(7), resist.is_optimized(), resist.GREETING)"
DEBUG_OUTPUT = "21 False hello\n"
RELEASE_OUTPUT = "21 True hello\n"

SOURCES = {
    "src/factor.h": "#pragma once\n#define FACTOR 3\n",
    "src/triple.c": """
        #include "factor.h"

        long triple(long value) {
            long result = value * FACTOR;
            return result;
        }

        int is_optimized(void) {
        #ifndef NDEBUG
        #error NDEBUG was lost
        #endif
        #ifdef __OPTIMIZE__
            return 1;
        #else
            return 0;
        #endif
        }
    """,
    "src/module.c": """
        #include <Python.h>

        long triple(long value);
        int is_optimized(void);

        static PyObject* call_triple(PyObject* self, PyObject* value) {
            return PyLong_FromLong(triple(PyLong_AsLong(value)));
        }
        static PyObject* call_is_optimized(PyObject* self, PyObject* none) { return PyBool_FromLong(is_optimized()); }
        static PyMethodDef methods[] = {
            {"triple", call_triple, METH_O}, {"is_optimized", call_is_optimized, METH_NOARGS}, {0}};
        static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_core", 0, -1, methods};
        PyMODINIT_FUNC PyInit__core(void) { return PyModule_Create(&module); }
    """,
    "python/resist/__init__.py": "from ._core import is_optimized, triple\n\nGREETING = 'hello'\n",
}

FLAGS = ["-O3", "-g0", "-flto", "-DNDEBUG", "-D_FORTIFY_SOURCE=2", "-Werror"]

CMAKE = f"""
    cmake_minimum_required(VERSION 3.22)
    project(resist C)
    find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
    python_add_library(_core MODULE WITH_SOABI src/module.c src/triple.c)
    target_compile_options(_core PRIVATE {" ".join(FLAGS)})
    target_link_options(_core PRIVATE -flto LINKER:--strip-all)
    add_custom_command(TARGET _core POST_BUILD COMMAND ${{CMAKE_STRIP}} $<TARGET_FILE:_core>
                       COMMAND ${{CMAKE_OBJCOPY}} --strip-debug $<TARGET_FILE:_core> VERBATIM)
    install(TARGETS _core DESTINATION resist)
"""


def setup_py(extensions, preamble="", more=""):
    return (
        f"from setuptools import Extension, setup\n{preamble}\n"
        f"setup(name='resist', version='1.5', packages=['resist'], package_dir={{'': 'python'}},\n"
        f"      ext_modules={extensions}, {more})\n"
    )


def pyproject(backend, requirement, more=""):
    return (
        f"[build-system]\nrequires = ['{requirement}']\nbuild-backend = '{backend}'\n"
        f"[project]\nname = 'resist'\nversion = '1.5'\n{more}"
    )


def extension(*sources, flags=()):
    return (
        f"[Extension('resist._core', {list(sources)}, extra_compile_args={[*FLAGS, *flags]},"
        " extra_link_args=['-s', '-flto', '-Wl,-O1,-S'])]"
    )


SYSTEMS = {
    "setuptools": {"setup.py": setup_py(extension("src/module.c", "src/triple.c"))},
    "cython": {
        "setup.py": setup_py(
            f"cythonize({extension('src/_core.pyx', 'src/triple.c')})", "from Cython.Build import cythonize"
        ),
        "src/_core.pyx": """
            cdef extern from *:
                "long triple(long); int is_optimized(void);"
                long c_triple "triple"(long value)
                int c_is_optimized "is_optimized"()

            def triple(value):
                return c_triple(value)

            def is_optimized():
                return bool(c_is_optimized())
        """,
    },
    "scikit-build-core": {
        "pyproject.toml": pyproject(
            "scikit_build_core.build", "scikit-build-core", "[tool.scikit-build]\nbuild-dir = 'build'\n"
        ),
        "CMakeLists.txt": CMAKE,
    },
    "meson-python": {
        "pyproject.toml": pyproject("mesonpy", "meson-python"),
        "meson.build": f"""
            project('resist', 'c', default_options: ['werror=true', 'b_lto=true', 'strip=true'])
            python = import('python').find_installation(pure: false)
            python.extension_module('_core', 'src/module.c', 'src/triple.c', c_args: {FLAGS}, link_args: ['-s'],
                                    install: true, subdir: 'resist')
            python.install_sources('python/resist/__init__.py', subdir: 'resist')
        """,
    },
    "setup.py-calling-cmake": {
        "setup.py": setup_py(
            "[Extension('resist._core', [])]",
            "import os, subprocess, sys\n"
            "from setuptools.command.build_ext import build_ext\n"
            "class Build(build_ext):\n"
            "    def build_extension(self, extension):\n"
            "        out = os.path.dirname(os.path.abspath(self.get_ext_fullpath(extension.name)))\n"
            "        subprocess.check_call(['cmake', '-B', 'build/cmake', '-DCMAKE_BUILD_TYPE=Release',\n"
            "            '-DCMAKE_C_COMPILER_LAUNCHER=ccache', f'-DPython_EXECUTABLE={sys.executable}',\n"
            "            f'-DCMAKE_LIBRARY_OUTPUT_DIRECTORY={out}'])\n"
            "        subprocess.check_call(['cmake', '--build', 'build/cmake'])\n",
            "cmdclass={'build_ext': Build}",
        ),
        "CMakeLists.txt": CMAKE,
    },
}


def write(project, system="setuptools"):
    for name, text in (SOURCES | SYSTEMS[system]).items():
        project.write(name, text)


def edit(project, name, old, new):
    path = project.folder / name
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def compiled(result):
    """The files that a build says it compiled."""
    lines = [record["text"].split(maxsplit=1) for record in result.of("message")]
    return sorted(line[1].strip() for line in lines if line[0] == "compiling")


def snapshot(folder):
    """Each entry's time and content, but for pycudadbg's own folder."""
    return {
        str(path.relative_to(folder)): path.is_file()
        and (path.stat().st_mtime_ns, hashlib.sha256(path.read_bytes()).hexdigest())
        for path in folder.rglob("*")
        if ".pycudadbg" not in path.parts
    }


def has_debug_info(library):
    return ".debug_info" in tools.output("readelf", "-S", library)


def new_environment(project, sees_test_packages=True):
    """Gives the project a venv of its own, with no pip. Returns its site-packages."""
    venv = project.root / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    project.python = str(venv / "bin/python")
    (site,) = venv.glob("lib/*/site-packages")
    if sees_test_packages:
        (site / "tests.pth").write_text("\n".join(entry for entry in sys.path if entry.endswith("-packages")))
    return site


def release_environment(project):
    return project.environment | {"PATH": f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"}


def pip_install(project, *options):
    """The user's own release build."""
    command = [project.python, "-m", "pip", "install", "-q", "--no-build-isolation", "--use-pep517", *options, "."]
    subprocess.run(command, cwd=project.folder, env=release_environment(project), check=True)
