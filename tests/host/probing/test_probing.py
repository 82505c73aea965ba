import logging
import threading
import time

import numpy as np
import pytest

import picosla
from bench import Analyser, Cable
from picosla.errors import BoardError, InputError
from picosla.probing import probing


def plant_file(tmp_path, measure):
    path = tmp_path / "plant.py"
    path.write_text(f"def apply(a):\n    global action\n    action = a\ndef measure():\n    return {measure}\n")
    return path


def test_each_answer_belongs_to_its_action(board):
    actions = [5, 0, 7, 2, 2, 6]
    with Analyser(board, 3, lambda a: {17: 3.3 * (a & 1), 26: 0.4 * a, 27: 3 - 0.4 * a}) as pins:
        options = {"plant": "adc", "actions": 8, "settle": 200, "safe_action": 3, "average": 2}
        with probing(port=board, digital=[17], analog=[27], **options) as prober:
            probes = prober.probe(actions)
        assert (pins.actions, pins.latch()) == (actions, 3)
    assert np.diff(pins.times).min() > 200e-6
    assert probes.digital[:, 0].tolist() == [a & 1 for a in actions]
    assert probes.readings == pytest.approx(0.4 * np.array(actions), abs=0.002)
    assert probes.analog[:, 1] == pytest.approx(3 - 0.4 * np.array(actions), abs=0.002)


@pytest.mark.parametrize(
    "options",
    [
        {"table": "neville"},
        {"simulate": "neville"},
        {"simulate": "neville", "plant": "adc", "range": "1:2", "maximise": True, "simulate_noise": 0.01},
    ],
)
def test_penalties_average_to_the_table(options):
    with probing(port="emulator", seed=1, **options) as prober:
        means = prober.penalties(np.tile(np.arange(128), 100)).reshape(100, 128).mean(axis=0)
    errors = means - picosla.load_table("neville").penalties[0]
    assert abs(errors.mean()) < 0.015
    assert errors.std() < 0.06


def test_the_longest_numbers_fit_a_frame(tmp_path):
    plant = plant_file(tmp_path, "-1.2345678901234567e-100 * (action + 1)")
    with probing(plant=plant, actions=32768, settle=1, port="emulator", digital=[19, 20], analog=[26, 27]) as prober:
        readings = prober.probe(np.arange(32000, 32700)).readings
    assert readings.tolist() == [-1.2345678901234567e-100 * (action + 1) for action in range(32000, 32700)]


def test_a_file_plant_is_scaled_by_its_range_if_it_has_one(tmp_path):
    options = {"plant": plant_file(tmp_path, "10 * action"), "actions": 4, "rate": 100, "port": "emulator"}
    with probing(range=(0, 20), maximise=True, **options) as prober:
        assert prober.penalties([0, 1, 2, 3]).tolist() == [1, 0.5, 0, 0]
    with probing(**options) as prober:
        assert prober.penalties([0, 3]).tolist() == [0, 30]


def test_a_failing_plant_is_reported_after_a_second_of_retries_and_its_prints_are_heard(tmp_path, emulator, caplog):
    plant = plant_file(tmp_path, "print('at', action) or 1 / (action - 2)")
    with probing(plant=plant, actions=4, settle=10, port=emulator) as prober, caplog.at_level(logging.WARNING):
        with pytest.raises(BoardError, match="ZeroDivisionError"):
            prober.probe([1, 2, 3])
        assert emulator.now() < 1.5
        assert prober.probe([3]).readings.tolist() == [1]
    assert "plant: at 1" in caplog.text


@pytest.mark.parametrize("actions", [[1, 2], [1, 8], [-1], [0.5], [[1]]])
def test_a_bad_batch_never_reaches_the_pins(emulator, actions):
    with Analyser(emulator, 3) as pins, probing(plant="gpio", actions=8, exclude=2, settle=1, port=emulator) as prober:
        with pytest.raises(InputError):
            prober.probe(actions)
        with pytest.raises(BoardError, match="excluded"):  # the board's own check
            prober.raw_inputs([1, 2])
    assert pins.actions == []


def test_the_rate_holds_and_a_long_wait_is_no_lost_host(emulator):
    with (
        Analyser(emulator, 1) as pins,
        probing(plant="gpio", actions=2, rate=0.1, settle="8s", port=emulator) as prober,
    ):
        prober.probe([1, 0, 1])
    assert prober.restarts == 0
    assert np.diff(pins.times) == pytest.approx([10, 10], rel=0.001)


def test_probing_goes_on_after_the_board_has_parked(emulator):
    with (
        Analyser(emulator, 3, lambda action: {17: 3.3 * (action == 5)}) as pins,
        probing(plant="gpio", actions=8, settle=1, safe_action=1, port=emulator) as prober,
    ):
        prober.probe([4])
        emulator.stall(3)
        assert pins.latch() == 1
        assert prober.penalties([5, 4]).tolist() == [1, 0]
        assert prober.restarts == 1


def test_a_switching_table_that_lost_its_place_fails_clearly(emulator):
    with probing("neville", switch_every=5, port=emulator) as prober:
        emulator.stall(3)
        with pytest.raises(BoardError, match="host was away"):
            prober.probe([1])


def test_a_simulated_plants_error_reaches_the_caller_and_parks(emulator):
    with probing(simulate=lambda action: {17: 1 / (action - 3)}, actions=4, safe_action=1, port=emulator) as prober:
        with pytest.raises(ZeroDivisionError):
            prober.probe([3])
        assert emulator.high_pins(3) == 1
    with probing(simulate=lambda action: 1.5, actions=4) as prober, pytest.raises(InputError, match="volts by pin"):
        prober.probe([3])


def test_a_serial_board_is_kept_awake_while_the_caller_thinks(emulator):
    done = threading.Event()
    with Cable(emulator) as cable:
        carrier = threading.Thread(target=cable.carry, args=(done.is_set,))
        carrier.start()
        try:
            with probing(plant="gpio", actions=8, settle=1, port=cable.port) as prober:
                prober.probe([6])
                until = emulator.now() + 2.5
                while emulator.now() < until:
                    time.sleep(0.05)
                assert emulator.high_pins(7) == 6
            assert emulator.high_pins(7) == 0
        finally:
            done.set()
            carrier.join()
