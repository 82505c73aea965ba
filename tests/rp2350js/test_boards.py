"""The Pico 2, the Pico W and the flash cache, on the second emulator."""

import random
from contextlib import ExitStack, closing

import js_chip
import pytest

import picosla
from bench import ENABLE, Analyser
from picosla.board.image import cached_image_path
from picosla.board.link import Link
from picosla.errors import InputError
from picosla.runs import speed, timing
from picosla.runs.options import resolve
from picosla.runs.setup import setup_commands
from picosla.schemes import KERNEL_SCHEMES, SCHEMES
from picosla.toolchain.board_files import board_files

pytestmark = pytest.mark.xdist_group("rp2350js")
RADIO_PINS = 1 << 23 | 1 << 24 | 1 << 25 | 1 << 29
RP2350_PADS, INPUT_ENABLED = 0x40038004, 1 << 6
PLANT = "def apply(action):\n    global at\n    at = action\ndef measure():\n    return round(abs(at - 9) / 1.6) / 10"


@pytest.fixture(scope="module")
def boot():
    """Returns a function that boots the newest cached image of a build of MicroPython, such as RPI_PICO2."""
    if not js_chip.is_installed():
        pytest.skip(js_chip.ABSENT)
    with ExitStack() as stack:

        def boot(build):
            images = sorted(cached_image_path().parent.glob(f"{build}-2*.uf2"))
            if not images:
                pytest.skip(f"there is no image {build}-DATE-VERSION.uf2 in {cached_image_path().parent}")
            board = stack.enter_context(closing(js_chip.JsChip(images[-1], board_files())))
            board.stall(0.4)
            return board

        yield boot


@pytest.fixture(scope="module")
def pico_2(boot):
    return boot("RPI_PICO2")


def plant_on_pins():
    chance = random.Random(1)
    return lambda action: {17: 3.3 * (chance.random() < abs(action - 9) / 9), 26: 0.3 + abs(action - 9) / 5}


@pytest.mark.parametrize("scheme", [name for name in SCHEMES if name != "policy"])
def test_a_pico_2_gives_the_emulators_actions(pico_2, emulator, scheme):
    options = {"table": "neville", "iterations": 400, "rate": 5000}
    if scheme not in KERNEL_SCHEMES:
        options = {"plant": "adc", "grid": "16", "iterations": 20, "rate": 100}
    runs = []
    for board in (pico_2, emulator):
        with Analyser(board, 4, plant_on_pins()):
            runs.append(picosla.run(port=board, scheme=scheme, seed=3, **options))
    assert runs[0].actions.tolist() == runs[1].actions.tolist()


@pytest.mark.parametrize(
    ("plant", "rate", "iterations"), [("gpio", 20_000, 400), ("adc", 10_000, 300), ("file", 100, 20)]
)
def test_a_pico_2_closes_the_loop(pico_2, tmp_path, plant, rate, iterations):
    (tmp_path / "plant.py").write_text(PLANT)
    options = {"plant": tmp_path / "plant.py" if plant == "file" else plant, "rate": rate, "iterations": iterations}
    with Analyser(pico_2, 4, plant_on_pins()) as pins:
        run = picosla.run(port=pico_2, actions=16, scheme="lrp", seed=1, drive_pins=True, **options)
    assert (pins.actions, run.summary["missed_ticks"]) == (run.actions.tolist(), 0)
    assert (pins.latch(), pins.is_high(ENABLE)) == (run.best_action, True)
    distances = abs(run.actions.astype(int) - 9)
    if plant == "gpio":
        assert not run.penalties[distances == 0].any() and run.penalties[distances == 9].all()
    else:
        truth = 0.3 + distances / 5 if plant == "adc" else (distances / 1.6).round() / 10
        assert run.readings == pytest.approx(truth, abs=0.002)


def test_a_pico_2_parks_without_its_host_and_lets_go_of_pins_low(pico_2, tmp_path):
    (tmp_path / "plant.py").write_text(PLANT)
    link = Link(pico_2)
    link.connect()
    options = {"actions": 16, "scheme": "lrp", "safe_action": 5, "drive_pins": True}
    link.set_up(setup_commands(resolve(plant=tmp_path / "plant.py", rate=2, iterations=0, **options)))
    with Analyser(pico_2, 4) as pins:
        link.request({"do": "start"})
        pico_2.stall(2.2)
        assert (len(pins.actions), pins.latch(), link.greet(wake=False)["last"]["reason"]) == (5, 5, "host-lost")
    pico_2.watch(1 << ENABLE)
    picosla.run([0.5] * 16, port=pico_2, iterations=1, latch_pin=8, enable_pin=19, scheme="lrp", drive_pins=True)
    assert [state for _, _, state in pico_2.watch(0)][:2] == ["Low", "InputPullDown"]  # erratum E9
    assert not pico_2.peek(RP2350_PADS + 4 * ENABLE) & INPUT_ENABLED


def test_a_pico_2_holds_a_run_that_a_pico_cannot(pico_2):
    settings = resolve(board=None, plant="gpio", actions=32768, scheme="pursuit", rate=100)
    assert timing.plan(settings, timing.Board.from_hello(Link(pico_2).connect())).period
    with pytest.raises(InputError, match="bytes"):
        timing.plan(settings)


@pytest.mark.parametrize("build", ["RPI_PICO", "RPI_PICO_W"])
def test_with_a_flash_cache_the_measured_speed_sets_a_top_rate_that_is_kept(boot, build):
    board = boot(build)
    board.watch(RADIO_PINS)
    with pytest.raises(InputError, match="too fast"):
        picosla.run("neville", port=board, scheme="lrp", rate=100_000)
    measured = timing.Board.from_hello(Link(board).connect())
    assert 90_000 <= timing.top_rate(speed.reference_run(), measured) < 0.95e9 / sum(measured.measured_ns[:2])

    options = {"plant": "gpio", "actions": 128, "scheme": "lrp", "seed": 1, "settle": 3, "iterations": 10_000}
    rate = 1e7 / timing.shortest_period(resolve(**options), 30, measured)
    with Analyser(board, 7, lambda action: {17: 3.3 * (action % 3 > 0)}) as pins:
        run = picosla.run(port=board, rate=rate, **options)
    assert (rate >= 50_000, pins.actions, run.summary["missed_ticks"] <= 10) == (True, run.actions.tolist(), True)
    assert (board.watch(0), board.machines_used()) == ([], [6, 7])
