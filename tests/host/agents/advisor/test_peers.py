import json
import subprocess
import sys
import threading
import time
from contextlib import ExitStack

import numpy as np
import pytest
from click.testing import CliRunner

from picosla.agents.advisor import KnowledgeBase, Peers, reasonableness
from picosla.agents.advisor.features import FEATURES as NAMES
from picosla.agents.advisor.methods import revision_of
from picosla.agents.advisor.peers import ONTOLOGY, answering, serving
from picosla.agents.advisor.problem import pose
from picosla.agents.advisor.starter import read_starter
from picosla.agents.kqml import Broker, Directory, LocalTransport, Message, TcpTransport, Word
from picosla.cli import main

PROBLEM = pose("neville")
FEATURES = PROBLEM.description.features


def saying(method, confidence, experience):
    return lambda message: message.reply("tell", content=(Word("advice"), method, confidence, experience, [-2] * 9))


def network(**handlers):
    transport = LocalTransport()
    for name, handler in handlers.items():
        transport.serve(handler, name)
    return transport, lambda: Peers(transport, addresses=list(handlers), knowledge=KnowledgeBase(), timeout=0.5)


def test_reasonableness_is_the_papers():
    assert reasonableness(0.7, 10) == pytest.approx(0.39996, abs=5e-6)
    assert reasonableness(0.9, 1) == pytest.approx(0.36969, abs=5e-6)
    assert reasonableness(1, 0) == 0 > reasonableness(0.4, 10**6)


def test_the_most_reasonable_answer_is_accepted_and_its_peer_is_asked_alone_next_time():
    transport, peers = network(sure=saying("lri", 0.9, 1), seasoned=saying("lrp", 0.7, 10))
    assert peers().consult(FEATURES, PROBLEM.possible).accepted == "seasoned"
    again = peers().consult(FEATURES, PROBLEM.possible)
    assert (again.routed, list(again.answers), transport.sent) == (True, ["seasoned"], 3)
    remote = pose([0.9, 0.95], iterations=10**6).description.features
    assert not peers().consult(remote, PROBLEM.possible).routed


def test_with_no_positive_score_nothing_is_learned():
    _, peers = network(novice=answering(lambda: read_starter().rows([])), doubter=saying("lrp", 0.4, 50))
    heard = peers().consult(FEATURES, PROBLEM.possible)
    assert (heard.accepted, heard.silences) == (None, {"novice": "it abstains"})
    assert not KnowledgeBase().path.exists()


def test_a_specialist_abstains_outside_its_field():
    starter = read_starter()
    small = starter.rows(np.flatnonzero(starter.features[:, 1] < 10))
    _, peers = network(specialist=answering(lambda: small))
    assert peers().consult(pose("neville", iterations=500).description.features, PROBLEM.possible).answers
    assert not peers().consult(pose("neville", iterations=400_000).description.features, PROBLEM.possible).answers


def test_bad_peers_cost_one_time_out_between_them():
    release = threading.Event()
    methods = ["", "lrp --plant x.py", "lrp --alpha 7", "lrp --alpha nan", "lrp; echo", "lrp --addie-bits 40"]
    _, peers = network(
        **{f"slow{number}": lambda message: release.wait(30) and None for number in range(8)},
        **{f"odd{number}": saying(method, 1, 99) for number, method in enumerate(methods)},
        boaster=saying("lri", 7, 99),
        babbler=lambda message: message.reply("tell", content=[[1], "x"]),
        good=saying("lrp", 0.6, 3),
    )
    asker, started = peers(), time.monotonic()
    heard = asker.consult(FEATURES, PROBLEM.possible)
    release.set()
    assert time.monotonic() - started < 3  # in turn they would take 4 s
    assert (list(heard.answers), len(heard.silences)) == (["good"], 16)


def test_when_the_usual_peer_has_gone_the_rest_are_asked():
    transport = LocalTransport()
    transport.serve(Broker(transport), "broker")
    peers = Peers(transport, broker="broker")
    with serving(transport, saying("lri", 0.7, 9), "b", name="second", broker="broker"):
        with serving(transport, saying("lrp", 0.9, 9), "a", name="first", broker="broker"):
            assert peers.consult(FEATURES, PROBLEM.possible).accepted == "first"
        assert peers.consult(FEATURES, PROBLEM.possible).accepted == "second"
        later = peers.consult(FEATURES, PROBLEM.possible)
    assert (later.routed, later.accepted) == (True, "second")


def test_a_peer_refuses_a_question_that_is_not_whole():
    transport, _ = network(peer=answering(read_starter))
    for content in (None, 3, (Word("advise"), (), ()), (Word("advise"), (), ((Word("actions"), "x"),))):
        assert "every feature" in transport.ask("peer", Message("ask-one", ontology=ONTOLOGY, content=content)).get(
            "comment"
        )


def test_a_peer_advises_only_schemes_of_the_askers_revision():
    transport, _ = network(peer=answering(read_starter))
    schemes = [(Word("adaptive"), revision_of("adaptive") + 1), (Word("lri"), revision_of("lri"))]
    content = (Word("advise"), schemes, list(zip(map(Word, NAMES), FEATURES, strict=True)))
    assert transport.ask("peer", Message("ask-one", ontology=ONTOLOGY, content=content)).content[1].startswith("lri")


def test_a_broker_and_a_peer_as_processes(monkeypatch):
    monkeypatch.setenv("PICOSLA_TOKEN", "shared")

    def start(*words):
        command = [sys.executable, "-m", "picosla", "advise", *words, "--json"]
        process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        stack.callback(process.kill)
        return process, json.loads(process.stdout.readline())["address"]

    def ask(*words):
        words = ["advise", "neville", "--no-starter", "--broker", broker, "--json", *words]
        return json.loads(CliRunner().invoke(main, words).stdout)

    with ExitStack() as stack:
        _, broker = start("--broker")
        peer, address = start("--serve", "--broker", broker, "--name", "lab")
        assert broker.startswith("127.0.0.1:") and address.startswith("127.0.0.1:")
        assert ask("--token", "wrong")["source"] == "local"
        first, second = ask(), ask()
        assert (first["source"], first["scheme"]) == ("lab", "adaptive")
        assert (first["peers"]["routed"], second["peers"]["routed"]) == (False, True)
        peer.terminate()
        assert peer.wait(10) == 0
        assert not Directory(TcpTransport(token="shared"), broker).recommend(Message("ask-one", ontology=ONTOLOGY))
        assert any("nothing was learned" in note for note in ask()["notes"])
