"""More jobs for track.py, shaped like measured scans. No constant of `track` was fitted to these."""

import numpy as np
from track_jobs import Job, Peak, Tabulated, grid, smooth_noise, turning


class Lobes(Tabulated):
    """An antenna's pattern in decibels over azimuth and elevation, with ripple from reflections."""

    probes, noise = 500, 0.3

    def build(self, chance: np.random.Generator) -> None:
        off = grid(72, 19) - chance.uniform(0.15, 0.85, 2)
        power = (np.sinc(off[..., 0] * chance.uniform(4, 9)) * np.sinc(off[..., 1] * chance.uniform(2, 4))) ** 2
        level = 10 * np.log10(power + 0.002) + 0.7 * smooth_noise(chance, (72, 19), 1)
        self.tabulate(level[None] - 40, (level.max() - level[None]) / 25)


class Taps(Tabulated):
    """A rough error rate over four taps, with a floor and a ceiling."""

    probes, maximise, flicker = 400, False, 0.25

    def build(self, chance: np.random.Generator) -> None:
        miss = np.abs((grid(12, 12, 8, 4) - chance.uniform(0.15, 0.85, 4)) @ turning(chance, 4, 4).T).sum(axis=-1)
        self.tabulate_errors((-8 + 5.6 * miss + 0.3 * chance.normal(size=miss.shape)).clip(-7, -0.3))


class Dots(Tabulated):
    """A lattice of 16 bright points of uneven height, on a slope."""

    probes, noise = 800, 0.015

    def build(self, chance: np.random.Generator) -> None:
        centres = 0.125 + 0.75 * grid(4, 4).reshape(-1, 2) + chance.normal(0, 0.03, (16, 2))
        dots = np.exp(-((grid(80, 80)[..., None, :] - centres) ** 2).sum(axis=-1) / 0.07**2)
        field = 0.1 * grid(80, 80)[..., 0] + dots @ chance.uniform(0.3, 1, 16)
        self.tabulate(field[None] / field.max())


class Stairs(Tabulated):
    """The power of a solar string whose current falls in five steps, from a start at the usual voltage."""

    probes, noise, start = 400, 0.01, (80,)

    def build(self, chance: np.random.Generator) -> None:
        volts, falls = grid(100), np.diff(np.sort(chance.uniform(0.15, 1, 5)), prepend=0)[::-1]
        power = (volts * falls / (1 + np.exp(60 * (volts - np.linspace(0.19, 0.93, 5))))).sum(axis=-1)
        self.tabulate(power[None] / power.max())


class Fringes(Tabulated):
    """Three narrow lines of unequal height, each with side lobes."""

    probes, noise, flicker = 300, 0.005, 0.02

    def build(self, chance: np.random.Generator) -> None:
        flux = np.sinc((grid(300) - chance.uniform(0.05, 0.95, 3)) * chance.uniform(12, 30, 3)) ** 2 @ (1, 0.6, 0.3)
        self.tabulate(flux[None] / flux.max())


class Slits(Tabulated):
    """A beam with a nearly flat top, in the dark."""

    probes, noise, flicker = 250, 0.01, 0.02

    def build(self, chance: np.random.Generator) -> None:
        outside = np.abs(grid(41, 41) - chance.uniform(0.25, 0.75, 2)) - chance.uniform(0.08, 0.2, 2)
        flux = (1 + 0.05 * smooth_noise(chance, (41, 41), 3)) / (1 + np.exp(50 * outside)).prod(axis=-1)
        self.tabulate(flux[None] / flux.max())


class Yield(Tabulated):
    """A reaction's yield over time, heat and reagent. The product forms, and then decays."""

    probes, noise = 150, 0.02

    def build(self, chance: np.random.Generator) -> None:
        time, heat, reagent = np.moveaxis(grid(15, 15, 10), -1, 0)
        forming = 6 * (0.2 + reagent) * np.exp(chance.uniform(2, 5) * (heat - chance.uniform(0.3, 0.7)))
        decaying = (1 + 2 * reagent**2) * np.exp(chance.uniform(4, 7) * (heat - 0.8))
        made = (1 - np.exp(-forming * time)) * np.exp(-decaying * time)
        self.tabulate(made[None] / made.max())


class Linac(Peak):
    """Five coupled magnets, from a start, with a beam that flickers."""

    sizes, probes, width, stretch, wander, first = (64,) * 5, 600, 0.25, 3, 0.003, (0.7, 1.3)
    noise, flicker = 0.005, 0.03


class Wifi(Tabulated):
    """The throughput of 13 overlapping channels, as eight neighbours come and go."""

    probes, flicker = 1000, 0.08

    def build(self, chance: np.random.Generator) -> None:
        active = smooth_noise(chance, (100, 8), (6, 0)) > 0
        overlap = (1 - np.abs(np.arange(13) - chance.integers(0, 13, 8)[:, None]) / 4).clip(0)
        self.tabulate(80 / (1 + (active * chance.uniform(0.2, 1.5, 8)) @ overlap))


class Mixer(Tabulated):
    """A mixer's leakage in decibels over two coarse offsets, from a start in the middle."""

    probes, maximise, noise, start = 200, False, 0.4, (32, 32)

    def build(self, chance: np.random.Generator) -> None:
        miss = (grid(64, 64) - chance.uniform(0.2, 0.8, 2)) @ turning(chance, 2, 1.5).T
        level = 10 * np.log10((miss**2).sum(axis=-1) + 3e-4)[None]
        self.tabulate(level - 30, (level - level.min()) / 35)


OTHER_FAMILIES: list[type[Job]] = [Lobes, Taps, Dots, Stairs, Fringes, Slits, Yield, Linac, Wifi, Mixer]
