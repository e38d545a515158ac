import contextlib
import signal

import builds
import pytest
import tools
from harness import Project
from jobs import Jobs

# A shell starts a background job with SIGINT ignored, which the programs under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not tools.HAS_GPU:
        pytest.skip("there is no GPU")


@pytest.fixture
def package_project(tmp_path):
    """An empty folder. If the test fails, the end of the debugger's log is shown."""
    with contextlib.ExitStack() as cleanup:
        project = Project(tmp_path.resolve(), cleanup)
        project.environment |= {"CCACHE_DIR": str(tmp_path / "ccache"), "PIP_NO_INDEX": "1"}
        yield project
    if project.log.exists():
        print("\n".join(line[:300] for line in project.log.read_text(errors="replace").splitlines()[-40:]))


@pytest.fixture
def project(package_project):
    """A folder that holds the sample extension."""
    package_project.add(builds.sample())
    return package_project


@pytest.fixture(params=["gdb", "cuda-gdb"])
def each_debugger(request, project):
    project.debugger = tools.program(request.param)


@pytest.fixture(params=["3.10", "3.11", "3.12", "3.13", "3.14", "3.14t", "3.15"])
def each_python(request, project):
    project.python = tools.python(request.param)
    if request.param.endswith("t") or tools.IS_FREE_THREADED:  # That has no stable ABI.
        project.add(builds.sample(python=project.python))
    project.environment["PYTHON_GIL"] = "0" if request.param.endswith("t") else "1"


@pytest.fixture
def jobs(project):
    return Jobs(project)
