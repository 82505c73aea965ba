"""The files that go on a board."""

import functools
import subprocess
import tempfile
from pathlib import Path

import mpy_cross

from picosla.toolchain import modules, source
from picosla.toolchain.cache import cached_text

MPY_VERSION = 6 | 3 << 8  # what the pinned mpy-cross writes, as in `sys.implementation._mpy`
STAMP = f"{source.PACKAGE}/build.py"  # the firmware does not start without it


def board_files() -> dict[str, bytes]:
    """Contents by path. They are compiled here, since a board has no room to compile a kernel beside its arena."""
    paths = source.module_paths()
    files = {"main.py": source.main_py().encode()}
    for name in modules.module_names():
        text = cached_text(f"board.{name}", functools.partial(modules.board_text, name))
        is_package = name in paths and paths[name].stem == "__init__"
        path = name.replace(".", "/") + ("/__init__.py" if is_package else ".py")
        if text and path != STAMP:
            files[path.removesuffix("py") + "mpy"] = _compile(path, text)
        elif text or is_package:
            files[path] = text.encode()
    return files


@functools.cache
def _compile(path: str, text: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        module = Path(folder, "module.py")
        module.write_text(text, encoding="utf-8")
        compiler = mpy_cross.run("-march=armv6m", "-s", path, module, stderr=subprocess.PIPE, text=True)
        complaint = compiler.communicate()[1]
        if compiler.returncode:
            raise SyntaxError(f"{path} does not compile for the board: {complaint}")
        return module.with_suffix(".mpy").read_bytes()
