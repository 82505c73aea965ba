import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from picosla.agents.advisor import KnowledgeBase, Peers, advise
from picosla.agents.advisor.features import FEATURES
from picosla.agents.advisor.knowledge import Measurement
from picosla.agents.advisor.problem import pose
from picosla.agents.advisor.starter import read_starter
from picosla.agents.kqml import LocalTransport, Word


def test_a_file_of_format_1_still_advises_and_routes(tmp_path):
    """It holds a sweep of two methods on neville, a run on needle, and an exemplar for the peer "lab"."""
    shutil.copy(Path(__file__).with_name("format_1") / "cases.sqlite", tmp_path)
    knowledge = KnowledgeBase(tmp_path, starter=False)
    advice = advise("neville", knowledge=knowledge, rate="70kHz")
    assert (advice.method, advice.expected_regret) == ("lri --alpha 0.3", pytest.approx(241.5, rel=0.02))
    assert advice.similar_cases[0]["distance"] == 0

    transport, problem = LocalTransport(), pose("neville")
    transport.serve(lambda message: message.reply("tell", content=(Word("advice"), "lrp", 0.9, 9, [-2] * 9)), "lab")
    peers = Peers(transport, addresses=["lab", "other"], knowledge=knowledge)
    assert peers.consult(problem.description.features, problem.possible).routed


def test_a_file_of_format_1_is_migrated_whole_by_the_first_write_and_not_by_a_read(tmp_path):
    path = Path(shutil.copy(Path(__file__).with_name("format_1") / "cases.sqlite", tmp_path))
    knowledge, stored = KnowledgeBase(tmp_path, starter=False), path.read_bytes()
    before = knowledge.experience()
    assert path.read_bytes() == stored
    knowledge.add([])
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (2,)
        assert database.execute("SELECT revision FROM measurements").fetchall() == [(1,)] * 3
    np.testing.assert_array_equal(knowledge.experience().costs, before.costs)
    assert np.isnan(before.features).sum(axis=1).tolist() == [4] * len(before.features)


def test_cases_of_one_revision_never_pass_for_anothers(monkeypatch):
    case, knowledge = pose("neville").description, KnowledgeBase(starter=False)
    knowledge.add([Measurement("neville", case.features, "lrp", -1, 0.1, 0, 1)])
    read_starter()  # cached from here on
    with monkeypatch.context() as patch:
        for module in ("knowledge", "starter"):
            patch.setattr(f"picosla.agents.advisor.{module}.revision_of", lambda method: 99)
        assert np.isnan(read_starter.__wrapped__().costs).all()
        assert not len(knowledge.experience().costs)
        knowledge.add([Measurement("neville", case.features, "lrp", -2, 0.1, 0, 1)])
        assert np.nanmax(knowledge.experience().costs) == pytest.approx(-2)
    assert np.nanmin(knowledge.experience().costs) == pytest.approx(-1)


def test_the_starter_is_of_every_schemes_current_revision():
    assert not np.isnan(read_starter().costs).any()


def test_one_lucky_run_does_not_outweigh_the_starter():
    usual, case = advise("neville"), pose("neville").description
    lucky = Measurement("neville", case.features, "lri --alpha 0.1", case.cost(0.8 * usual.expected_regret), 0.5, 0, 1)
    KnowledgeBase().add([lucky])
    assert advise("neville").method == usual.method
    KnowledgeBase().add([lucky._replace(variance=1e-4, runs=5000)])
    assert advise("neville").method == lucky.method


def test_writers_at_once_lose_nothing():
    def write(number):
        KnowledgeBase().add([Measurement("x", np.full(len(FEATURES), float(number)), "lrp", -1, 0.1, 0, 1)])

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, range(24)))
    assert sorted(KnowledgeBase(starter=False).experience().features[:, 0]) == list(range(24))


def test_hundreds_of_runs_of_one_scheme_do_not_crowd_out_the_starter():
    """Each run on a real plant gives another estimate of it, and so another case."""
    before, rng = advise("neville", rate="70kHz"), np.random.default_rng(0)
    near = pose("neville").description.features + rng.normal(0, 0.01, (500, len(FEATURES)))
    KnowledgeBase().add(Measurement("bench", features, "adaptive", -2.4, 1, 0, 1) for features in near)
    after = advise("neville", rate="70kHz")
    assert after.expected_regret == pytest.approx(before.expected_regret, rel=0.1)
    assert after.confidence == pytest.approx(before.confidence, abs=0.1)
