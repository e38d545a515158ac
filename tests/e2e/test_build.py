"""`pycudadbg build DIR`."""

import re
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import builds
import packages
import pytest
import tools
from harness import Reader, ending, user_frames
from packages import BREAK, CALL, DEBUG_OUTPUT, RELEASE_OUTPUT, compiled, edit

DEBUG_HOST = {"debug": 2, "optimized": 0, "none": 0}


@pytest.fixture
def project(package_project):
    return package_project


@pytest.mark.parametrize("system", packages.SYSTEMS)
def test_a_project_that_resists_gets_a_debug_build_and_is_left_as_it_was(project, system):
    tools.require_modules("Cython", "mesonpy", "scikit_build_core")
    project.folder = project.root / "my 项目"
    site = packages.new_environment(project)
    packages.write(project, system)
    project.environment |= {"CC": "ccache gcc" if system in ("setuptools", "meson-python") else "gcc"}
    project.environment = packages.release_environment(project)
    packages.pip_install(project)  # Leaves a stale build/ and a full ccache.
    before = packages.snapshot(project.folder), packages.snapshot(site)

    built = project.build()
    assert (built.status, built.codes) == (0, [])
    (module,) = built.of("module")
    assert (module["name"], module["host"]) == ("resist._core", DEBUG_HOST)
    assert built.stdout.splitlines()[1].split() == ["resist._core", "yes", "no", "no", "kernels", "-"]
    assert (packages.snapshot(project.folder), packages.snapshot(site)) == before

    result = project.run("-b", BREAK, "-x", "info locals", "-c", CALL)
    assert result.values == [("value", "7"), ("result", "21")]
    frames = [frame for frame in result.stops[0]["frames"] if frame["user"] and frame["language"] == "native"]
    assert frames[0]["file"] == str(project.folder / "src/triple.c")
    assert [frame["file"] for frame in frames if not Path(frame["file"]).exists()] == []  # Cython's too.
    assert (result.stdout, result.codes) == (DEBUG_OUTPUT, [])

    assert compiled(project.build()) == []
    edit(project, "src/factor.h", "3", "4")
    assert compiled(project.build()) == ["src/triple.c"]
    assert project.run("-c", CALL).stdout == "28 False hello\n"

    edit(project, "src/triple.c", "return result;", "return result + 1;")
    packages.pip_install(project, "--force-reinstall")
    assert not packages.has_debug_info(site / f"resist/_core{packages.SUFFIX}")
    assert project.run("--no-debug-build", "-c", CALL).stdout == "29 True hello\n"


def test_git_sees_nothing_and_the_build_sees_git(project):
    def git(*words):
        return tools.output("git", "-C", project.folder, "-c", "user.name=t", "-c", "user.email=t@t", *words)

    packages.write(project)
    edit(project, "setup.py", "'1.5'", "__import__('subprocess').getoutput('git describe --tags')")
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "first"], ["tag", "2.25"]):
        git(*words)
    before = packages.snapshot(project.folder)
    assert project.build().status == 0
    assert packages.snapshot(project.folder) == before
    assert git("status", "--porcelain") == ""
    assert project.run("-c", "import importlib.metadata as m; print(m.version('resist'))").stdout == "2.25\n"
    git("clean", "-xfdq")
    assert not (project.folder / ".pycudadbg").exists()


def test_a_release_build_that_globs_finds_no_second_copy_of_the_sources(project):
    packages.write(project)
    project.build()
    assert sorted(path.name for path in project.folder.rglob("*.[ch]")) == ["factor.h", "module.c", "triple.c"]


def test_sources_beside_the_project_and_data_inside_it(project):
    packages.write(project)
    (project.root / "common").mkdir()
    (project.folder / "src/factor.h").rename(project.root / "common/factor.h")
    edit(project, "setup.py", "extra_link_args", "include_dirs=['../common'], extra_link_args")
    for number in range(1001):
        project.write(f"data/{number}.jpg", "")
    (project.folder / "weights.pt").write_bytes(bytes(9 << 20))
    assert project.build().status == 0
    (copy,) = (project.folder / ".pycudadbg").glob("**/weights.pt")
    assert (copy.is_symlink(), (copy.parent / "data").is_symlink()) == (True, True)

    edit(project, "../common/factor.h", "3", "4")
    assert "common/factor.h changed" in project.run("-c", "pass").finding("module.stale")


