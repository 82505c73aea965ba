"""A cache that is damaged is rebuilt, and one that cannot be written is done without."""

import importlib.util
import os
import subprocess
import sys

import numba
import pytest

import picosla
from picosla.toolchain import cache


def flip(content):
    at = len(content) // 3
    return content[:at] + bytes(byte ^ 1 for byte in content[at : at + 8]) + content[at + 8 :]


each_damage = pytest.mark.parametrize("damage", [lambda _: b"", lambda old: old[:-20], lambda _: b"\xff\n\xfe", flip])


@each_damage
def test_linked_text_is_rebuilt(tmp_path, monkeypatch, damage):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    text = "x = 1\n" * 50
    cache.cached_text("name", lambda: text)
    (path,) = tmp_path.rglob("name.txt")
    path.write_bytes(damage(path.read_bytes()))
    assert cache.cached_text("name", lambda: text) == text
    assert cache.cached_text("name", pytest.fail) == text


@pytest.fixture
def fresh_function(tmp_path, monkeypatch):
    """Each call gives the function as a new process would have it."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "numba"))
    (tmp_path / "tiny.py").write_text("from picosla.toolchain.jit import jit\n@jit()\ndef triple(x): return 3 * x\n")

    def load():
        spec = importlib.util.spec_from_file_location("tiny", tmp_path / "tiny.py")
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "tiny", module)
        spec.loader.exec_module(module)
        return module.triple

    return load


@each_damage
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_compiled_code_is_rebuilt(fresh_function, tmp_path, suffix, damage):
    fresh_function()(1)
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    rebuilt = fresh_function()
    assert (rebuilt(2), len(rebuilt.stats.cache_hits)) == (6, 0)
    cached = fresh_function()
    assert (cached(3), len(cached.stats.cache_hits)) == (9, 1)


def test_compiled_code_that_cannot_be_saved_still_runs(fresh_function, tmp_path):
    fresh_function()(1)
    (path,) = tmp_path.rglob("*.nbc")
    path.unlink()
    path.mkdir()
    assert fresh_function()(2) == 6


def test_a_sweep_needs_no_cache_folder(tmp_path):
    (tmp_path / "cache").touch()
    call = "picosla.sweep('neville', scheme='lri', runs=2, iterations=100)[0].mean_regret"
    done = subprocess.run(
        [sys.executable, "-c", f"import picosla; print({call})"],
        env=os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")},
        capture_output=True,
        text=True,
    )
    assert (done.stderr, done.stdout) == ("", f"{eval(call, {'picosla': picosla})}\n")
