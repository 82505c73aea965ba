"""The tuner against scikit-rf's circuit algebra, and the reader against loads written by hand."""

import pickle

import numpy as np
import pytest

from picosla.errors import InputError
from picosla.examples import antenna

skrf = pytest.importorskip("skrf")


@pytest.mark.parametrize("seed", range(8))
def test_the_network_agrees_with_scikit_rf(seed):
    rng = np.random.default_rng(seed)
    load, hertz = complex(rng.uniform(5, 400), rng.uniform(-200, 200)), rng.uniform(3e6, 30e6)
    side, coils, capacitors = seed % 2, *rng.integers(1, 128, 2).tolist()
    henries = sum(part for bit, part in enumerate(antenna.INDUCTORS_UH) if coils >> bit & 1) * 1e-6
    farads = sum(part for bit, part in enumerate(antenna.CAPACITORS_PF) if capacitors >> bit & 1) * 1e-12
    line = skrf.media.DefinedGammaZ0(skrf.Frequency(hertz, hertz, 1, unit="Hz"), z0=50)
    coil, capacitor = line.inductor(henries), line.shunt_capacitor(farads)
    circuit = (capacitor**coil if side else coil**capacitor) ** line.load((load - 50) / (load + 50))
    action = side << 14 | coils << 7 | capacitors
    assert antenna.swr_table(load, hertz)[action] == pytest.approx(circuit.s_vswr.item(), rel=1e-6)


def test_binary_codes_rise_in_value():
    assert (np.diff(antenna.MICROHENRIES) > 0).all()
    assert (np.diff(antenna.PICOFARADS) > 0).all()


@pytest.mark.parametrize(
    "text",
    [
        "# Hz S RI R 50\n7000000 0.5 0\n7200000 0.7 0\n",
        "\ufeff! a comment\r\n# mhz s ma r 50\r\n\r\n7.0\t0.5\t0\r\n7.2\t0.7\t0\r\n",
        "# kHz S DB R 200\n7000 -20 180\n7200 -20 0\n",
    ],
)
def test_every_spelling_of_200_ohms(tmp_path, text):
    (tmp_path / "a.s1p").write_bytes(text.encode())
    assert antenna.read_s1p(tmp_path / "a.s1p").impedance(7.1e6) == pytest.approx(200)


@pytest.mark.parametrize(
    ("content", "frequency", "message"),
    [
        (b"# MHz S RI R 50\n7 0.5 0\n8 0.5 0\n", "7.1", "covers 7MHz to 8MHz"),
        (b"# MHz S RI R 50\n7 0.5 0\n8 0.5 0\n", None, "needs --frequency"),
        (b"# MHz S RI R 50\n7 1.1 0\n8 1.1 0\n", "7.1mhz", "calibration"),
        (b"# MHz S RI R 50\n7 nan 0\n8 0.5 0\n", "7.1MHz", "finite"),
        (b"# MHz S RI R 50\n7 0,5 0\n", "7MHz", "decimal points"),
        (b"", "7MHz", "no rows"),
        (b"", "7,1MHz", "like 7.1MHz"),
        (pickle.dumps([1, 2]), "7MHz", "cannot read"),
    ],
)
def test_bad_input_is_explained(tmp_path, content, frequency, message):
    (tmp_path / "a.s1p").write_bytes(content)
    with pytest.raises(InputError, match=message):
        antenna.surface(tmp_path / "a.s1p", frequency=frequency)
