import sys
from types import SimpleNamespace

import pytest

from bench import power_up_with

PLANT = """
import sys
rig = sys.modules["test_rig"]
rig.starts.append(rig.now())
rig.on_start()
def apply(duty):
    rig.duty = duty
def measure():
    import time
    while rig.hangs:
        time.sleep(1)
    return rig.measure()
"""


@pytest.fixture
def rig(emulator, tmp_path, monkeypatch):
    """A stored FILE.py plant whose behaviour the test changes as it goes. The host's clock is the emulator's."""
    rig = SimpleNamespace(now=emulator.now, starts=[], on_start=lambda: None, hangs=False, epoch=1_800_000_000)
    rig.measure = lambda: {"reading": 5 - abs(rig.duty - 0.6), "volts": 12.5}
    monkeypatch.setitem(sys.modules, "test_rig", rig)
    monkeypatch.setattr("time.time", lambda: rig.epoch + emulator.now())
    (plant := tmp_path / "charger.py").write_text(PLANT)
    options = {
        "plant": plant,
        "axes": {"duty": [0.1, 0.2, 0.4, 0.6, 0.8]},
        "units": {"duty": "A"},
        "safe": {"duty": 0.2},
        "maximise": True,
        "scheme": "adaptive",
        "rate": 0.5,
        "settle": "1ms",
        "seed": 1,
    }
    rig.store = lambda **changes: power_up_with(emulator, **options | changes)
    return rig
