"""Generated jobs with a graded reading, in many shapes, sizes and units, for track.py.

A controller is a generator that yields settings, as indices, and is sent their readings. A job's score is a cost: the
mean loss of its probes, in per cent. Each family takes a seed.
"""

from collections.abc import Generator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

Array = NDArray[Any]
Setting = tuple[int, ...]
Controller = Generator[Setting, float, Any]


class Job:
    sizes: Setting
    probes: int
    maximise = True
    start: Setting | None = None
    good_enough: float | None = None
    noise = 0.0  # is added to the reading
    flicker = 0.0  # multiplies it

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.build(np.random.default_rng(seed))

    def build(self, chance: np.random.Generator) -> None:
        raise NotImplementedError

    def respond(self, setting: Setting, probe: int) -> tuple[float, float]:
        """The reading without its noise, and the loss."""
        raise NotImplementedError

    def score(self, controller: Controller) -> float:
        chance = np.random.default_rng([self.seed, 1])
        factors = np.exp(chance.normal(0, self.flicker, self.probes)).tolist()
        errors = chance.normal(0, self.noise, self.probes).tolist()
        setting, lost = next(controller), 0.0
        for probe in range(self.probes):
            reading, loss = self.respond(setting, probe)
            lost += loss
            setting = controller.send(reading * factors[probe] + errors[probe])
        return 100 * lost / self.probes


