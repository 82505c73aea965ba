"""The modules that came with a user's FILE.py. They go to flash, so that `import` treats them as any other."""

import os
from typing import Any

from picosla_fw import storage
from picosla_fw.dialect import const
from picosla_fw.protocol import Fault

_FOLDER = "plant"
_IS_FOLDER = const(0x4000)  # in the mode of a file


def install(bundle: bytes, modules: list[list[Any]]) -> tuple[bytes, str]:
    """The bundle is each module in turn, by its path and length, and then FILE.py. Returns that and their folder.

    A file that is there already is not written again, since a standalone run comes here at every start.
    """
    folder, files = storage.path(_FOLDER), [_FOLDER + "/" + name + ".py" for name, _ in modules]
    try:
        storage.make_folder(_FOLDER)
        _remove_all_but(files, _FOLDER)
        for file, (_, length) in zip(files, modules):
            parts = file.split("/")
            for depth in range(2, len(parts)):
                storage.make_folder("/".join(parts[:depth]))
            _write(file, bundle[:length])
            bundle = bundle[length:]
    except OSError as error:
        raise Fault("cannot-save", error.errno)
    return bundle, folder


def _remove_all_but(files: list[str], folder: str) -> None:
    for entry in os.listdir(storage.path(folder)):
        name = folder + "/" + entry
        if os.stat(storage.path(name))[0] & _IS_FOLDER:
            _remove_all_but(files, name)
            if not os.listdir(storage.path(name)):  # or it would hide a module of that name
                os.rmdir(storage.path(name))
        elif name not in files:
            os.remove(storage.path(name))


def _write(name: str, content: bytes) -> None:
    if storage.exists(name):
        with open(storage.path(name), "rb") as file:
            if file.read(len(content) + 1) == content:
                return
    with open(storage.path(name), "wb") as file:
        file.write(content)
