"""Conditions that are compiled into their kernels, on a real GPU."""

import subprocess

import builds
import dap_client
import freedom
import pytest
from builds import at, line
from harness import commands, user_frames, user_place

pytestmark = pytest.mark.gpu

MILLIONS = 1 << 24


@pytest.fixture(autouse=True)
def library(project):
    builds.conditions_in(project)


def script(project, text, threads=MILLIONS):
    """`text` starts on line 3."""
    start = f"import ctypes; k = ctypes.CDLL('./libconditions.so'); k.prepare({threads})\n"
    return freedom.script(project, start + project.write("main.py", text).read_text())


def output_alone(project):
    return subprocess.run(
        [project.python, "main.py"], cwd=project.folder, capture_output=True, text=True, check=True
    ).stdout


def indices(result):
    return [stop["cuda"]["block"][0] * 256 + stop["cuda"]["thread"][0] for stop in result.stops if "cuda" in stop]


def test_one_thread_of_millions_stops_and_no_result_changes(project):
    main = script(project, "k.launch(); k.set_gain(ctypes.c_float(3))\nk.launch(); k.report()")
    where = f"{at('weigh')} if i == 16000001 && gain == 3"
    result = project.run(
        "-b", where, *commands("print i", "print launches", "next", "print values[i]", "continue"), main
    )
    assert [user_place(stop) for stop in result.stops] == [line("weigh"), ("conditions.cu", line("weigh")[1] + 1)]
    assert [function for _, function in user_frames(result.stops[0])[1:]] == ["launch", "<module>"]
    assert (indices(result), result.stops[0]["frames"][0]["file"]) == (
        [16000001] * 2,
        str(project.folder / "conditions.cu"),
    )
    assert result.values == [("i", "16000001"), ("launches", "2"), ("values[i]", "5")]
    assert (result.stdout, result.status, result.codes) == (output_alone(project), 0, [])


def test_continue_goes_to_each_thread_in_one_warp_and_in_others(project):
    where = f"{at('weigh')} if i == 3 || i == 9 || i == 40 || i == 5000000"
    result = project.run(
        "-b", where, *commands(*["print i", "continue"] * 5), script(project, "k.launch(); k.report()")
    )
    assert sorted(indices(result)) == [3, 9, 40, 5000000]
    assert ([int(value) for _, value in result.values], result.stdout) == (indices(result), output_alone(project))


@pytest.mark.parametrize(
    ("where", "index"),
    [
        (f"{at('weigh')} if isnan(x)", 77),
        (f"{at('lone_body')} if i / 2 == POISONED_INDEX", 154),
        (f"{at('lone_else')} if i / 2 == POISONED_INDEX", 155),
        (f"{at('clamped')} if blockIdx.x == 7 && threadIdx.x == 2 && value > limit", 1794),
        ("count_call if threadIdx.x == 0", 0),
        ("weigh if blockIdx.x == 9 && threadIdx.x == 1", 2305),
    ],
)
def test_any_expression_in_each_instance_of_a_template(project, where, index):
    main = script(project, "k.launch_doubles(); k.launch(); k.report()")
    result = project.run("-b", where, *commands("continue", "continue"), main)
    assert (indices(result), result.stdout, result.codes) == ([index] * 2, output_alone(project), [])
    assert "one thread at a time" not in result.stderr


def test_a_condition_that_is_set_and_changed_at_the_prompt(project):
    main = script(project, "k.launch()\nk.launch()\nk.launch()\nk.launch(); k.report()")
    first = [f"break {at('weigh')} if i == 9000000", "continue", "condition 2 i == nonsense"]
    second = [
        "disable 2",
        "tbreak main.py:6",
        "continue",
        "condition 2 i == 12345678",
        "enable 2",
        "continue",
        "continue",
    ]
    result = project.run("-b", "main.py:4", *commands(*first, *second), main)
    assert (indices(result), result.stdout) == ([9000000, 12345678], output_alone(project))
    assert 'identifier "nonsense" is undefined' in result.finding("breakpoint.bad-condition")


def test_a_condition_that_is_set_in_the_kernel_applies_to_that_launch_too(project):
    main = script(project, "k.launch(); k.launch(); k.report()", threads=1024)
    script_lines = ["delete", f"break {at('lone_else')} if i == 1001", *["continue"] * 3]
    result = project.run("-b", f"{at('weigh')} if i == 1001", *commands(*script_lines), main)
    assert [user_place(stop) for stop in result.stops] == [line("weigh"), line("lone_else"), line("lone_else")]
    assert (indices(result), result.stdout) == ([1001] * 3, output_alone(project))
    assert "In the launch that is running" in result.stderr


def test_a_condition_that_millions_meet_can_be_deleted(project):
    result = project.run(
        "-b",
        f"{at('weigh')} if i > 5",
        *commands("next", "delete", "continue"),
        script(project, "k.launch(); k.report()"),
    )
    assert ([stop["reason"] for stop in result.stops], result.stdout) == (["breakpoint", "step"], output_alone(project))


def test_a_condition_in_a_graph_that_was_captured_before_it(project):
    main = script(project, "k.capture(); k.replay(); k.set_gain(ctypes.c_float(3))\nk.replay(); k.report()")
    result = project.run(
        "-b", "main.py:4", *commands(f"break {at('weigh')} if i == 15000000", "continue", "continue"), main
    )
    assert (indices(result), result.stdout, result.codes) == ([15000000], output_alone(project), [])


