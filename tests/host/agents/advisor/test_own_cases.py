import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from picosla.agents.advisor import Cases, own_peers
from picosla.agents.advisor.peers import serving
from picosla.agents.kqml import Broker, LocalTransport, TcpTransport, Word
from picosla.cli import main


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_runs(path="runs.csv", sizes=(10, 1e6), header="problem,size,kind,method,time (s),error"):
    """`direct` is quickest below 2,000 unknowns and `multigrid` above. `sketch` beats both, but is inexact if rough."""
    lines = [header]
    for number, size in enumerate(np.geomspace(*sizes, 60).round()):
        kind = ["smooth", "rough"][number % 2]
        direct = size**2 if size < 5e5 else "timeout"
        runs = [("direct", direct, 1e-12), ("multigrid", 2000 * size, 1e-9), ("sketch", size, 0.1 * (kind == "rough"))]
        lines += [f"p{number},{size:.0f},{kind},{method},{time},{error}" for method, time, error in runs]
    Path(path).write_text("\n".join(lines))


def advise(*words):
    result = CliRunner().invoke(main, ["advise", *words, "--json"], catch_exceptions=False)
    return json.loads(result.stdout) if result.exit_code == 0 else result.stderr


def methods(result):
    return [each["method"] for each in result["advice"]]


def test_it_advises_the_cheapest_method_that_keeps_to_the_limit():
    write_runs()
    Path("new.csv").write_text("Problem;Size;Kind\na;150;Rough\nb;90000;rough\nc;90000;smooth")
    free = advise("new.csv", "--cases", "runs.csv")
    assert (methods(free), free["features"]) == (["sketch"] * 3, ["size", "kind"])
    limited = advise("new.csv", "--cases", "runs.csv", "--limit", "error < 1e-6")
    assert methods(limited) == ["direct", "multigrid", "sketch"]
    assert all(each["confidence"] > 0.8 and each["chance_within_limit"] > 0.9 for each in limited["advice"])
    assert limited["advice"][1]["expected_cost"] == pytest.approx(2000 * 90000, rel=0.5)


def test_one_lucky_run_or_one_empty_cell_changes_nothing():
    write_runs()
    Path("runs.csv").write_text(Path("runs.csv").read_text() + "\np0,,smooth,typo,0.001,0")
    found = advise("--cases", "runs.csv", "--problem", "size=90000,kind=rough", "--limit", "error<1e-6")
    assert (methods(found), found["too_few_runs"], found["features"]) == (["multigrid"], ["typo"], ["size", "kind"])


def test_it_says_when_it_is_guessing_or_nothing_meets_the_limit():
    write_runs()
    words = "advise --cases runs.csv --problem size=1e9,kind=rough --limit error<0"
    text = CliRunner().invoke(main, words.split()).stdout
    assert "unlike any known problem; no method is likely to keep to the limit" in text


def test_a_feature_that_never_varied_is_optional_and_a_new_category_is_a_guess():
    Path("wide.csv").write_text("\n".join(["n,site,a,b", *(f"{n},lab,{n},{40 - n}" for n in range(40))]))
    words = ["--cases", "wide.csv", "--methods", "a,b", "--problem"]
    usual, away = (advise(*words, problem)["advice"][0] for problem in ("n=4.5", "n=4.5,site=field"))
    assert (usual["confidence"] > 0.8, away["confidence"], away["experience"]) == (True, 0.5, 0)


def test_only_features_are_sent_to_peers():
    write_runs()
    Path("new.csv").write_text("problem,size,kind,customer\nsecret,1e9,rough,secret")
    heard = []
    with TcpTransport().serve(heard.append) as peer:
        advise("new.csv", "--cases", "runs.csv", "--peer", peer.address)
    assert "rough" in str(heard[0]) and "secret" not in str(heard[0])


def test_tables_without_a_problem_column_or_with_a_column_for_each_method():
    write_runs(header="ID,size,kind,Solver,cost,error")
    found = advise("--cases", "runs.csv", "--problem", "size=150,kind=rough", "--limit", "error<1e-6")
    assert (methods(found), found["problems"]) == (["direct"], 60)
    Path("wide.csv").write_text("\n".join(["n,a,b", *(f"{n},{n},{'' if n == 3 else 40 - n}" for n in range(40))]))
    words = ["--cases", "wide.csv", "--methods", "a,b", "--problem", "n=4.5", "--problem", "n=33.5"]
    assert (methods(advise(*words)), methods(advise(*words, "--maximise"))) == (["a", "b"], ["b", "a"])


def test_a_peer_answers_in_its_own_field_and_domain():
    write_runs("small.csv", (10, 300))
    write_runs("large.csv", (1e4, 1e6))
    transport = TcpTransport()
    handler, offer = own_peers.answering(Cases("large.csv"), "pde"), own_peers.offer("pde")
    with (
        transport.serve(Broker(transport)) as broker,
        serving(transport, handler, "0", name="lab", broker=broker.address, offer=offer) as peer,
    ):
        asked = ["--problem", "size=50,kind=rough", "--problem", "size=1e5,kind=rough", "--limit", "error<1e-6"]
        found = advise("--cases", "small.csv", "--broker", broker.address, "--domain", "PDE", *asked)
        assert [(each["method"], each["source"]) for each in found["advice"]] == [
            ("direct", "local"),
            ("multigrid", "lab"),
        ]
        assert methods(advise("--peer", peer.address, "--domain", "pde", *asked)) == [None, "multigrid"]
        assert "domain is pde" in advise("--peer", peer.address, *asked)


@pytest.mark.parametrize("content", [None, (Word("advise"), "", ("size",), ((1, 2),)), (Word("advise"), "x", (), ())])
def test_a_peer_refuses_a_malformed_question(content):
    write_runs()
    transport = LocalTransport()
    transport.serve(own_peers.answering(Cases("runs.csv"), "pde"), "lab")
    assert "must be (advise" in transport.ask("lab", own_peers.offer("pde").replace(content=content)).get("comment")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--cases runs.csv --problem size=3", "no column 'kind'"),
        ("--cases runs.csv --problem size=big,kind=rough", "must hold numbers"),
        ("--cases runs.csv --problem size", "write --problem"),
        ("--cases runs.csv --limit 5", "as a comparison"),
        ("--cases runs.csv --limit accuracy>5", "uses 'accuracy'"),
        ("--cases runs.csv --cost kind", "must hold numbers"),
        ("--cases runs.csv --rate 5", "--rate is not for --cases"),
        ("neville --limit error<1", "only for --cases"),
        ("--problem size=3", "give --cases"),
    ],
)
def test_mistakes(words, message):
    write_runs()
    assert message in advise(*words.split())
