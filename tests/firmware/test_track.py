"""What `track` finds, and its manners, through the Tuner."""

import math
import random

import numpy as np
import pytest

import picosla

SQUARE = {"x": range(256), "y": range(256)}
PARTS = {"coil": (0.05, 0.11, 0.22, 0.45, 1, 2.2, 4.5), "capacitor": (10, 22, 47, 100, 220, 470, 1000)}
RELAYS = {
    name: [sum(np.compress([code >> bit & 1 for bit in range(7)], parts)) for code in range(128)]
    for name, parts in PARTS.items()
}


def drive(tuner, plant, probes, noise=0.005):
    """The settings asked for. `plant(probe, *values)` gives a reading, or a tuple of the arguments of `tell`."""
    chance, settings = random.Random(1), []
    for probe in range(probes):
        settings.append(tuple(tuner.ask().values()))
        told = plant(probe, *settings[-1])
        reading, *more = told if isinstance(told, tuple) else (told,)
        tuner.tell(None if reading is None else reading + chance.gauss(0, noise), *more)
    return np.array(settings)


def hill(x, y, at=(90, 170), width=60):
    return np.exp(-((x - at[0]) ** 2 + (y - at[1]) ** 2) / width**2)


def ramp(x):
    return np.minimum(x / 100, (127 - x) / 27)


def reflected(load, hertz, side, coil, capacitor):
    series, shunt = 2e-6j * math.pi * hertz * coil, 2e-12j * math.pi * hertz * capacitor
    seen = (load + series) / (1 + shunt * (load + series)) if side else series + load / (1 + shunt * load)
    return abs((seen - 50) / (seen + 50)) ** 2


def antenna_tuner(**options):
    return picosla.Tuner({"side": [0, 1], **RELAYS}, scales=dict.fromkeys(PARTS, "log"), **options)


@pytest.mark.parametrize(
    ("offset", "scale"), [(0, 3e-9), (0, 5e4), (-70, 20), (1000, 1), (-0.5, 1), (0, -1e20), (7, -2)]
)
def test_the_readings_unit_and_offset_do_not_matter(offset, scale):
    tuner = picosla.Tuner(SQUARE, maximise=scale > 0, seed=1)
    drive(tuner, lambda _, x, y: offset + scale * hill(x, y), 120, 0.005 * abs(scale))
    assert hill(*tuner.best.values()) > 0.99
    assert (tuner.best_reading - offset) / scale == pytest.approx(1, abs=0.03)
    assert tuner.state == "tracking"


@pytest.mark.parametrize("good_enough", [None, 1e9 + 0.9])
def test_a_frequency_counter_keeps_its_last_digits(good_enough):
    tuner = picosla.Tuner(SQUARE, maximise=True, good_enough=good_enough, seed=1)
    drive(tuner, lambda probe, x, y: 0 if probe == 70 else 1e9 + hill(x, y), 120)
    assert hill(*tuner.best.values()) > (0.89 if good_enough else 0.99)
    assert tuner.best_reading - 1e9 == pytest.approx(hill(*tuner.best.values()), abs=0.02)


def test_a_steady_floor_is_not_taken_for_an_offset():
    tuner = picosla.Tuner(SQUARE, seed=1)
    drive(tuner, lambda _, x, y: 0.5 * 1e-9 ** hill(x, y, (40, 200), 25) * (1 + 1e-6 * (x % 7)), 400, 0)
    assert tuner.best_reading < 1e-9


@pytest.mark.parametrize("seed", range(4))
def test_an_eye_with_no_errors_is_a_signal(seed):
    def errors(x, y):
        return np.clip(np.hypot(x - 14, y - 17) - 7, 0, 3) / 3

    tuner = picosla.Tuner({"x": range(32), "y": range(32)}, seed=seed)
    settings = drive(tuner, lambda _, x, y: errors(x, y), 70, 0)
    assert errors(*settings[30:].T).mean() < 0.2 and errors(*tuner.best.values()) == 0