@pytest.mark.parametrize("saved_as", [lambda text: b"\xef\xbb\xbf" + text, lambda text: text.replace(b"\n", b"\r\n")])
def test_a_source_as_windows_saves_it_has_the_same_lines(project, saved_as):
    packages.write(project)
    source = project.folder / "src/triple.c"
    source.write_bytes(saved_as(source.read_bytes()))
    result = project.run("--build", "-b", BREAK, "-x", "print result", "-c", CALL)
    assert (result.values, result.codes) == ([("result", "21")], [])


def test_clang(project):
    packages.write(project)
    clang = tools.program("clang")
    built = project.build("--only", "triple.c", "--env", f"CC={clang}", "--env", f"LDSHARED={clang} -shared")
    assert (built.codes, built.of("module")[0]["host"]) == ([], {"debug": 1, "optimized": 0, "none": 1})
    assert project.run("-b", BREAK, "-x", "print result", "-c", CALL).values == [("result", "21")]


def test_only_leaves_the_rest_optimised_and_can_be_changed(project):
    packages.write(project)
    built = project.build("--only", "src/mod*.c")
    assert compiled(built) == ["src/module.c", "src/triple.c (optimised)"]
    assert "1 of 2 files" in built.stdout
    assert project.run("-c", CALL).stdout == RELEASE_OUTPUT

    edit(project, "src/factor.h", "3", "4")
    assert compiled(project.run("--build", "-c", CALL)) == ["src/triple.c (optimised)"]
    built = project.build()
    assert (compiled(built), built.of("module")[0]["host"]) == (["src/triple.c"], DEBUG_HOST)
    assert "--only factor.h matches no source" in project.build("--only", "factor.h").finding("build.only-unmatched")


def test_a_file_that_refuses_debug_flags_is_built_with_its_own(project):
    packages.write(project)
    edit(project, "src/triple.c", "    return 0;", "#error this needs the optimiser")
    for built in (project.build(), project.build()):
        assert (built.status, built.codes) == (0, ["build.flags-refused"])
        assert "src/triple.c" in built.finding("build.flags-refused")
        assert "#error this needs the optimiser" in built.finding("build.flags-refused")
    result = project.run("-b", "call_triple", "-c", CALL)
    assert (user_frames(result.stops[0])[0], result.stdout) == (("native", "call_triple"), RELEASE_OUTPUT)


def test_a_symbol_that_only_the_optimiser_did_without_is_explained(project):
    packages.write(project)
    edit(project, "src/factor.h", "#define FACTOR 3", "inline long factor(void) { return 3; }\n#define FACTOR factor()")
    result = project.run("--build", "-c", CALL)
    assert "undefined symbol: factor\npycudadbg: this is the debug build" in result.stderr


def test_a_failure_shows_the_compilers_error_and_leaves_the_last_build(project):
    packages.write(project)
    project.build()
    edit(project, "src/triple.c", "return result;", "return reslut;")
    failed = project.build()
    assert failed.status == 1
    assert f"{project.folder}/src/triple.c:5:12: error:" in failed.stderr
    cause, remedy = failed.finding("build.failed").split("\n")
    assert cause == "src/triple.c does not compile"
    assert "reslut" in Path(remedy.removeprefix("the whole log is ")).read_text()

    edit(project, "src/triple.c", "return reslut;", "return result;")
    assert project.run("-c", CALL).stdout == DEBUG_OUTPUT


@pytest.mark.parametrize(
    ("files", "code", "said"),
    [
        ({}, "build.no-project", "no pyproject.toml or setup.py"),
        ({"setup.py": "raise SystemExit('CUDA_HOME is not set')"}, "build.failed", "CUDA_HOME is not set"),
        ({"pyproject.toml": "[build-system"}, "build.failed", "pyproject.toml cannot be read"),
        ({"pyproject.toml": "[build-system]\nrequires = ['torch']"}, "build.failed", "has no torch. Install it"),
        ({"setup.py": "from setuptools import setup; setup(name='a')"}, "build.nothing-compiled", "no compiled module"),
    ],
)
def test_what_cannot_be_built_says_why(project, files, code, said):
    packages.new_environment(project, sees_test_packages="torch" not in said)
    if "torch" in said:
        project.environment["PYTHONPATH"] = tools.folder_with("packaging", project.root)
    for name, text in files.items():
        project.write(name, text)
    result = project.build()
    assert (result.status, result.codes) == (1, [code])
    assert said in result.stderr


