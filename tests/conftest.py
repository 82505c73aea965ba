import gc
import os
from pathlib import Path

import pytest

from picosla.board.image import cached_image_path
from picosla.targets.emulator import Emulator


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share the booted chip go to one worker. Those that boot their own are slow, and so go first."""
    items.sort(key=lambda item: "image" not in item.fixturenames or "chip" in item.fixturenames)
    for item in items:
        if "chip" in item.fixturenames or (
            getattr(item, "callspec", None) and item.callspec.params.get("board") == "chip"
        ):
            item.add_marker(pytest.mark.xdist_group("chip"))


def pytest_collection_finish():
    """Otherwise every full collection of garbage walks through all the large libraries that are now imported."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session", autouse=True)
def _no_real_knowledge(tmp_path_factory):
    """Covers the fixtures that outlive a test."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PICOSLA_KNOWLEDGE", str(tmp_path_factory.mktemp("knowledge")))
        yield


@pytest.fixture(autouse=True)
def _own_knowledge(_no_real_knowledge, tmp_path_factory, monkeypatch):
    """Sweeps and runs add to the advisor's knowledge, so each test starts with its own."""
    monkeypatch.setenv("PICOSLA_KNOWLEDGE", str(tmp_path_factory.mktemp("knowledge")))


@pytest.fixture(scope="session")
def image():
    """The official image, or the one that PICOSLA_TEST_IMAGE names. Tests never download it."""
    path = Path(os.environ.get("PICOSLA_TEST_IMAGE") or cached_image_path())
    if not path.is_file():
        pytest.skip(f"the chip tests need the MicroPython image at {path}")
    return path


@pytest.fixture(scope="session")
def chip(image):
    """One emulated RP2040 for all the tests, since it is slow to boot. It may remember a real plant."""
    from picosla.targets.chip import Chip
    from picosla.toolchain.board_files import board_files

    return Chip(image, board_files())


@pytest.fixture
def emulator():
    emulator = Emulator()
    yield emulator
    emulator.close()


@pytest.fixture(params=["emulator", "chip"])
def board(request):
    return request.getfixturevalue(request.param)
