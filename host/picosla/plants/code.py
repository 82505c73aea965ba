"""A user's FILE.py, and the modules beside it that it imports."""

import ast
import keyword
import logging
import sys
from pathlib import Path

from picosla.errors import InputError
from picosla.files import check_input

MOST_SOURCE_BYTES = 16_000
MOST_MODULE_BYTES = 32_000  # together. They pass through the board's memory, and are compiled there.

_LOG = logging.getLogger(__name__)
_ON_THE_BOARD = {*sys.stdlib_module_names, "machine", "rp2", "micropython", "utime", "uctypes", "network", "picosla_fw"}


def read_source(path: Path) -> str:
    too_large = f"{MOST_SOURCE_BYTES:,} bytes; move its drivers into modules beside it"
    return _text(check_input(path, most_bytes=MOST_SOURCE_BYTES, too_large=too_large)) or "\n"


def modules_beside(path: Path, source: str) -> dict[str, str]:
    """Their sources, by their paths from there without ".py". A package goes whole.

    What is too large to go with the plant may be on the board already, so it only gets a warning.
    """
    modules: dict[str, str] = {}
    waiting, seen, room = _imports(source), {path.stem, *_ON_THE_BOARD}, MOST_MODULE_BYTES
    while waiting:
        if (name := waiting.pop(0)) in seen:
            continue
        seen.add(name)
        files = _files_of(path.parent, name)
        if (size := sum(file.stat().st_size for file in files)) > room:
            _LOG.warning(
                "%s does not go with the plant, whose modules may have %s bytes together. `mpremote cp` copies it.",
                *(name, f"{MOST_MODULE_BYTES:,}"),
            )
            continue
        room -= size
        for file in files:
            inner = file.relative_to(path.parent).with_suffix("")
            modules[inner.as_posix()] = text = _text(file)
            waiting += _imports(text)
            for package in inner.parents[:-1]:  # the board forgets an earlier plant's modules by their files
                modules.setdefault(f"{package.as_posix()}/__init__", "")
    return dict(sorted(modules.items()))


def _files_of(folder: Path, name: str) -> list[Path]:
    """Python prefers a package to a module, and a module to a folder with no `__init__.py`."""
    module, package = folder / f"{name}.py", folder / name
    if module.is_file() and not (package / "__init__.py").is_file():
        return [module]
    found = sorted(package.rglob("*.py")) if package.is_dir() else []
    return [file for file in found if all(map(is_identifier, file.relative_to(folder).with_suffix("").parts))]


def is_identifier(name: str) -> bool:
    """Whether MicroPython takes it as the name of an argument."""
    return name.isascii() and name.isidentifier() and not keyword.iskeyword(name)


def names_returned(source: str) -> set[str] | None:
    """The inputs that `measure` gives, in lower case, if its text shows them all. A bare number is "reading"."""
    names: set[str] = set()
    functions = [node for node in ast.parse(source).body if getattr(node, "name", "") == "measure"]
    for node in ast.walk(functions[-1]) if functions else ():
        match node:
            case ast.Return(value=ast.Dict(keys=keys)) if all(isinstance(key, ast.Constant) for key in keys):
                names |= {str(key.value).lower() for key in keys}  # type: ignore[union-attr]
            case ast.Return(value=ast.Call(func=ast.Name(id="dict"), args=[], keywords=given)) if all(
                each.arg for each in given
            ):
                names |= {str(each.arg).lower() for each in given}
            case ast.Return(value=None | ast.Constant(value=None)):
                pass
            case ast.Return():
                return None
    return names or None


def _text(path: Path) -> str:
    try:
        source = path.read_text(encoding="utf-8-sig")
        compile(source, path.name, "exec")
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not Python in UTF-8: {error}") from None
    return source


def _imports(source: str) -> list[str]:
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    return [name.partition(".")[0] for name in names]