@pytest.mark.parametrize("sizes", [(128,), (16, 8), (6, 4, 5)])
def test_it_covers_a_small_flat_space_until_it_finds_the_needle(sizes):
    tuner = picosla.Tuner({str(at): range(size) for at, size in enumerate(sizes)}, seed=1)
    drive(tuner, lambda _, *setting: float(set(setting) != {3}), 500, 0.05)
    assert set(tuner.best.values()) == {3}


def test_it_finds_a_hill_that_is_only_twice_the_noise():
    tuner = picosla.Tuner(SQUARE, maximise=True, seed=1)
    drive(tuner, lambda _, x, y: hill(x, y), 800, 0.5)
    assert hill(*tuner.best.values()) > 0.6


def test_no_scout_darkens_a_tiny_peak_that_was_climbed_from_the_start():
    def coupling(*setting):
        return math.exp(-sum((at - 2000) ** 2 for at in setting) / 50**2)

    tuner = picosla.Tuner(dict.fromkeys("abcd", range(4096)), maximise=True, start=dict.fromkeys("abcd", 2030), seed=1)
    settings = drive(tuner, lambda _, *setting: coupling(*setting), 900)
    assert min(coupling(*setting) for setting in settings[150:]) > 0.9


def test_it_finds_the_middle_of_an_eye_that_spans_nine_decades():
    def decades(x, y):
        return max(-0.3 - 25 * max(1 - math.hypot(x - 38, y - 25) / 18, 0) ** 2, -14)

    counter = np.random.default_rng(1)
    tuner = picosla.Tuner({"x": range(64), "y": range(64)}, seed=1)
    drive(tuner, lambda _, x, y: counter.poisson(1e9 * 10 ** decades(x, y)) / 1e9, 150, 0)
    assert decades(*tuner.best.values()) < -9


def test_it_follows_a_narrow_oblique_peak_that_drifts():
    def coupling(probe, *setting):
        a, b, c, d = (np.array(setting) - 2000 - probe * np.array([0.3, -0.3, 0.1, 0])) / 60
        return math.exp(-((a + b) ** 2) - (a + 0.7 * b) ** 2 - (c + d) ** 2 - (c + 0.6 * d) ** 2)

    start = {"a": 2150, "b": 1880, "c": 1900, "d": 2140}
    tuner = picosla.Tuner(dict.fromkeys(start, range(4096)), maximise=True, start=start, seed=1)
    settings = drive(tuner, coupling, 600)
    assert coupling(0, *settings[0]) < 0.3
    assert np.median([coupling(probe, *settings[probe]) for probe in range(200, 600)]) > 0.985


def test_it_moves_to_a_peak_that_has_become_the_better():
    def power(probe, x):
        return max(0.7 * math.exp(-(((x - 30) / 12) ** 2)), (0.4 + probe / 2500) * math.exp(-(((x - 95) / 12) ** 2)))

    settings = drive(picosla.Tuner({"x": range(128)}, maximise=True, seed=1), power, 1500)
    assert (np.median(settings[200:600]), np.median(settings[1200:])) == pytest.approx((30, 95), abs=1)


def test_a_rising_sun_does_not_pull_it_off_the_peak():
    tuner = picosla.Tuner({"x": range(128)}, maximise=True, seed=1)
    settings = drive(tuner, lambda probe, x: (0.2 + 0.8 * max(probe - 300, 0) / 1000) * ramp(x), 1300)
    assert ramp(settings[300:]).mean() > 0.99


@pytest.mark.parametrize("seed", range(3))
def test_a_hill_that_was_chosen_at_dawn_is_doubted_in_daylight(seed):
    def power(probe, x):
        first, second = math.exp(-(((x - 40) / 12) ** 2)), math.exp(-(((x - 90) / 10) ** 2))
        return 0.05 * first if probe < 100 else (0.05 + (probe - 100) / 200) * (0.6 * first + second)

    tuner = picosla.Tuner({"x": range(128)}, maximise=True, seed=seed)
    drive(tuner, power, 200)
    assert tuner.best["x"] == pytest.approx(90, abs=3)


