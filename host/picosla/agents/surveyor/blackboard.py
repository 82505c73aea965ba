"""The blackboard, the agents that post hypotheses (sets of picks) on it, and the controller. They talk only in KQML.

In each cycle the controller asks several agents at once, and each posts when it is ready. An agent reads only
earlier cycles, and has its own random stream, so the order of arrival changes nothing.
"""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from picosla.agents.kqml import LocalTransport, Message, PeerError, Word, number
from picosla.agents.surveyor.algebra import Indices
from picosla.agents.surveyor.choices import METHODS, check_choice
from picosla.agents.surveyor.methods import AGENTS, at_random
from picosla.agents.surveyor.situation import Situation
from picosla.errors import InputError

TEAM = (("active-selection", "committee", "dynamic", "boundary"), ("active-selection", "genetic", "mimic"))

Trace = Callable[[Message], None]

_BLACKBOARD = "blackboard"
_CONTROLLER = "controller"
_ONTOLOGY = "pattern-selection"
_PLAUSIBLE = 3  # the best this many hypotheses are kept for the next cycle
_PATIENCE_S = 24 * 3600.0  # an agent may be fitting the user's own estimator


@dataclass(frozen=True, order=True)
class Hypothesis:
    cycle: int
    author: str
    picks: tuple[int, ...] = field(compare=False)

    def expression(self) -> tuple[object, ...]:
        return (Word("hypothesis"), self.cycle, Word(self.author), self.picks)

    @classmethod
    def read(cls, content: object) -> "Hypothesis":
        match content:
            case ("hypothesis", cycle, str(author), tuple(picks)):
                return cls(int(number(cycle)), str(author), tuple(int(number(pick)) for pick in picks))
        raise InputError("expected (hypothesis CYCLE AUTHOR (PICK ...))")


class Blackboard:
    """`tell` posts, `untell` rejects, `ask-all` reads the cycles before one, and `achieve` closes the round."""

    def __init__(self) -> None:
        self._posted: set[Hypothesis] = set()
        self._lock = threading.Lock()

    def __call__(self, message: Message) -> Message | None:
        with self._lock:
            match message.performative, message.content:
                case "tell", content:
                    self._posted.add(Hypothesis.read(content))
                case "untell", ("hypothesis", cycle, str(author)):
                    self._posted.discard(Hypothesis(int(number(cycle)), author, ()))
                case "ask-all", ("before", cycle):
                    earlier = [each.expression() for each in sorted(self._posted) if each.cycle < number(cycle)]
                    return message.reply(content=earlier)
                case "achieve", ("final", *_):
                    self._posted.clear()
        return None


class Team:
    """The controller and its agents. The method `blackboard` uses all of `TEAM`, and any other method one agent.

    `wins` counts the rounds in which each agent's hypothesis was final.
    """

    def __init__(self, method: str, seed: int, trace: Trace | None = None) -> None:
        check_choice("method", method, METHODS)
        self.wins: Counter[str] = Counter()
        self._cycles = TEAM if method == "blackboard" else ((method,),)
        self._seed = seed
        self._failures: list[Exception] = []
        self._transport = LocalTransport(trace=trace)
        self._transport.serve(Blackboard(), _BLACKBOARD)
        for name in {name for cycle in self._cycles for name in cycle}:
            self._transport.serve(self._agent(name), name)

    def choose(self, situation: Situation, round_: int, judge: Callable[[Indices], float] | None = None) -> Indices:
        """The actions or rows of the hypothesis with least error, by `judge` or by the situation's own model."""
        self._situation, self._round = situation, round_
        judge = judge or situation.error_after
        errors: dict[Hypothesis, float] = {}
        standing: list[Hypothesis] = []
        for cycle, names in enumerate(self._cycles):
            request = _message("achieve", _CONTROLLER, None, (Word("propose"), cycle, situation.count))
            for reply in self._transport.ask_all(names, request, timeout=_PATIENCE_S).values():
                if isinstance(reply, PeerError):
                    raise reply
            if self._failures:
                raise self._failures[0]
            standing = self._read(_CONTROLLER, cycle + 1)
            errors |= {each: judge(self._places(each)) for each in standing if each not in errors}
            standing.sort(key=errors.__getitem__)
            for loser in standing[_PLAUSIBLE if cycle + 1 < len(self._cycles) else 1 :]:
                self._post("untell", _CONTROLLER, loser.expression()[:3], error=float(f"{errors[loser]:.4g}"))
        if not standing:
            self.wins["random"] += 1
            return situation.names[at_random(situation, (), np.random.default_rng([self._seed, round_]))]
        final = standing[0]
        self._post(
            "achieve", _CONTROLLER, (Word("final"), *final.expression()[1:3]), error=float(f"{errors[final]:.4g}")
        )
        self.wins[final.author] += 1
        return np.array(final.picks)

    def _agent(self, name: str) -> Callable[[Message], Message]:
        def propose(request: Message) -> Message:
            request = request.replace(receiver=name)
            assert isinstance(request.content, tuple)
            cycle = int(number(request.content[1]))
            rng = np.random.default_rng([self._seed, self._round, cycle, list(AGENTS).index(name)])
            try:
                posted = [self._places(each) for each in self._read(name, cycle)] if cycle else []
                picks = AGENTS[name](self._situation, posted, rng)
            except Exception as failure:  # for the controller to raise, with its cause
                self._failures.append(failure)
                raise
            if picks is None:
                return request.sorry("nothing to propose")
            self._post("tell", name, Hypothesis(cycle, name, tuple(self._situation.names[picks].tolist())).expression())
            return request.reply(content=Word("posted"))

        return propose

    def _places(self, hypothesis: Hypothesis) -> Indices:
        return np.searchsorted(self._situation.names, hypothesis.picks)

    def _post(self, performative: str, sender: str, content: Sequence[object], **more: float) -> None:
        message = _message(performative, sender, _BLACKBOARD, content).replace(**more)
        self._transport.tell(_BLACKBOARD, message, timeout=_PATIENCE_S)

    def _read(self, reader: str, before: int) -> list[Hypothesis]:
        question = _message("ask-all", reader, _BLACKBOARD, (Word("before"), before))
        listed = self._transport.ask(_BLACKBOARD, question, timeout=_PATIENCE_S).content
        assert isinstance(listed, tuple)
        return [Hypothesis.read(each) for each in listed]


def _message(performative: str, sender: str, receiver: str | None, content: Sequence[object]) -> Message:
    return Message(performative, sender=sender, receiver=receiver, ontology=_ONTOLOGY, content=content)
