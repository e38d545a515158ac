"""Makes a captured launch again. core/replay/replay.cpp writes its plan, and reads its result."""

import json
import os
import subprocess
import sys
from pathlib import Path

from .addresses import AddressesTakenError, CapturedLayout, Layout
from .driver import CudaError, Driver, Plan, RefusalError
from .kernel import Kernel, LoadedKernel
from .memory import Memory
from .sanitizer import BoundedLayout

TRIES_VARIABLE = "PYCUDADBG_REPLAY_TRIES"
MOST_TRIES = 8
FAULTED, REFUSED = 1, 125


def main(plan_file: str) -> None:
    folder = Path(plan_file).parent
    plan = json.loads(Path(plan_file).read_text(encoding="utf-8"))
    result: Plan
    try:
        result = {"fault": replay(plan, folder)}
    except AddressesTakenError as taken:
        try_in_new_process(plan)
        result = taken.result()
    except RefusalError as refusal:
        result = refusal.result()
    except (CudaError, OSError) as error:
        result = RefusalError(str(error), "please report this").result()
    (folder / "result.json").write_text(json.dumps(result), encoding="utf-8")
    sys.exit(REFUSED if "refusal" in result else FAULTED if result["fault"] else 0)


def try_in_new_process(plan: Plan) -> None:
    """Where a process has its libraries is a matter of chance."""
    tries = int(os.environ.get(TRIES_VARIABLE, "1"))
    if tries >= MOST_TRIES:
        return
    os.environ[TRIES_VARIABLE] = str(tries + 1)
    if plan["sanitizer"]:  # compute-sanitizer hangs at an exec, and a debugger would not follow a child.
        sys.exit(subprocess.call(sys.orig_argv, executable=sys.executable))
    os.execv(sys.executable, sys.orig_argv)


def replay(plan: Plan, folder: Path) -> int:
    """Gives the driver's result."""
    driver = Driver(plan["architecture"])
    layout: Layout = BoundedLayout(driver, plan) if plan["sanitizer"] == "memcheck" else CapturedLayout(driver, plan)
    driver.make_context(plan["limits"])
    layout.map()
    memory = Memory(driver, plan)
    kernel = load_kernel(driver, plan, folder)
    memory.restore(folder / "memory", kernel.find_variable)
    kernel.launch(memory.moved_arguments())
    fault = driver.try_call("cuCtxSynchronize")
    if fault == 0 and plan["output"] >= 0:
        memory.write_out(plan["output"])
    return fault


def load_kernel(driver: Driver, plan: Plan, folder: Path) -> Kernel:
    if not plan["compiles_with_triton"]:
        return LoadedKernel(driver, plan, (folder / "module").read_bytes())
    from .triton_kernel import compile_todays_kernel

    return compile_todays_kernel(driver, plan)
