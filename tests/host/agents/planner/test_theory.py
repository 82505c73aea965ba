import itertools
import json
import random

import numpy as np
import pytest

from picosla.agents.planner import Theory
from picosla.agents.planner.attributes import Attribute, Language
from picosla.agents.planner.inference import find_ambiguity
from picosla.errors import InputError

PAPER = [({"a": 1, "s": 1}, 0.8), ({"b": 1, "s": 1}, 0.7), ({"s": 1}, 0.4)]
TRIANGLE = [({"a": 1, "b": 1}, 0.8), ({"b": 1, "c": 1}, 0.7), ({"a": 1, "c": 1}, 0.6)]


@pytest.mark.parametrize(
    ("case", "expected"),
    [({"a": 1, "b": 1, "s": 1}, 14 / 15), ({"a": 1, "b": 0, "s": 1}, 0.8), ({"s": 1}, 0.4), ({"a": 1}, 0.5)],
)
def test_the_most_specific_rules_are_combined(case, expected):
    assert Theory.from_rules(PAPER).predict(case)[True] == pytest.approx(expected)


def test_a_chain_is_peeled_from_its_ends():
    chain = [
        ({"b": 1, "c": 1}, 0.3),
        ({"a": 1, "b": 1}, 0.9),
        ({"c": 1, "d": 1}, 0.6),
        ({"b": 1}, 0.2),
        ({"c": 1}, 0.7),
    ]
    theory, case = Theory.from_rules(chain), dict.fromkeys("abcd", 1)
    yes, no = 0.9 * 0.3 * 0.6 / (0.2 * 0.7), 0.1 * 0.7 * 0.4 / (0.8 * 0.3)
    assert theory.predict(case)[True] == pytest.approx(yes / (yes + no))
    assert ["".join(sorted(rule.conditions)) for rule in theory.explain(case)] == ["ab", "bc", "cd"]


def test_a_theory_with_no_unique_prediction_is_rejected_until_it_is_mended():
    with pytest.raises(InputError, match="no unique prediction if a is 1 and b is 1 and c is 1"):
        Theory.from_rules(TRIANGLE)
    case = dict.fromkeys("abc", 1)
    assert Theory.from_rules([*TRIANGLE, (case, 0.1)]).predict(case)[True] == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("rules", "message"),
    [([({"a": 1}, 0.2), ({"a": 1}, 0.3)], "two rules"), ([({"a": 1}, 1.2)], "add up to 1"), ([], "needs an outcome")],
)
def test_other_faulty_theories(rules, message):
    with pytest.raises(InputError, match=message):
        Theory.from_rules(rules)


def separable(rules):
    """The paper's definition, tried in every order."""
    if len(rules) <= 1:
        return True
    splits = ((rule, [other for other in rules if other != rule]) for rule in rules)
    return any(any(rule & set().union(*rest) <= one for one in rest) and separable(rest) for rule, rest in splits)


def test_the_check_of_uniqueness_agrees_with_trying_every_case():
    language, chance, verdicts = Language([Attribute(name, (0, 1)) for name in "abcde"]), random.Random(0), []
    for _ in range(200):
        tested = (chance.sample(range(5), chance.choice([1, 2, 2, 2, 3, 4])) for _ in range(chance.randint(4, 9)))
        rules = list({frozenset((feature, int(chance.random() < 0.1)) for feature in each) for each in tested})
        holding = ([r for r in rules if r <= set(enumerate(case))] for case in itertools.product(range(3), repeat=5))
        unique = all(separable([rule for rule in held if not any(rule < other for other in held)]) for held in holding)
        contexts = [sum(language.condition(feature, np.arange(3) == value) for feature, value in r) for r in rules]
        assert (find_ambiguity(language, contexts, effort=10**6) is None) == unique
        verdicts.append(unique)
    assert 40 < sum(verdicts) < 160


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ((0.0001234567, 0.6666667, 2.4125, 12345.6789), ["0.000123", "0.667", "2.4125", "12345.679"]),
        ((0.6666667, 0.6667777), ["0.6667", "0.6668"]),
    ],
)
def test_long_numbers_are_shortened_but_kept_apart(values, labels):
    assert Attribute("x", values, "numbers").labels == labels


def test_it_saves_loads_and_is_not_overwritten(tmp_path):
    theory, path = Theory.from_rules([*PAPER, ({"mode": ["eco", "off"]}, 0.1)]), tmp_path / "theory.json"
    theory.save(path)
    case = {"a": 1, "s": 1, "mode": "off"}
    assert Theory.load(path).predict(case) == theory.predict(case)
    assert "If mode is eco or off, then outcome is False with probability 0.90." in str(Theory.load(path))
    with pytest.raises(InputError, match="exists"):
        theory.save(path)


def test_a_damaged_file_is_read_or_refused_by_name(tmp_path):
    path, chance, refused = tmp_path / "theory.json", random.Random(0), 0
    Theory.from_rules(PAPER).save(path)
    text = path.read_text()
    for _ in range(200):
        stored = part = json.loads(text)
        while True:
            key = chance.choice(list(part) if isinstance(part, dict) else range(len(part)))
            if not (isinstance(part[key], dict | list) and part[key] and chance.random() < 0.8):
                break
            part = part[key]
        part[key] = chance.choice([None, -1, "x", [], {}, [[1]], 1e400, 10**30])
        path.write_text(json.dumps(stored))
        try:
            theory = Theory.load(path)
        except InputError as error:
            assert "theory.json" in str(error)
            refused += 1
        else:
            assert str(theory) and sum(theory.predict({"a": 1}).values()) == pytest.approx(1)
    assert refused > 66