def test_sixteen_switches():
    weights = np.random.default_rng(1).choice([-1, -0.5, 0.5, 1], 16)
    tuner = picosla.Tuner({str(at): [0, 1] for at in range(16)}, maximise=True, seed=1)
    drive(tuner, lambda _, *setting: weights @ setting, 200, 0.05)
    assert list(tuner.best.values()) == list(weights > 0)


def test_it_matches_an_antenna_that_only_three_settings_match():
    load = 50 * (1.885 - 0.07j) / (0.115 + 0.07j)
    matched = 0
    for seed in range(5):
        tuner = antenna_tuner(seed=seed)
        drive(tuner, lambda _, *setting: reflected(load, 14.2e6, *setting), 300, 0.01)
        matched += reflected(load, 14.2e6, *tuner.best.values()) < 0.04
    assert matched >= 4


def test_the_start_is_read_first_and_never_given_up_for_worse():
    def coupling(x, y):
        return max(hill(x, y, (3000, 1000), 30), 0.4 * hill(x, y, (1500, 2500), 900))

    tuner = picosla.Tuner({"x": range(4096), "y": range(4096)}, maximise=True, start={"x": 3000, "y": 1010}, seed=1)
    assert tuner.ask() == {"x": 3000, "y": 1010}
    for _ in range(100):
        drive(tuner, lambda _, x, y: coupling(x, y), 3)
        assert coupling(*tuner.best.values()) > coupling(3000, 1010) - 0.02
    assert coupling(*tuner.best.values()) > 0.99


def test_a_still_peak_is_hardly_disturbed():
    settings = drive(picosla.Tuner(SQUARE, maximise=True, seed=1), lambda _, x, y: hill(x, y), 2000)
    assert hill(*settings[1000:].T).mean() > 0.99


def test_max_step_is_never_exceeded():
    axes = {"x": [value**1.2 for value in range(100)], "y": range(256)}
    tuner = picosla.Tuner(axes, maximise=True, start={"x": 0, "y": 250}, max_step={"x": 9, "y": 5}, seed=1)
    settings = drive(tuner, lambda _, x, y: hill(x, y, width=90), 400)
    tuner.moved_to({"x": 0, "y": 0})
    after = np.vstack([(0, 0), drive(tuner, lambda _, x, y: hill(x, y, width=90), 100)])
    assert (abs(np.vstack([np.diff(settings, axis=0), np.diff(after, axis=0)])) <= (9, 5)).all()
    assert hill(*tuner.best.values()) > 0.98


def test_it_switches_fewer_relays_when_told_of_them():
    def operations(seed, **options):
        tuner = picosla.Tuner({"x": range(128), "y": range(128)}, maximise=True, seed=seed, **options)
        settings = drive(tuner, lambda _, x, y: hill(x, y, (40, 80), 40), 20)
        return np.bitwise_count(settings[1:] ^ settings[:-1]).sum()

    assert sum(operations(seed, relays=["x", "y"]) for seed in range(8)) < 0.95 * sum(map(operations, range(8)))


def test_it_holds_while_good_enough_and_searches_when_not():
    def plant(probe, *setting):
        spike = probe % 500 == 499
        return 0.9 if spike else reflected(300 - 80j if probe < 2000 else 20 + 30j, 7e6, *setting)

    tuner = antenna_tuner(good_enough=0.03, seed=1)
    settings = drive(tuner, plant, 2400)
    assert (settings[100:2000] == settings[100]).all() and (settings[2200:] == settings[-1]).all()
    assert max(plant(0, *settings[100]), plant(2000, *settings[-1])) < 0.04
    assert tuner.state == "holding" and tuple(tuner.best.values()) == tuple(settings[-1])


