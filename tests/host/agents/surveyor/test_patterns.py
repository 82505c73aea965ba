import json
import random
import time

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.datasets import load_digits, make_moons
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from picosla.agents.surveyor import METHODS, dataset, methods, rows_to_label, select_patterns
from picosla.agents.surveyor.situation import Situation
from picosla.cli import main
from picosla.errors import InputError

X, Y = make_moons(200, noise=0.15, random_state=0)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_gives_different_rows_for_classes_and_for_numbers(method):
    for y in (np.array(["in", "out"])[Y], X[:, 0] ** 2):
        rows = select_patterns(X[:40], y[:40], budget=39, method=method, seed=0)
        assert len(rows) == len(set(rows) & set(range(40))) == 39


def test_the_team_beats_chance():
    def accuracy(method, seed):
        rows = select_patterns(X, Y, budget=14, method=method, seed=seed)
        return SVC(C=100).fit(X[rows], Y[rows]).score(X, Y)

    team, chance = (np.mean([accuracy(method, seed) for seed in range(4)]) for method in ("blackboard", "random"))
    assert team > max(chance, 0.94)


def test_the_order_of_posting_changes_nothing(monkeypatch):
    expected = select_patterns(X, Y, budget=14, seed=3)
    for name, agent in list(methods.AGENTS.items()):
        monkeypatch.setitem(methods.AGENTS, name, lambda *a, agent=agent: time.sleep(random.random() / 50) or agent(*a))
    assert np.array_equal(select_patterns(X, Y, budget=14, seed=3), expected)


def test_boundary_pairs_lie_at_the_boundary():
    x = np.linspace(-1, 1, 200)
    rows = select_patterns(x[:, None], x > 0.3, budget=10, method="boundary", seed=0)
    assert np.median(np.abs(x[rows[2:]] - 0.3)) < 0.1


def test_greedy_picks_and_scores_agree_with_exact_conditioning():
    rng = np.random.default_rng(0)
    factor = rng.normal(size=(12, 5))
    covariance, noise = factor @ factor.T, rng.uniform(0.5, 2, 12)
    situation = Situation(np.arange(12), 6, None, None, None, 0, covariance.astype(np.float32), noise, None, None, True)

    def exact(picks):
        precision = np.eye(5) + (factor[picks].T / noise[picks]) @ factor[picks]
        return np.trace(factor @ np.linalg.inv(precision) @ factor.T) / 12

    best = []
    for _ in range(6):
        best.append(min(range(12), key=lambda pick: exact([*best, pick])))
    assert situation.one_by_one("gain").tolist() == best
    assert situation.error_after(np.array(best)) == pytest.approx(exact(best), rel=1e-3)


@pytest.mark.parametrize(("estimator", "y"), [(KNeighborsClassifier(), Y), (SVC(), Y), (Ridge(), X[:, 1])])
def test_the_users_estimator_is_consulted_and_left_unfitted(estimator, y):
    rows = select_patterns(X, y, budget=16, seed=0, estimator=estimator)
    assert len(set(rows)) == 16
    assert not np.array_equal(rows, select_patterns(X, y, budget=16, seed=0))
    assert not hasattr(estimator, "n_features_in_")


@pytest.mark.parametrize(
    "change",
    [
        {"budget": 0},
        {"budget": 201},
        {"method": "x"},
        {"seed": -1},
        {"y": Y[1:]},
        {"X": X * np.nan},
        {"y": Y * np.nan},
        {"y": X[:, 0] * 1e300},
        {"estimator": SVC},
    ],
)
def test_bad_arguments(change):
    with pytest.raises(InputError):
        select_patterns(**{"X": X, "y": Y, "budget": 5} | change)


def select(folder, content, *options):
    (folder / "data.csv").write_bytes(content)
    arguments = [str(folder / "data.csv"), "--target", "kind", "--seed", "0", "-o", str(folder / "subset.csv")]
    return CliRunner().invoke(main, ["select", *arguments, "--force", "--json", *options])


def test_rows_are_copied_as_written_and_the_dialect_changes_nothing(tmp_path):
    rows = [
        f"{n:03},{a:.2f},{b:.4f},caf\xe9 {n},{'+-'[kind]}" for n, ((a, b), kind) in enumerate(zip(X, Y, strict=True))
    ]
    clean = select(tmp_path, "\n".join(["id,a,b,note,kind", *rows]).encode(), "--budget", "12")
    rows = [row.replace(",", ";").replace(".", ",").encode() for row in rows]
    other = select(tmp_path, b"\r\n".join([b"Title", b"", b"ID;A;B;Note;Kind", *rows]), "--budget", "12")
    chosen = json.loads(clean.stdout)["rows"]
    assert json.loads(other.stdout)["rows"] == chosen
    assert (tmp_path / "subset.csv").read_bytes().splitlines() == [b"ID;A;B;Note;Kind", *(rows[n] for n in chosen)]


