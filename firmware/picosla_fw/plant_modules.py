"""The modules that came with a user's FILE.py. They go to flash, so that `import` treats them as any other."""

import os
from typing import Any

from picosla_fw import storage
from picosla_fw.protocol import Fault

_FOLDER = "plant"


def install(bundle: bytes, modules: list[list[Any]]) -> tuple[bytes, str]:
    """The bundle is each module in turn, by its name and length, and then FILE.py. Returns that and their folder.

    A file that is there already is not written again, since a standalone run comes here at every start.
    """
    folder, files = storage.path(_FOLDER), [name + ".py" for name, _ in modules]
    try:
        if not storage.exists(_FOLDER):
            os.mkdir(folder)
        for stale in os.listdir(folder):
            if stale not in files:
                os.remove(folder + "/" + stale)
        for name, length in modules:
            _write(_FOLDER + "/" + name + ".py", bundle[:length])
            bundle = bundle[length:]
    except OSError as error:
        raise Fault("cannot-save", error.errno)
    return bundle, folder


def _write(name: str, content: bytes) -> None:
    if storage.exists(name):
        with open(storage.path(name), "rb") as file:
            if file.read(len(content) + 1) == content:
                return
    with open(storage.path(name), "wb") as file:
        file.write(content)
