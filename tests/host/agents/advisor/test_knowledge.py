import shutil
from pathlib import Path

import pytest

from picosla.agents.advisor import KnowledgeBase, Peers, advise
from picosla.agents.advisor.problem import pose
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
