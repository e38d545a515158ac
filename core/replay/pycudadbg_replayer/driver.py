"""The CUDA driver, through ctypes."""

import ctypes
from typing import Any

Plan = dict[str, Any]
Argument = int | bytes | ctypes.Array[Any] | None
OUT = b"out"  # Stands for the place to which a call writes its answer.
OUT_OF_MEMORY = 2


class RefusalError(Exception):
    """The launch cannot be made. The kind is "replay", "build" or "parameters"."""

    def __init__(self, cause: str, remedy: str = "", kind: str = "replay") -> None:
        super().__init__(cause)
        self.remedy = remedy
        self.kind = kind

    def result(self) -> Plan:
        return {"refusal": self.kind, "cause": str(self), "remedy": self.remedy}


class CudaError(Exception):
    pass


class Driver:
    def __init__(self, architecture: int) -> None:
        """It chooses the first GPU of that architecture."""
        try:
            self.library = ctypes.CDLL("libcuda.so.1")
            self.call("cuInit", 0)
        except (OSError, CudaError) as error:
            raise RefusalError(
                str(error), "replay on a machine with an NVIDIA GPU; `pycudadbg doctor` checks it"
            ) from error
        found = [self.architecture_of(device) for device in range(self.ask("cuDeviceGetCount", OUT))]
        if architecture not in found:
            names = " and ".join(f"sm_{each}" for each in dict.fromkeys(found)) or "none"
            raise RefusalError(
                f"it was captured on sm_{architecture}, and this machine has {names}",
                "replay it on such a GPU, or capture it again here",
            )
        self.device = found.index(architecture)

    def architecture_of(self, device: int) -> int:
        major, minor = self.ask_pair("cuDeviceComputeCapability", OUT, OUT, device) or (0, 0)
        return 10 * major + minor

    def make_context(self, limits: list[list[int]]) -> None:
        self.call("cuCtxSetCurrent", self.ask("cuDevicePrimaryCtxRetain", OUT, self.device))
        for limit, value in limits:
            if self.ask("cuCtxGetLimit", OUT, limit) < value:
                self.call("cuCtxSetLimit", limit, value)

    def try_call(self, name: str, *arguments: Argument) -> int:
        words = (ctypes.c_uint64(each) if isinstance(each, int) else each for each in arguments)
        return int(getattr(self.library, name)(*words))

    def call(self, name: str, *arguments: Argument) -> None:
        result = self.try_call(name, *arguments)
        if result == OUT_OF_MEMORY:
            raise RefusalError(f"the GPU has too little memory free ({name})", "end what else is using it")
        if result != 0:
            raise CudaError(f"{name} returned {self.name_of(result)}")

    def ask(self, name: str, *arguments: Argument) -> int:
        answer = (ctypes.c_uint64 * 1)()
        self.call(name, *(answer if each is OUT else each for each in arguments))
        return int(answer[0])

    def ask_pair(self, name: str, *arguments: Argument) -> tuple[int, int] | None:
        """None if it fails."""
        answers = (ctypes.c_uint64 * 1)(), (ctypes.c_uint64 * 1)()
        places = iter(answers)
        result = self.try_call(name, *(next(places) if each is OUT else each for each in arguments))
        return (answers[0][0], answers[1][0]) if result == 0 else None

    def name_of(self, result: int) -> str:
        name = (ctypes.c_char_p * 1)()
        self.try_call("cuGetErrorName", result, name)
        return (name[0] or b"error %d" % result).decode()