def test_labelling_on_request_beats_half_as_many_more_random_labels():
    inputs, classes = load_digits(return_X_y=True)
    known = np.full(1200, np.nan)
    for seed in range(5):
        rows = rows_to_label(inputs[:1200], known, budget=20, seed=seed)
        assert np.isnan(known[rows]).all() and len(set(rows)) == 20
        known[rows] = classes[rows]

    def accuracy(rows):
        return SVC(C=10).fit(inputs[rows], classes[rows]).score(inputs[1200:], classes[1200:])

    chance = np.mean([accuracy(np.random.default_rng(seed).permutation(1200)[:150]) for seed in range(10)])
    assert accuracy(np.flatnonzero(~np.isnan(known))) > chance


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("labels", [[], ["a"], ["a", "b", "a", "c"], [0.1, 2.3, 4.5, 0.7]])
def test_each_method_names_only_rows_with_no_label(method, labels):
    rows = rows_to_label(X[:30], labels + [None] * (30 - len(labels)), budget=9, method=method, seed=0)
    assert len(set(rows) & set(range(len(labels), 30))) == len(rows) == 9


def test_the_command_names_the_lines_to_label_next(tmp_path):
    rows = [f"{a:.3f},{b:.3f},{'xy'[Y[n]] if n < 20 else ['', '?'][n % 2]}" for n, (a, b) in enumerate(X)]
    found = json.loads(select(tmp_path, "\n".join(["a,b,kind", *rows]).encode(), "--budget", "5").stdout)
    assert (found["unlabelled"], found["aim"], found["lines"]) == (180, "accuracy", [n + 2 for n in found["rows"]])
    assert (tmp_path / "subset.csv").read_text().splitlines()[1:] == [rows[n] for n in found["rows"]]
    assert min(found["rows"]) >= 20


@pytest.mark.parametrize(("budget", "classes"), [(12, {"common": 6, "rare": 6}), (40, {"common": 32, "rare": 8})])
def test_the_balanced_aim_does_not_starve_a_rare_class(tmp_path, budget, classes):
    content = "\n".join(["a,b,kind", *(f"{a},{b},{'rare' if n < 8 else 'common'}" for n, (a, b) in enumerate(X))])
    found = json.loads(select(tmp_path, content.encode(), "--budget", str(budget), "--aim", "balanced").stdout)
    assert (found["aim"], found["classes"]) == ("balanced", classes)


def test_a_formula_stays_text(tmp_path):
    select(tmp_path, b'a,note,kind\n-1,=1+1,x\n+2,"two\nlines",y\n3,@SUM(A1),x\n', "--budget", "3")
    assert (tmp_path / "subset.csv").read_text() == "a,note,kind\n-1,'=1+1,x\n+2,\"two\nlines\",y\n3,'@SUM(A1),x\n"


def test_whatever_begins_like_a_formula_stays_text_and_signed_numbers_stay_numbers(tmp_path):
    formulas = ["+A1", "-A1", "-2+3*A1", "+cmd", "@A1", "\t=1+1", "=1", "+ve", "-1-1"]
    numbers = ["-1", "+2.5", "-1e-3", "-5%", "-"]
    rows = [f"{at},{cell},{'xy'[at % 2]}" for at, cell in enumerate(formulas + numbers)]
    select(tmp_path, "\n".join(["a,=note,kind", *rows]).encode(), "--budget", str(len(rows)), "--ignore", "=note")
    written = [line.split(",")[1] for line in (tmp_path / "subset.csv").read_text().splitlines()]
    assert written == [f"'{cell.strip()}" for cell in ["=note", *formulas]] + numbers


def test_a_bad_cell_is_named(tmp_path):
    result = select(tmp_path, b"a,kind\n1,x\n2,\n3,y\n", "--budget", "2")
    assert result.exit_code == 1
    assert "line 3: kind is missing" in result.stderr


@pytest.mark.parametrize("missing", ["NA", "?", "nan"])
def test_a_word_for_a_missing_number_is_an_empty_cell(tmp_path, missing):
    def chosen(gap):
        rows = [f"{a:.3f},{f'{b:.3f}' if n % 3 == 0 else gap},{Y[n]}" for n, (a, b) in enumerate(X[:40])]
        result = select(tmp_path, "\n".join(["a,b,kind", *rows]).encode(), "--budget", "8")
        assert not result.stderr
        return json.loads(result.stdout)["rows"]

    assert chosen(missing) == chosen("")


def test_classes_may_look_like_numbers(tmp_path):
    content = b"a,kind\n1,3\n2,4\n3,5+\n4,3\n"
    assert "--task classification" in select(tmp_path, content, "--budget", "3").stderr
    assert {1, 2} < set(
        json.loads(select(tmp_path, content, "--budget", "3", "--task", "classification").stdout)["rows"]
    )


def test_wrong_labels_are_passed_over_and_a_lone_class_is_not():
    x = np.r_[np.linspace(-2, -1, 100), np.linspace(1, 2, 100)]
    y = np.where(np.arange(200) % 10 == 5, x < 0, x > 0).astype(int)
    y[0] = 2
    rows = select_patterns(x[:, None], y, budget=40, seed=0)
    assert 0 in rows
    assert not (rows % 10 == 5).any()


def test_a_lone_class_is_kept_when_only_a_sample_is_judged(monkeypatch):
    monkeypatch.setattr(dataset, "_MOST_JUDGED", 50)
    rows = select_patterns(X, np.where(np.arange(200) == 77, 2, Y), budget=10, seed=0)
    assert 77 in rows and len(set(rows)) == 10
