"""All that is particular to each system that compiles kernels at run time. docs/kernels.md has the same table."""


class System:
    """
    `module`        Once the program has imported this, the system is followed.
    `packages`      The names that it is installed under.
    `versions`      The first and last that are known. With any other, nothing is changed.
    `adapter`       Our module that then compiles single kernels again, or takes notes.
    `environment`   For a system with no adapter, what has it compile all of its kernels for debugging.
    `settings`      The same for attributes of its modules.
    `marks`         A function that has one of these in a decorator is its kernel. "<CUDA>" stands for CUDA C++.
    `sources`       Where in its package the sources of its own kernels are.
    `autotuner`     The end of a file's name and a function, under which a launch is only to be timed.
    """

    def __init__(self, name: str, module: str, packages: str, versions: tuple[str, str], **optional: object) -> None:
        self.name = name
        self.module = module
        self.packages = packages.split()
        self.versions = versions
        vars(self).update(optional)

    adapter = ""
    environment: "tuple[tuple[str, str], ...]" = ()
    settings: "tuple[tuple[str, str, object], ...]" = ()
    marks: "tuple[str, ...]" = ()
    sources = ""
    autotuner = ("", "")

    def knows(self, version: str) -> bool:
        def release(text: str) -> list[int]:
            return [int(part) for part in text.split(".")[:2] if part.isdigit()]

        return release(self.versions[0]) <= release(version) <= release(self.versions[1])


CACHE = "<cache>"  # Stands for a folder of ours, so that the user's cache gets nothing.

SYSTEMS = (
    System(
        "Triton",
        "triton",
        "triton pytorch-triton",
        ("3.5", "3.9"),
        adapter="triton_launches",
        marks=("triton.jit",),
        autotuner=("triton/runtime/autotuner.py", "_bench"),
    ),
    System(
        "torch.compile",
        "torch._dynamo.output_graph",
        "torch",
        ("2.7", "2.11"),
        adapter="torch_graphs",
        autotuner=("torch/_inductor/runtime/triton_heuristics.py", "bench"),
    ),
    System("PyTorch", "torch.utils.cpp_extension", "torch", ("2.7", "2.16"), adapter="torch_extensions"),
    System(
        "CuPy",
        "cupy.cuda.compiler",
        "cupy cupy-cuda12x cupy-cuda13x",
        ("13.0", "14.3"),
        adapter="cupy_sources",
        marks=("<CUDA>",),
    ),
    System(
        "Numba's CUDA target",
        "numba.cuda",
        "numba_cuda numba",
        ("0.30", "0.30"),
        adapter="numba_launches",
        marks=("cuda.jit",),
    ),
    System(
        "Warp",
        "warp",
        "warp-lang",
        ("1.20", "1.20"),
        environment=(("WARP_CACHE_PATH", CACHE),),
        settings=(("warp.config", "mode", "debug"), ("warp.config", "lineinfo", True)),
        marks=("wp.kernel", "wp.func", "warp.kernel", "warp.func"),
    ),
    System(
        "CuTe DSL",
        "cutlass",
        "nvidia-cutlass-dsl",
        ("4.9", "4.9"),
        environment=(("CUTE_DSL_LINEINFO", "1"), ("CUTE_DSL_CACHE_DIR", CACHE)),
        marks=("cute.kernel", "cute.jit"),
    ),
    System(
        "FlashInfer",
        "flashinfer",
        "flashinfer-python",
        ("0.7", "0.7"),
        environment=(("FLASHINFER_JIT_DEBUG", "1"), ("FLASHINFER_WORKSPACE_BASE", CACHE)),
        sources="data",
    ),
)
