import gc
import os
import random
from pathlib import Path
from types import SimpleNamespace

import pytest

from picosla.board.image import cached_image_path
from picosla.targets.emulator import Emulator


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="Also run the slowest tests on the emulated chip.")


def pytest_runtest_setup(item):
    if item.get_closest_marker("thorough") and not item.config.getoption("--thorough"):
        pytest.skip("slow on the emulated chip; run with --thorough")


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


@pytest.fixture(autouse=True)
def _same_seeds(request, monkeypatch):
    """A run that is given no seed draws one. Each test draws the same ones every time, so that a failure repeats."""
    chance = random.Random(request.node.originalname)
    monkeypatch.setattr("picosla.readers.units.secrets", SimpleNamespace(randbelow=chance.randrange))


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