def test_a_remembered_setting_is_held_at_once():
    tuner = picosla.Tuner(SQUARE, maximise=True, good_enough=0.9, seed=1)
    drive(tuner, lambda _, x, y: hill(x, y), 50)
    tuner.search_again({"x": 200, "y": 30})
    assert (drive(tuner, lambda _, x, y: hill(x, y, (202, 31)), 50) == (200, 30)).all()


def test_it_follows_the_best_when_nothing_is_good_enough():
    tuner = picosla.Tuner(SQUARE, maximise=True, good_enough=1.2, seed=1)
    settings = drive(tuner, lambda _, x, y: hill(x, y), 600)
    assert tuner.state == "tracking" and hill(*settings[400:].T).mean() > 0.97


@pytest.mark.parametrize("missing", [None, math.nan, math.inf])
def test_a_missing_reading_is_skipped(missing):
    def settings_of(gaps):
        tuner, settings = picosla.Tuner({"x": range(64)}, seed=1), []
        for probe in range(100):
            if probe in gaps:
                tuner.tell(missing)
            settings.append(tuner.ask()["x"])
            tuner.tell(abs(settings[-1] - 20) / 64)
        return settings, tuner.best

    assert settings_of({0, 5, 17, 60}) == (settings_of(())[0], {"x": 20})


def test_it_keeps_still_through_an_outage_and_leaves_settings_that_give_no_reading():
    tuner = picosla.Tuner(SQUARE, maximise=True, seed=1)
    settings = drive(tuner, lambda probe, x, y: None if x > 110 or 200 < probe < 300 else hill(x, y), 400)
    assert (settings[205:300] == settings[205]).all()
    assert hill(*tuner.best.values()) > 0.99


def test_lone_spikes_are_not_believed():
    tuner = picosla.Tuner(SQUARE, maximise=True, seed=1)
    settings = drive(tuner, lambda probe, x, y: (100, -3, 5)[probe % 3] if probe % 37 == 5 else hill(x, y), 600)
    assert hill(*settings[200:].T).mean() > 0.96 and hill(*tuner.best.values()) > 0.99


@pytest.mark.parametrize("known", [{"start": {"x": 127}}, {"safe": {"x": 127}}])
def test_it_learns_to_keep_off_a_trip(known):
    delivered, dead = [], 0

    def converter(_, x):
        nonlocal dead
        dead = 5 if x < 90 else max(dead - 1, 0)
        delivered.append(0 if dead else 1 - ((x - 106) / 22) ** 2)
        return 0.6 * delivered[-1]

    drive(picosla.Tuner({"x": range(128)}, maximise=True, seed=1, **known), converter, 1500)
    assert np.mean(delivered) > 0.95


def test_noise_that_is_clipped_at_zero_does_not_fence_in_a_dark_start():
    def charger(_, x):
        amps = max(round(noise.gauss(max(2 - abs(x - 380) / 60, 0), 0.005) / 0.0016), 0) * 0.0016
        return amps * noise.gauss(28, 0.003)

    for seed in range(24):
        noise = random.Random(seed)
        tuner = picosla.Tuner({"x": range(901)}, maximise=True, start={"x": 200}, max_step={"x": 20}, seed=seed)
        assert drive(tuner, charger, 150, 0).max() > 300


def charge(probes, *, fall, with_margin):
    """The best duty lies beyond the limit. Returns the duties, which broke it, and the share got of what it allows."""
    chance, broken, got = random.Random(2), [], []

    def charger(probe, duty):
        power, limit = min(max(duty - 100, 0) / 220, (512 - duty) / 192) ** 0.8, 0.7 - fall * probe / probes
        margin = limit - power + (chance.gauss(0, 0.001) if with_margin else 0)
        broken.append(margin < 0)
        got.append(min(power / limit, 1))
        return power, margin >= 0, margin if with_margin else None

    tuner = picosla.Tuner({"duty": range(512)}, maximise=True, start={"duty": 200}, max_step={"duty": 11}, seed=1)
    return drive(tuner, charger, probes, 0.003)[:, 0], np.array(broken), np.mean(got)


