import functools

import pytest

from picosla.toolchain import compiled, interpreted, modules, source


@pytest.fixture
def add_firmware(tmp_path, monkeypatch):
    """Returns a function that adds modules to the firmware, from their sources by dotted name within it."""
    paths = dict(source.module_paths())
    monkeypatch.setattr(source, "module_paths", lambda: paths)
    for owner in (interpreted, compiled):
        monkeypatch.setattr(owner, "cached_text", lambda name, make: make())
    caches = [(source, "parse"), (modules, "linked"), (interpreted, "_code"), (compiled, "compiled_kernel")]
    for owner, name in caches:
        monkeypatch.setattr(owner, name, functools.cache(getattr(owner, name).__wrapped__))

    def add(sources):
        for name, text in sources.items():
            path = tmp_path.joinpath(*name.split(".")).with_suffix(".py")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            paths[f"picosla_fw.{name.removesuffix('.__init__')}"] = path
        for owner, name in caches:
            getattr(owner, name).cache_clear()

    return add