def hold_next_build(project):
    """Makes the compiler of triple.c wait for the returned pipe to be opened and closed."""
    gate = project.root / "gate.h"
    subprocess.run(["mkfifo", gate], check=True)
    project.environment["CFLAGS"] = "-DHELD"
    edit(project, "src/triple.c", "int is_optimized", f'#ifdef HELD\n#include "{gate}"\n#endif\nint is_optimized')
    return gate


def processes_mentioning(text):
    def mentions(folder):
        try:
            return text.encode() in (folder / "environ").read_bytes()
        except OSError:
            return False

    return [int(folder.name) for folder in Path("/proc").glob("[0-9]*") if mentions(folder)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_build_ends_its_compilers_and_leaves_the_last_one(project, number):
    packages.write(project)
    gate = hold_next_build(project)
    project.build("--env", "CFLAGS=")
    build = project.start_build("--env", f"MARK={project.root}/held")
    with gate.open("w"), ending(*processes_mentioning(f"MARK={project.root}/held")):
        build.process.send_signal(number)
        result = build.finish()
    assert (result.status, result.codes) == ((1, ["build.interrupted"]) if number == signal.SIGINT else (-9, []))
    assert project.run("-c", CALL).stdout == DEBUG_OUTPUT

    assert project.build("--env", "CFLAGS=").of("module")[0]["host"] == DEBUG_HOST
    assert len(list(project.folder.glob(".pycudadbg/*/modules-*"))) == 1


def test_a_second_build_waits_for_the_first(project):
    packages.write(project)
    gate = hold_next_build(project)
    first = project.start_build()
    with gate.open("w"):
        second = project.start_build("--env", "CFLAGS=")
        Reader(second.process.stderr.fileno()).expect("Waiting for another build")
    assert (first.process.wait(), second.process.wait()) == (0, 0)
    assert project.run("-c", CALL).stdout == DEBUG_OUTPUT


def test_a_full_disk_leaves_the_last_build(project):
    if not tools.works("unshare", "-rm", "mount", "-t", "tmpfs", "none", project.folder):
        tools.missing("a kernel with user namespaces")
    packages.write(project)
    (project.folder / ".pycudadbg").mkdir()
    tool = f"'{tools.PYCUDADBG}'"
    # Each round leaves more room, so that the build stops at another point.
    script = f"""
        mount -t tmpfs -o size=4m none .pycudadbg && {tool} build >&2 || exit
        for room in 0 8 24 48 96; do
            cat /dev/zero > .pycudadbg/filler; truncate -s -${{room}}K .pycudadbg/filler
            CFLAGS="-g3 -DROUND=$room" {tool} build >&2; echo "status $?"
            rm .pycudadbg/filler; {tool} run -c '{CALL}'
        done
        {tool} build >&2 && {tool} run -c '{CALL}'
    """
    environment = project.environment | {"VIRTUAL_ENV": sys.prefix}
    command = ["unshare", "-rm", "sh", "-c", script]
    result = subprocess.run(command, cwd=project.folder, env=environment, capture_output=True, text=True, check=False)
    assert result.stdout == f"status 1\n{DEBUG_OUTPUT}" * 5 + DEBUG_OUTPUT, result.stderr
    errors = [line for line in result.stderr.splitlines() if line.startswith("error: ") and line.endswith("]")]
    assert [line for line in errors if "No space left" not in line and "disk is full" not in line] == []


@pytest.mark.parametrize("installer", ["uv", "ensurepip"])
def test_what_the_build_needs_is_fetched_beside_an_environment_with_no_pip(project, installer):
    site = packages.new_environment(project, sees_test_packages=False)
    wheels = project.root / "wheels"
    wheels.mkdir()
    for name, needs in (("helper", "Requires-Dist: deeper\nRequires-Dist: absent; os_name == 'nt'\n"), ("deeper", "")):
        with zipfile.ZipFile(wheels / f"{name}-1.0-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{name}.py", "")
            wheel.writestr(
                f"{name}-1.0.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{needs}"
            )
            wheel.writestr(
                f"{name}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
            )
            wheel.writestr(f"{name}-1.0.dist-info/RECORD", "")
    programs = project.root / "bin"
    programs.mkdir()
    if installer == "uv":
        (programs / "uv").symlink_to(shutil.which("uv", path=Path(sys.executable).parent) or tools.missing("uv"))
    project.environment |= {
        "PATH": f"{programs}:/usr/bin:/bin",
        "PYTHONPATH": ":".join(tools.folder_with(name, project.root) for name in ("packaging", "setuptools")),
        **{"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels)},
        **{"UV_OFFLINE": "1", "UV_NO_CACHE": "1", "UV_FIND_LINKS": str(wheels)},
    }
    packages.write(project)
    project.write("pyproject.toml", "[build-system]\nrequires = ['setuptools', 'helper>=1']")
    edit(project, "setup.py", "from setuptools", "import deeper, helper\nfrom setuptools")

    assert project.build().of("module")[0]["host"] == DEBUG_HOST
    (installed_by,) = project.folder.glob(".pycudadbg/*/requirements/*/helper-1.0.dist-info/INSTALLER")
    assert installed_by.read_text().strip() == installer.removeprefix("ensure")
    assert list(site.iterdir()) == []
    assert "fetching" not in project.build().stderr


def test_a_copy_of_a_built_project_builds_its_own_sources(project):
    packages.write(project, "scikit-build-core")
    project.build()
    project.folder = shutil.copytree(project.folder, project.root / "copy", symlinks=True)
    assert "it was made in" in project.run("-c", "pass").finding("module.stale")
    result = project.run("--build", "-b", BREAK, "-c", CALL)
    assert result.stops[0]["frames"][0]["file"] == str(project.folder / "src/triple.c")


def test_a_kernels_line_table_names_the_users_file(project):
    packages.write(project)
    source = project.write("src/kernel.cu", "__global__ void kernel(int* out) { *out = 1; }\n")
    compile_kernel = [tools.program("nvcc"), "-O3", "-lineinfo", "-cubin", "src/kernel.cu", "-o", "kernel.cubin"]
    edit(project, "setup.py", "\nsetup(", f"\n__import__('subprocess').check_call({compile_kernel})\nsetup(")
    assert project.build().codes == []
    (cubin,) = project.folder.glob(".pycudadbg/**/kernel.cubin")
    assert packages.has_debug_info(cubin)
    line_table = tools.output("readelf", "-p", ".debug_line", cubin)
    assert f"{source.parent}\n" in line_table
    assert ".pycudadbg" not in line_table


def test_pytorchs_cuda_extension(project):
    project.python = tools.torch_python()
    project.environment["TORCH_CUDA_ARCH_LIST"] = "9.0"
    shutil.copy(builds.PROGRAMS / "kernels.cu", project.folder)
    nvcc = tools.program("nvcc")
    # A PyTorch for the CPU is told of the toolkit, and is not asked for its CUDA libraries.
    project.write(
        "setup.py",
        f"""
        import setuptools, torch
        from torch.utils import cpp_extension
        cpp_extension.CUDA_HOME = {str(Path(nvcc).resolve().parents[1])!r}
        torch.version.cuda = {re.search(r"release ([0-9.]+)", tools.output(nvcc, "--version"))[1]!r}
        flags = {{"cxx": [], "nvcc": ["-O3", "-lineinfo", "-Xptxas", "-O3"]}}
        extension = cpp_extension.CUDAExtension("kernels", ["kernels.cu"], extra_compile_args=flags)
        extension.libraries = ["cudart_static"]
        extension.extra_link_args = ["-s"]
        setuptools.setup(name="k", ext_modules=[extension], cmdclass={{"build_ext": cpp_extension.BuildExtension}})
        """,
    )
    built = project.build()
    (module,) = built.of("module")
    assert (built.codes, module["device"]["debug"], module["architectures"]) == ([], 1, ["sm_90"])
    code = f"import ctypes; ctypes.CDLL('./{Path(module['file']).name}').host_function_after_device_code(4)"
    result = project.run("-b", builds.at("host_function"), "-x", "print value", "-c", code)
    assert result.values == [("value", "4")]
    assert result.stops[0]["frames"][0]["file"] == str(project.folder / "kernels.cu")