def test_a_broken_limit_is_left_at_once_and_learned():
    duties, broken, share = charge(2000, fall=0, with_margin=False)
    at = np.flatnonzero(broken)
    assert 0 < len(at) <= 6 and (duties[at + 1] == duties[at - 1]).all()
    assert share > 0.96


def test_a_margin_keeps_it_within_a_limit_that_moves():
    _, broken, share = charge(2000, fall=0.1, with_margin=True)
    assert broken.sum() <= 1 and share > 0.97


@pytest.mark.parametrize("moment", range(30, 110, 10))
def test_a_limit_that_stays_broken_sends_it_to_safe_whatever_it_was_doing(moment):
    def charger(probe, x):
        volts = 3 if probe >= moment else x / 100
        return volts, volts < 2, 2 - volts

    tuner = picosla.Tuner({"x": range(91)}, maximise=True, start={"x": 20}, safe={"x": 0}, max_step={"x": 5}, seed=1)
    assert 0 in drive(tuner, charger, moment + 25, 0)[moment:]


def test_it_keeps_out_of_what_is_excluded():
    tuner = picosla.Tuner(SQUARE, maximise=True, exclude=[{"x": (80, 255)}, {"x": (0, 40), "y": (0, 99)}], seed=1)
    x, y = drive(tuner, lambda _, x, y: hill(x, y), 300).T
    assert not ((x >= 80) | (x <= 40) & (y <= 99)).any()
    assert hill(*tuner.best.values()) > 0.97 * hill(79, 170)


def test_a_prior_leads_it_to_a_needle():
    prior = [{"x": 10, "y": 10}, {"x": 228, "y": 33}]
    tuner = picosla.Tuner(SQUARE, maximise=True, prior=prior, seed=1)
    settings = drive(tuner, lambda _, x, y: hill(x, y, (230, 30), 5), 60)
    assert settings[:2].tolist() == [[10, 10], [228, 33]]
    assert hill(*tuner.best.values(), (230, 30), 5) > 0.9


@pytest.mark.parametrize(("level", "noise"), [(0, 0), (3.3, 0), (0, 1), (-70, 0.5)])
def test_it_names_no_peak_where_there_is_none(level, noise):
    tuner = picosla.Tuner({"x": range(64), "y": range(8)}, seed=1)
    drive(tuner, lambda *_: level, 700, noise)
    assert (tuner.state, tuner.best, tuner.best_reading) == ("no-signal", None, None)


@pytest.mark.parametrize("seed", range(4))
def test_a_short_run_on_noise_names_nothing(seed):
    tuner = picosla.Tuner(SQUARE, start={"x": 9, "y": 9} if seed % 2 else None, seed=seed)
    noise = random.Random(seed)
    for _ in range(5):
        drive(tuner, lambda *_: noise.gauss(1, 0.1), 50, 0)
        assert tuner.best is None


def test_it_rests_through_the_night_at_growing_intervals_and_wakes_at_dawn():
    def panel(probe, x):
        return ramp(x) * (np.clip((400 - probe) / 200, 0, 1) + np.clip((probe - 3000) / 200, 0, 1))

    tuner = picosla.Tuner({"x": range(128)}, maximise=True, safe={"x": 0}, seed=1)
    night = drive(tuner, panel, 3000)[:, 0]
    assert tuner.state == "no-signal"
    rests = [len(rest) for rest in "".join("r" if x == 0 else " " for x in night).split() if len(rest) > 20]
    assert rests[-2] >= 4 * rests[0]
    drive(tuner, lambda probe, x: panel(3000 + probe, x), 2 * rests[-2] + 1200)
    assert (tuner.state, tuner.best) == ("tracking", {"x": 100})
