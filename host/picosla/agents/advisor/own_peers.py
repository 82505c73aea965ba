"""Asking and answering peers about the user's own methods. Advisors that serve one domain share its column names.

    (ask-one :ontology picosla-cases-1 :domain "pde" :content (advise "error < 1e-6" ("size") (("100") ("1e6"))))
    (tell :content (("multigrid" CONFIDENCE EXPERIENCE COST CHANCE-WITHIN-LIMIT) nil))

The question has the limit, the features' names, and a row for each problem. A peer says `nil` of one unlike its own.
"""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from picosla.agents.advisor.own_cases import Cases, Recommendation
from picosla.agents.advisor.peers import Peers, told
from picosla.agents.columns import read_column
from picosla.agents.kqml import MAX_BYTES, Handler, Message, MessageError, PeerError, Word, number
from picosla.errors import InputError
from picosla.readers.sheets import Sheet

ONTOLOGY = "picosla-cases-1"

_MOST_AT_ONCE = 1000  # problems in one question
_LONGEST_NAME = 200


def offer(domain: str) -> Message:
    return Message("ask-one", ontology=ONTOLOGY, domain=domain.casefold())


def answering(cases: Cases, domain: str) -> Handler:
    def handle(message: Message) -> Message:
        if message.performative != "ask-one" or message.get("ontology") != ONTOLOGY:
            return message.error(f"this advisor takes ask-one in the ontology {ONTOLOGY}")
        if message.get("domain") != domain.casefold():
            return message.error(f"this advisor's domain is {domain}")
        limit, problems = _read_question(message)
        answers = cases.recommend(problems, limit)
        return message.reply("tell", content=[dataclasses.astuple(a)[:-1] if a.experience else None for a in answers])

    return handle


def consult(
    peers: Peers,
    domain: str,
    problems: Sheet,
    limit: str,
    features: Sequence[str],
    own: Sequence[Recommendation | None],
    min_confidence: float,
) -> tuple[list[Recommendation | None], dict[str, str]]:
    """The most reasonable answer to each problem, asking only where `own` is unsure, and why any peer gave none.

    Of the problems, only `features` are sent.
    """
    best, silences = list(own), dict[str, str]()
    unsure = [
        row for row, each in enumerate(own) if not each or not each.experience or each.confidence < min_confidence
    ]
    cells = [[str(cell) if cell is not None else "" for cell in read_column(problems, n)] for n in features]
    widest = max(sum(len(column[row].encode()) + 4 for column in cells) for row in range(len(problems)))
    size = max(1, min(_MOST_AT_ONCE, MAX_BYTES // 4 // widest))
    for rows in (unsure[start : start + size] for start in range(0, len(unsure), size)):
        content = (Word("advise"), limit, list(features), [[column[row] for column in cells] for row in rows])
        for name, reply in peers.flood(offer(domain), content).items():
            try:
                answers = _read_answers(told(reply), len(rows), name)
            except (PeerError, InputError) as error:
                silences[name] = str(error)
                continue
            for row, answer in zip(rows, answers, strict=True):
                if answer and answer.reasonableness > max(0, held.reasonableness if (held := best[row]) else 0):
                    best[row] = answer
    return best, silences


def _read_question(message: Message) -> tuple[str, Sheet]:
    def is_row(row: Any, width: int) -> bool:
        return isinstance(row, tuple) and len(row) == width and all(isinstance(cell, str) for cell in row)

    match message.content:
        case ("advise", str() as limit, tuple() as names, tuple() as rows) if names and 0 < len(rows) <= _MOST_AT_ONCE:
            if all(is_row(row, len(names)) for row in (names, *rows)):
                columns: Any = tuple(zip(*rows, strict=True))
                return limit, Sheet(Path("the question"), tuple(map(str, names)), columns, range(1, len(rows) + 1))
    raise MessageError(
        f"the content must be (advise LIMIT (FEATURE ...) ((VALUE ...) ...)), up to {_MOST_AT_ONCE} rows"
    )


def _read_answers(content: Any, count: int, peer: str) -> list[Recommendation | None]:
    if not isinstance(content, tuple) or len(content) != count:
        raise PeerError("its reply is not advice")
    answers: list[Recommendation | None] = []
    for each in content:
        match each:
            case "nil":
                answers.append(None)
            case (str() as method, *rest) if len(rest) == 4 and method.isprintable() and len(method) <= _LONGEST_NAME:
                confidence, experience, cost, chance = map(number, rest)
                if not (0 <= confidence <= 1 and 0 <= chance <= 1 and experience >= 1):
                    raise PeerError("its confidence or experience is out of range")
                answers.append(Recommendation(str(method), confidence, int(experience), cost, chance, peer))
            case _:
                raise PeerError("its reply is not advice")
    return answers
