"""With the real driver: the program's own errors after a fault, and the GPU's values on the host."""

import subprocess

import builds
import pytest
from harness import commands
from test_gpu_catch import INDEX_ASSERT, marked, script, users_places

pytestmark = pytest.mark.gpu

SAVES_ON_ERROR = """
try:
    {fault}
    {wait}  # @wait
    print("the wait succeeded")
except RuntimeError as error:
    print("saved after", str(error).splitlines()[0])
    raise SystemExit(3)
"""
FAULTS = {
    "synchronize": ("poke(x, FAR)", "torch.cuda.synchronize()"),
    "item": ("poke(x, FAR)", "x[0].item()"),
    "event": ("poke(x, FAR); event = torch.cuda.Event(); event.record()", "event.synchronize()"),
    "poll": ("poke(x, FAR)", "[*iter(torch.cuda.current_stream().query, True)]"),
    "stream": ("poke(x, FAR)", "torch.cuda.current_stream().synchronize()"),
    "assert": (INDEX_ASSERT.replace("\ncarry_on()", "").replace("\n", "\n    "), "y.cpu()"),
}


@pytest.mark.parametrize(("fault", "wait"), FAULTS.values(), ids=FAULTS)
def test_under_catch_the_program_handles_its_fault_as_it_does_alone(project, fault, wait):
    main = script(project, SAVES_ON_ERROR.format(fault=fault, wait=wait))
    alone = subprocess.run([project.python, main], cwd=project.folder, capture_output=True, text=True, check=False)
    result = project.catch(main)
    (project.root / "report.txt").write_text(result.stderr + result.stdout)
    assert alone.stdout.startswith("saved after CUDA error")
    assert (result.stdout, result.status, result.codes) == (alone.stdout, 3, [])
    (stop,) = result.stops
    assert (stop["proved"], users_places(stop["noticed"])) == (True, [marked(project, "wait")])


def test_run_blames_only_the_warp_once_the_address_is_overwritten(project):
    result = project.run(script(project, "poke(x, FAR)", flags=("-g", "-G")))
    (stop,) = result.stops
    assert (stop["cuda"]["block"], stop["thread_proved"], "address" in stop) == ([1, 0, 0], False, False)
    assert "in the warp of thread" in result.stderr


def test_a_program_that_exits_on_a_fault_it_never_waited_for_keeps_its_status(project):
    project.add(builds.kernels(("-O2", "-lineinfo"), "faults"))
    program = "import ctypes; l = ctypes.CDLL('./libfaults.so'); l.launch_idle(1); l.poke(None, 0, None)"
    result = project.catch("-c", program)
    assert (result.status, [stop["reason"] for stop in result.stops]) == (0, ["cuda-fault"])


def test_under_run_a_failed_assert_is_still_an_error_for_the_program(project):
    result = project.run(
        "-x", "continue", script(project, SAVES_ON_ERROR.format(fault=FAULTS["assert"][0], wait="y.cpu()"))
    )
    assert (result.stdout, result.status) == ("saved after CUDA error: device-side assert triggered\n", 3)


def test_a_fault_is_not_lost_among_calls_that_fail(project):
    source = """
        __global__ void fault(float* nowhere) { nowhere[0] = nowhere[1]; }
        extern "C" void work() {
            fault<<<1, 1>>>(nullptr);
            for (int i = 0; i < 200; ++i) fault<<<1, 9999>>>(nullptr);
            cudaDeviceSynchronize();
        }
    """
    compile_cuda(project, "values.cu", source, "-g", "-G")
    (stop,) = project.run("--no-blocking", *WORK).stops
    assert (stop["reason"], users_places(stop)[0]) == ("cuda-fault", ("values.cu", 1))


def test_a_register_that_the_drivers_code_has_reused_is_not_shown(project):
    source = """
        __global__ void fault(float* values) {
            const int index = 64 + threadIdx.x;
            values[index] = 1;
            __threadfence_system();
        }
        extern "C" void work() { fault<<<1, 1>>>(nullptr); cudaDeviceSynchronize(); }
    """
    compile_cuda(project, "values.cu", source, "-g", "-G")
    project.catch(*WORK)
    result = project.inspect(*commands("frame 0", "info locals"), "pycudadbg-evidence")
    (project.root / "report.txt").write_text(result.stderr)
    assert dict(result.values)["index"] in ("64", "<the thread is in a call that may have reused its register>")