class Tabulated(Job):
    def tabulate(self, readings: Array, losses: Array | None = None) -> None:
        """The first index is the moment. The loss is the share lost of that moment's best reading, unless given."""
        self.readings, self.sizes = readings, readings.shape[1:]
        best = readings.max(axis=tuple(range(1, readings.ndim)), keepdims=True)
        self.losses = 1 - readings / best if losses is None else losses

    def tabulate_errors(self, decades: Array) -> None:
        """An error rate loses a ninth for each decade above the best."""
        self.tabulate(10 ** decades[None], (decades[None] - decades.min()) / 9)

    def respond(self, setting: Setting, probe: int) -> tuple[float, float]:
        at = (probe * len(self.readings) // self.probes, *setting)
        return self.readings.item(at), self.losses.item(at)


def smooth_noise(chance: np.random.Generator, shape: Setting, widths: Any) -> Array:
    field = gaussian_filter(chance.normal(size=shape), widths, mode="wrap")
    return (field - field.mean()) / field.std()


def grid(*sizes: int) -> Array:
    return np.stack(np.meshgrid(*(np.linspace(0, 1, size) for size in sizes), indexing="ij"), axis=-1)


def turning(chance: np.random.Generator, axes: int, stretch: float) -> Array:
    """Turns the axes at random, and makes the longest `stretch` times the shortest."""
    return np.geomspace(stretch**-0.5, stretch**0.5, axes)[:, None] * np.linalg.qr(chance.normal(size=(axes, axes)))[0]


class Eye(Tabulated):
    """A bit error rate over phase and threshold, flat outside the eye and at its floor."""

    probes, maximise, flicker = 200, False, 0.3

    def build(self, chance: np.random.Generator) -> None:
        off = np.abs(grid(64, 64) - chance.uniform(0.3, 0.7, 2)) / chance.uniform(0.2, 0.35, 2)
        opening = (1 - (off**1.5).sum(axis=-1) ** (1 / 1.5)).clip(0)
        self.tabulate_errors((-0.3 - chance.uniform(15, 40) * opening**2).clip(-9))


class Equaliser(Tabulated):
    """A bit error rate over three short axes that interact."""

    probes, maximise, flicker = 300, False, 0.3

    def build(self, chance: np.random.Generator) -> None:
        miss = (grid(16, 8, 12) - chance.uniform(0.2, 0.8, 3)) @ turning(chance, 3, 3).T * 3
        self.tabulate_errors(-0.3 - 10 / (1 + (miss**2).sum(axis=-1)) + 0.15 * chance.normal(size=miss.shape[:-1]))


class Channels(Tabulated):
    """The delivery ratios of 16 radio channels, which change slowly."""

    probes, noise = 2000, 0.04

    def build(self, chance: np.random.Generator) -> None:
        margin = chance.uniform(-1.5, 1) + 1.5 * smooth_noise(chance, (16,), 0.7)
        self.tabulate(1 / (1 + np.exp(-margin - smooth_noise(chance, (100, 16), (5, 0.5)))))


class Fading(Tabulated):
    """The strengths of 40 channels in dBm. Each decibel below the best loses 5%."""

    probes, noise = 1500, 1.0

    def build(self, chance: np.random.Generator) -> None:
        level = -75 + 4 * smooth_noise(chance, (40,), 1.5) + 3 * smooth_noise(chance, (150, 40), (12, 1.5))
        self.tabulate(level, (level.max(axis=1, keepdims=True) - level) / 20)


class Panel(Tabulated):
    """The watts of a solar panel with three bypass diodes, whose shading changes suddenly."""

    probes, noise, shadings = 1200, 0.8, 4

    def build(self, chance: np.random.Generator) -> None:
        amps, volts, curves = np.linspace(9.2, 0, 600), np.linspace(0, 40, 256), []
        for _ in range(self.shadings):
            light = np.where(chance.random(3) < 0.5, 1, chance.uniform(0.2, 0.9, 3)) * chance.uniform(0.6, 1)
            spare = 8.9 * light[:, None] - amps
            sections = np.where(spare > 0, 0.62 * np.log1p(spare.clip(0) / 7e-9) - 0.1 * amps, -0.5).clip(-0.5)
            curves.append(volts * np.interp(volts, sections.sum(axis=0) + 1e-9 * np.arange(600), amps))
        self.tabulate(np.array(curves))


class BriefPanel(Panel):
    """One shading, and a start at the usual voltage."""

    probes, shadings, start = 120, 1, (200,)


class Overtake(Tabulated):
    """Two hills, of which the lower slowly becomes the higher."""

    probes, noise = 2000, 0.01

    def build(self, chance: np.random.Generator) -> None:
        tops = chance.permutation([chance.uniform(0.1, 0.4), chance.uniform(0.6, 0.9)])
        first, second = (np.exp(-(((np.linspace(0, 1, 200) - top) / chance.uniform(0.06, 0.15)) ** 2)) for top in tops)
        heights = np.linspace(chance.uniform(0.4, 0.9), chance.uniform(1, 1.5), 100)[:, None]
        self.tabulate(np.maximum(first, heights * second))


class Rough(Tabulated):
    """A hill on four axes of 8, where each setting is off by a fixed 8% or so."""

    probes, noise = 600, 0.01

    def build(self, chance: np.random.Generator) -> None:
        miss = (grid(8, 8, 8, 8) - chance.uniform(0.1, 0.9, 4)) @ turning(chance, 4, 2).T
        self.tabulate(np.exp(-2 * (miss**2).sum(axis=-1) + 0.08 * chance.normal(size=miss.shape[:-1]))[None])


class Hills(Tabulated):
    """Several hills, with readings from 1000 to 1001."""

    probes, noise = 1000, 0.02

    def build(self, chance: np.random.Generator) -> None:
        field = smooth_noise(chance, (96, 96), 6)[None, :64, :64]
        field = (field - field.min()) / np.ptp(field)
        self.tabulate(1000 + field, 1 - field)


class Astray(Tabulated):
    """Rough ground with hills of every size, and a start that is no better than anywhere else."""

    probes, noise, start = 800, 0.01, (50, 50)

    def build(self, chance: np.random.Generator) -> None:
        scales = [width**0.9 * smooth_noise(chance, (160, 160), width) for width in (1, 2, 4, 8, 16)]
        field = np.sum(scales, axis=0)[None, :100, :100]
        self.tabulate((field - field.min()) / np.ptp(field))


class Switches(Tabulated):
    """Six phase shifters of four steps each."""

    probes, noise = 500, 0.01

    def build(self, chance: np.random.Generator) -> None:
        paths = chance.uniform(0.4, 1, 6) * np.exp(2j * np.pi * chance.random(6))
        power = np.abs(1.5 + np.exp(1.5j * np.pi * grid(*[4] * 6)) @ paths) ** 2
        self.tabulate(power[None] / power.max())


class Trap(Tabulated):
    """The power reflected from a narrow resonator. A probe is lost if that is over 0.11."""

    probes, maximise, noise, good_enough = 200, False, 0.01, 0.08

    def build(self, chance: np.random.Generator) -> None:
        tuning, coupling = np.moveaxis(grid(256, 32), -1, 0)
        ratio = 8 ** (coupling - chance.uniform(0.2, 0.8))
        resonance = chance.uniform(0.25, 0.75) + chance.uniform(-0.2, 0.2) * (coupling - 0.5)
        detuned = (tuning - resonance) * chance.uniform(30, 80)
        reflected = ((1 - ratio) ** 2 + detuned**2) / ((1 + ratio) ** 2 + detuned**2)
        self.tabulate(reflected[None], (reflected[None] > 0.11) * 1.0)


class Peak(Job):
    """One oblique peak that wanders. `first` is the range of a start's distance from it, in widths."""

    width: float  # a share of each axis
    stretch, wander, offset, scale, decibels = 1.0, 0.0, 0.0, 1.0, False
    first: tuple[float, float] | None = None

    def build(self, chance: np.random.Generator) -> None:
        axes, sizes = len(self.sizes), np.array(self.sizes)
        self.mixing = turning(chance, axes, self.stretch) * chance.uniform(0.7, 1.4, axes) / (self.width * sizes)
        back = np.linalg.inv(self.mixing)
        drift = np.cumsum(chance.normal(0, self.wander, (self.probes, axes)), axis=0) @ back.T
        self.peak = (chance.uniform(0.25, 0.75, axes) * sizes + drift).clip(0, sizes - 1)
        if self.first:
            away = chance.normal(size=axes)
            away *= chance.uniform(*self.first) / np.linalg.norm(away)
            self.start = tuple(np.rint(self.peak[0] + back @ away).clip(0, sizes - 1).astype(int).tolist())

    def respond(self, setting: Setting, probe: int) -> tuple[float, float]:
        miss = self.mixing @ (setting - self.peak[probe])
        return self.respond_at(float(miss @ miss))

    def respond_at(self, squared: float) -> tuple[float, float]:
        share = self.shape(squared)
        return self.offset + (10 * np.log10(share + 1e-3) if self.decibels else self.scale * share), 1 - share

    def shape(self, squared: float) -> float:
        return np.exp(-squared)


class Lorentzian(Peak):
    def shape(self, squared: float) -> float:
        return 1 / (1 + squared)


class Ring(Lorentzian):
    """A narrow resonance, in nanoamps."""

    sizes, probes, width, wander, scale, noise = (4096,), 2000, 0.01, 0.02, 3e-9, 3e-11


class Notch(Lorentzian):
    """A dip in tens of thousands of counts, from a start on its side."""

    sizes, probes, width, wander, first = (1024,), 500, 0.02, 0.01, (1, 3)
    maximise, offset, scale, noise = False, 5e4, -4e4, 400


class Dish(Peak):
    """A beam with side lobes, in dBm."""

    sizes, probes, width, wander, offset, decibels, noise = (360, 90), 1000, 0.08, 0.01, -70, True, 0.2

    def shape(self, squared: float) -> float:
        return np.sinc(squared**0.5 / 1.8) ** 2


class Hexapod(Peak):
    """Six coupled axes, from first light."""

    sizes, probes, width, stretch, wander, first = (2000,) * 6, 2000, 0.04, 5, 0.003, (1, 1.7)
    noise, flicker = 0.002, 0.01


class Stage(Peak):
    """Three axes, in dBm that pass through zero."""

    sizes, probes, width, stretch, wander, first = (1000,) * 3, 300, 0.03, 3, 0.002, (0.3, 1.5)
    offset, decibels, noise = 3, True, 0.05


class Beamline(Lorentzian):
    """Five axes with no start."""

    sizes, probes, width, stretch, scale, noise = (200,) * 5, 400, 0.25, 4, 80, 1.5


class Leakage(Peak):
    """A null in decibels. Each 10 dB above its floor loses a quarter."""

    sizes, probes, width, stretch, wander, first = (1024, 1024), 300, 0.4, 1.5, 0.0003, (0.2, 0.6)
    maximise, noise = False, 0.5

    def respond_at(self, squared: float) -> tuple[float, float]:
        return 10 * np.log10(squared + 1e-4) - 30, np.log10(1 + squared / 1e-4) / 4


class Spot(Peak):
    """A small spot in the dark, with no start."""

    sizes, probes, width, stretch, wander, noise = (256, 256), 1500, 0.05, 1.5, 0.004, 0.01


class Murky(Peak):
    """Noise of a tenth of the peak."""

    sizes, probes, width, stretch, wander, first, noise = (64,) * 3, 3000, 0.25, 2, 0.004, (0.5, 1), 0.1


class Racing(Peak):
    """A peak that moves by a twenty-fifth of its width at every probe."""

    sizes, probes, width, stretch, wander, first, noise = (4096,) * 2, 2000, 0.03, 2, 0.04, (0.2, 1), 0.005


FAMILIES: list[type[Job]] = [
    *(Eye, Equaliser, Channels, Fading, Panel, BriefPanel, Overtake, Rough, Hills, Astray, Switches, Trap),
    *(Ring, Notch, Dish, Hexapod, Stage, Beamline, Leakage, Spot, Murky, Racing),
]
