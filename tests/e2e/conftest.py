import contextlib

import builds
import pytest
import tools
from harness import Project


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not tools.HAS_GPU:
        pytest.skip("there is no GPU")


@pytest.fixture
def project(tmp_path):
    """A folder that holds the sample extension. If the test fails, the end of the debugger's log is shown."""
    with contextlib.ExitStack() as cleanup:
        project = Project(tmp_path.resolve(), cleanup)
        project.add(builds.sample())
        yield project
    if project.log.exists():
        print("\n".join(line[:300] for line in project.log.read_text(errors="replace").splitlines()[-40:]))


@pytest.fixture(params=["gdb", "cuda-gdb"])
def each_debugger(request, project):
    project.debugger = tools.program(request.param)