def test_launches_block_again_after_a_capture_has_failed(project):
    program = """
        stream = torch.cuda.Stream()
        try:
            with torch.cuda.graph(torch.cuda.CUDAGraph(), stream=stream):
                x.sum().item()
        except RuntimeError:
            print("failed")
        torch.cuda.set_stream(torch.cuda.default_stream())
        hold_gpu()
        print(torch.cuda.current_stream().query())
    """
    keeping_cuda_gdb = ["-b", "main.py:1", *commands("handle SIGUSR1 nostop", "continue")]
    assert project.run(*keeping_cuda_gdb, script(project, program)).stdout == "failed\nTrue\n"


def compile_cuda(project, name, text, *flags):
    source = project.write(name, text)
    library = source.with_name(f"lib{source.stem}.so")
    subprocess.run([*builds.nvcc_command(source, flags), "-o", library], check=True)


def test_a_wait_for_the_current_context_clears_no_kernel_of_another(project):
    source = """
        #include <cuda.h>
        __global__ void late_fault(float* nowhere) {
            for (const long start = clock64(); clock64() - start < 400'000'000;) {}
            nowhere[0] = nowhere[1];
        }
        extern "C" void launch_beside() {
            cudaFree(nullptr);
            CUcontext current, other;
            CUstream stream;
            cudaKernel_t kernel;
            cuCtxGetCurrent(&current);
            cuCtxCreate(&other, nullptr, 0, 0);
            cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
            cuCtxSetCurrent(current);
            cudaGetKernel(&kernel, late_fault);
            float* nowhere = nullptr;
            void* arguments[] = {&nowhere};
            cuLaunchKernel(reinterpret_cast<CUfunction>(kernel), 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr);
            cuCtxSynchronize();
            cuStreamSynchronize(stream);
        }
    """
    compile_cuda(project, "beside.cu", source, "-g", "-G", "-lcuda")
    project.write("main.py", "import ctypes\nctypes.CDLL('./libbeside.so').launch_beside()")
    (stop,) = project.catch("main.py").stops
    assert (stop["proved"], users_places(stop)[-1]) == (True, ("main.py", 2))


VALUES = """
    #include <cuda_bf16.h>
    #include <cuda_fp16.h>
    template <class A, class B> struct Params { A a; B b; };
    struct Table { int count; float* values; };
    __global__ void fill(float* values, Table* table, int turn, Params<__half, __nv_bfloat16> params) {
        values[threadIdx.x] = turn + threadIdx.x;
        *table = {8, values};
    }
    extern "C" int work() {
        float* v; Table* table;
        cudaMalloc(&v, 8 * sizeof(float)); cudaMalloc(&table, sizeof(Table));
        Params<__half, __nv_bfloat16> params{1.5F, 3.0F};
        float& fourth = v[3];
        for (int turn = 0; turn < 8; ++turn) {
            fill<<<1, 8>>>(v, table, turn, params);
            cudaDeviceSynchronize();
        }
        return 0;
    }
"""
WORK = ("-c", "import ctypes; print(ctypes.CDLL('./libvalues.so').work())")


def test_expressions_and_conditions_on_the_host_read_the_gpu(project):
    compile_cuda(project, "values.cu", VALUES, "-g", "-G")
    expected = {
        "turn": "5",
        "v[3]": "8",
        "v[3] + 1": "9",
        "*(v + 1) * v[2]": "42",
        "table->count": "8",
        "table->values[7] == 12": "true",
        "fourth": "8",
        "params": "{a = 1.5, b = 3}",
    }
    script = commands(*(f"print {each}" for each in expected), "x/2fw v", "info locals", "print v[0] = 1", "continue")
    result = project.run("-b", "values.cu:16 if v[3] == 8", *script, *WORK)
    (project.root / "report.txt").write_text(result.stderr)
    assert (len(result.stops), result.values[: len(expected)]) == (1, [*expected.items()])
    assert (dict(result.values[len(expected) :])["fourth"], ":\t5\t6" in result.stderr) == ("8", True)
    assert ("@global" in result.finding("command.failed"), result.stdout) == (True, "0\n")


def test_a_kernel_has_each_small_float_by_its_own_type(project):
    compile_cuda(project, "values.cu", VALUES, "-g", "-G")
    result = project.run("-b", "values.cu:7 if values[3] == 5", *commands("print params", "print turn"), *WORK)
    assert (result.values, result.codes) == ([("params", "{a = 1.5, b = 3}"), ("turn", "2")], [])
