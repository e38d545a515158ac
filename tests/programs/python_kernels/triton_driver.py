"""Stands in for Triton's driver. It writes each kernel that it is to launch to a file."""

import os
from pathlib import Path
from types import SimpleNamespace

from triton.backends.compiler import GPUTarget


class Driver:
    def __init__(self):
        self.utils = self
        self.launches = 0

    def get_current_target(self):
        return GPUTarget("cuda", 90, 32)

    def get_current_device(self):
        return 0

    def get_current_stream(self, _device):
        return 0

    def get_device_properties(self, _device):
        return {"max_shared_mem": 48 << 10}

    def load_binary(self, _name, cubin, _shared, _device):
        most_threads = 1 if b"pycudadbg" in cubin and "REFUSE_DEBUG_FORMS" in os.environ else 1024
        return SimpleNamespace(), cubin, 32, 0, most_threads

    def unload_module(self, _module):
        pass

    def launcher_cls(self, _source, _metadata):
        def launch(_x, _y, _z, _stream, cubin, *_rest):
            self.launches += 1
            Path(f"{self.launches}.cubin").write_bytes(cubin)

        return launch