def test_ptx_that_the_driver_compiles(project):
    project.build("--", *builds.nvcc_command("conditions.cu", ["-arch=compute_80", "-o", "libconditions.so"]))
    result = project.run(
        "-b", f"{at('weigh')} if i == 15000000", "-x", "continue", script(project, "k.launch(); k.report()")
    )
    assert (indices(result), result.stdout, result.codes) == ([15000000], output_alone(project), [])


def test_one_that_does_not_compile_is_refused_and_the_program_runs_on(project):
    result = project.run("-b", f"{at('weigh')} if j == 1", script(project, "k.launch(); k.report()"))
    assert 'identifier "j" is undefined' in result.finding("breakpoint.bad-condition")
    assert (result.stops, result.stdout, freedom.count_attaches(project)) == ([], output_alone(project), 0)


def test_the_copy_is_of_what_was_built_though_the_source_has_changed(project):
    header = project.folder / "conditions.cuh"
    header.write_text(header.read_text().replace("value < limit", "value > limit"))
    result = project.run(
        "-b", f"{at('weigh')} if i == 15000000", "-x", "continue", script(project, "k.launch(); k.report()")
    )
    assert (indices(result), result.stdout) == ([15000000], output_alone(project))


def test_what_cannot_be_compiled_is_tested_by_cuda_gdb_and_the_cost_is_told(project):
    result = project.run(
        "-b",
        f"{at('weigh')} if i == 1001 && $_isvoid($unset)",
        "-x",
        "continue",
        script(project, "k.launch(); k.report()", threads=2048),
    )
    assert (indices(result), result.stdout) == ([1001], output_alone(project))
    assert "If all 2048 threads of this launch come to breakpoint 1, that takes about 1 s." in result.stderr


def test_an_expression_that_launches_the_kernel_passes_its_breakpoint(project):
    main = script(project, "k.launch(); k.report()")
    script_lines = commands("print (k.launch(), 5)[1]", "continue", "continue")
    result = project.run("-b", "main.py:3", "-b", f"{at('weigh')} if i == 5000", *script_lines, "-x", "continue", main)
    assert (result.values[0][1], indices(result), result.status) == ("5", [5000], 0)


BARRIER = """
    __global__ void meet(int* out) {
        const int i = threadIdx.x + 4 * threadIdx.y + 32 * threadIdx.z;
        out[i] = i;
        __syncthreads();
        out[i] += 1;
    }
    extern "C" int work() {
        int* out;
        cudaMalloc(&out, 512);
        meet<<<dim3(2, 3, 4), dim3(4, 8, 2)>>>(out);
        return cudaDeviceSynchronize();
    }
"""


def test_a_step_over_a_barrier_does_not_hang_on_a_warp_that_waits_short_of_it(project):
    project.write("meet.cu", BARRIER)
    project.build("--", *builds.nvcc_command("meet.cu", ["-o", "libmeet.so"]))
    condition = "meet.cu:3 if blockIdx.x == 1 && blockIdx.y == 2 && blockIdx.z == 3 && i % 32 == 23"
    program = "import ctypes; print(ctypes.CDLL('./libmeet.so').work())"
    result = project.run("-b", condition, *commands("next", "next", "print out[0]@64", "continue"), "-c", program)
    hits = [stop["cuda"] for stop in result.stops if stop["reason"] == "breakpoint"]
    assert sorted((hit["block"], hit["thread"]) for hit in hits) == [([1, 2, 3], [3, 5, z]) for z in (0, 1)]
    assert ([user_place(stop)[1] for stop in result.stops], result.stdout) == ([3, 4, 5, 3], "0\n")


def test_a_condition_in_the_editor(project):
    script(project, "k.launch(); k.launch(); k.report()")
    editor = dap_client.Editor(project)
    file, number = line("weigh")
    editor.launch({file: [{"line": number, "condition": "i == 16000001"}]})
    frame = editor.wait_for_stop()[0]
    assert (dap_client.where(frame), editor.evaluate(frame, "i")["result"]) == (line("weigh"), "16000001")
    editor.set_breakpoints(project.folder / file, {"line": number, "condition": "isnan(x) && launches == 1"})
    assert editor.evaluate(editor.go("continue")[0], "i")["result"] == "77"
    editor.request("continue", threadId=editor.thread)
    assert (editor.exit_code(), editor.output("stdout")) == (0, output_alone(project))


def test_a_condition_and_a_plain_breakpoint_in_one_kernel_are_each_hit(project):
    main = script(project, "for _ in range(5): k.launch()\nk.report()", threads=1 << 16)
    places = ["-b", at("count_call"), "-b", f"{at('weigh')} if i == 60000"]
    result = project.run(*places, *commands(*["continue"] * 10), main)
    assert (sorted(indices(result)), result.stdout) == ([0] * 5 + [60000] * 5, output_alone(project))


def test_a_step_over_a_launch_outlasts_hits_that_do_not_stop(project):
    script(project, "k.launch()\nk.report()")
    editor = dap_client.Editor(project)
    file, number = line("weigh")
    editor.launch({"main.py": [3], file: [{"line": number, "condition": "i == 5000", "logMessage": "i is {i}"}]})
    editor.wait_for_stop()
    assert dap_client.where(editor.go("next")[0]) == ("main.py", 4)
    assert "i is 5000" in editor.output("console")
