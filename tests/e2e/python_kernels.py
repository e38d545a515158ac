"""The programs in tests/programs/python_kernels, each with its kernels' caches in the test's own folder."""

import builds

CACHES = ("TRITON_CACHE_DIR", "CUPY_CACHE_DIR", "NUMBA_CACHE_DIR", "TORCH_EXTENSIONS_DIR", "TORCHINDUCTOR_CACHE_DIR")


class Program:
    def __init__(self, project, name):
        self.project = project
        self.text = (builds.PROGRAMS / "python_kernels" / f"{name}.py").read_text()
        project.write("main.py", self.text)
        project.environment |= {variable: str(project.root / "caches" / variable) for variable in CACHES}

    def line(self, mark):
        (number,) = [n for n, text in enumerate(self.text.splitlines(), 1) if text.endswith(f" @{mark}")]
        return "main.py", number

    def lines(self, *marks):
        return [self.line(mark) for mark in marks]

    def at(self, mark):
        return "{}:{}".format(*self.line(mark))

    def run_alone(self, *arguments):
        return self.project.bystander("main.py", *arguments).expect(r"True|False")[0]

    def cached(self):
        files = (self.project.root / "caches").rglob("*")
        return {path: path.read_bytes() for path in files if path.is_file() and "ninja" not in path.name}
