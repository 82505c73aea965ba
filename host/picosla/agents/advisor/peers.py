"""Advisors that ask each other in KQML, accept the most reasonable answer, and learn whom to ask.

    (ask-one :ontology picosla-advice-2 :content (advise ((adaptive 1) (lrp 1)) ((actions 7.0) (stay 10.97) ...)))
    (tell :content (advice "lri --alpha 0.88" CONFIDENCE EXPERIENCE (COST ...)))

The question names the schemes that the asker's board can run, each with its revision. A peer advises only those of
which it has the same revision, and replies `sorry` if it has no similar case.
"""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from picosla.agents.advisor.experience import Answer, Experience
from picosla.agents.advisor.features import FEATURES
from picosla.agents.advisor.knowledge import KnowledgeBase, harmless
from picosla.agents.advisor.methods import revision_of
from picosla.agents.kqml import Directory, Handler, Message, MessageError, PeerError, Server, Transport, Word, number
from picosla.errors import InputError
from picosla.schemes import KERNEL_SCHEMES
from picosla.tables.table import Floats

if TYPE_CHECKING:
    from picosla.agents.advisor.routing import Router

ONTOLOGY = "picosla-advice-2"
DEFAULT_TIMEOUT_S = 3.0
OFFER = Message("ask-one", ontology=ONTOLOGY)
_AS_GOOD = 0.95  # a peer is remembered if its answer has this share of the best reasonableness
_NO_BRACKETS = str.maketrans("", "", "[]")  # a name is a KQML word
_LARGEST = 100.0  # of a feature or a cost, which are logs


def answering(experience: Callable[[], Experience]) -> Handler:
    """A peer's side. It answers from its own cases and asks nobody else, so a question cannot loop."""

    def handle(message: Message) -> Message:
        if message.performative != "ask-one" or message.get("ontology") != ONTOLOGY:
            return message.error(f"an advisor takes ask-one in the ontology {ONTOLOGY}")
        schemes, features = _read_question(message)
        answer = experience().answer(features, lambda method: method.split()[0] in schemes)
        if answer is None or not answer.experience:
            return message.sorry("no experience of such a problem")
        content = (Word("advice"), answer.method, answer.confidence, answer.experience, answer.costs)
        return message.reply("tell", ontology=ONTOLOGY, content=content)

    return handle


@contextmanager
def serving(
    transport: Transport,
    handler: Handler,
    address: str,
    *,
    name: str | None = None,
    broker: str | None = None,
    offer: Message = OFFER,
) -> Iterator[Server]:
    """Answer at `address`, and stay registered with the broker meanwhile."""
    with transport.serve(handler, address) as server:
        if broker is None:
            yield server
            return
        if server.address.rpartition(":")[0] in ("0.0.0.0", "[::]"):
            raise InputError("the broker needs an address that others can call; name this machine's in --serve")
        directory, name = Directory(transport, broker), name or "advisor-" + server.address.translate(_NO_BRACKETS)
        directory.register(name, server.address)
        try:
            directory.advertise(name, offer)
            yield server
        finally:
            with suppress(PeerError):
                directory.unregister(name)


@dataclass
class Consultation:
    answers: dict[str, Answer] = field(default_factory=dict)  # by the peer's name
    silences: dict[str, str] = field(default_factory=dict)  # why each of the others gave none
    routed: bool = False  # only the peers that experience pointed to were asked

    @property
    def accepted(self) -> str | None:
        """The peer with the most reasonable answer, if any is more reasonable than accepting nothing."""
        best = max(self.answers, key=lambda name: self.answers[name].reasonableness, default=None)
        return best if best is not None and self.answers[best].reasonableness > 0 else None


class Peers:
    """The asker's side. Peers are those that `broker` knows, and those at `addresses`.

    Whom to ask is learned by fuzzy min-max boxes over the features, and kept in `knowledge` if that is given.
    """

    def __init__(
        self,
        transport: Transport,
        *,
        broker: str | None = None,
        addresses: Sequence[str] = (),
        knowledge: KnowledgeBase | None = None,
        timeout: float = DEFAULT_TIMEOUT_S,
    ) -> None:
        self._transport, self._broker, self._knowledge, self._timeout = transport, broker, knowledge, timeout
        self._listed = {address: address for address in addresses}
        self._network = " ".join([broker or "", *sorted(self._listed)])
        self._router: Router | None = None

    def consult(self, features: Floats, possible: Callable[[str], bool], *, flood: bool = False) -> Consultation:
        """Ask those likely to know. If there are none, or none answers, ask all the rest and learn from that."""
        schemes = tuple((Word(scheme), revision_of(scheme)) for scheme in KERNEL_SCHEMES if possible(scheme))
        named = tuple((Word(name), value) for name, value in zip(FEATURES, features.tolist(), strict=True))
        question = OFFER.replace(content=(Word("advise"), schemes, named))
        heard = Consultation()
        likely = {} if flood else self._likely(features)
        self._ask(likely, question, possible, heard)
        if heard.answers:
            heard.routed = True
            return heard

        everyone = self._everyone(OFFER, heard.silences)
        self._ask({name: at for name, at in everyone.items() if at not in likely.values()}, question, possible, heard)
        if (accepted := heard.accepted) is not None:
            best = heard.answers[accepted]
            right = {
                name: everyone[name]
                for name, answer in heard.answers.items()
                if answer.method == best.method and answer.reasonableness >= _AS_GOOD * best.reasonableness
            }
            self._new_exemplars.append((features, right))
            if self._knowledge:
                with harmless():
                    self._knowledge.add_exemplar(self._network, features, right)
        return heard

    def flood(self, offer: Message, content: object) -> dict[str, Message | PeerError]:
        """The reply, by name, of every peer that is listed or has advertised this offer."""
        silences: dict[str, str] = {}
        peers = self._everyone(offer, silences)
        replies = self._transport.ask_all(peers.values(), offer.replace(content=content), timeout=self._timeout)
        return {name: replies[at] for name, at in peers.items()} | {k: PeerError(why) for k, why in silences.items()}

    @functools.cached_property
    def _new_exemplars(self) -> list[tuple[Floats, dict[str, str]]]:
        """The exemplars that the router has yet to learn."""
        return self._knowledge.exemplars(self._network) if self._knowledge else []

    def _likely(self, features: Floats) -> dict[str, str]:
        if self._new_exemplars:
            from picosla.agents.advisor.routing import Router  # it loads numba

            self._router = self._router or Router()
            self._router.learn(self._new_exemplars)
            self._new_exemplars.clear()
        return self._router.route(features) if self._router else {}

    def _everyone(self, offer: Message, silences: dict[str, str]) -> dict[str, str]:
        if self._broker is None:
            return self._listed
        try:
            return self._listed | Directory(self._transport, self._broker, timeout=self._timeout).recommend(offer)
        except PeerError as error:
            silences["the broker"] = str(error)
            return self._listed

    def _ask(
        self, peers: Mapping[str, str], question: Message, possible: Callable[[str], bool], heard: Consultation
    ) -> None:
        replies = self._transport.ask_all(peers.values(), question, timeout=self._timeout)
        for name, address in peers.items():
            try:
                heard.answers[name] = _read_answer(replies[address], possible)
                heard.silences.pop(name, None)
            except (PeerError, InputError) as error:
                heard.silences[name] = str(error)


def _read_question(message: Message) -> tuple[set[str], Floats]:
    match message.content:
        case ("advise", tuple() as schemes, tuple() as pairs):
            named = {pair[0]: pair[1] for pair in pairs if isinstance(pair, tuple) and len(pair) == 2}
            if named.keys() >= set(FEATURES):
                shared = {scheme for scheme in KERNEL_SCHEMES if (scheme, str(revision_of(scheme))) in schemes}
                return shared, np.array([_bounded(named[name]) for name in FEATURES])
    raise MessageError("the content must be (advise ((SCHEME REVISION) ...) ((FEATURE VALUE) ...)), with every feature")


def told(reply: Message | PeerError) -> object:
    """The content of a `tell`. Any other reply raises `PeerError` with the reason."""
    if isinstance(reply, PeerError):
        raise reply
    if reply.performative != "tell":
        raise PeerError("it abstains" if reply.performative == "sorry" else f"it says {reply.get('comment')!r:.200}")
    return reply.content


def _read_answer(reply: Message | PeerError, possible: Callable[[str], bool]) -> Answer:
    match told(reply):
        case ("advice", str() as method, p, n, tuple() as costs) if len(costs) == 9:
            confidence, experience = number(p), number(n)
            if not (0 <= confidence <= 1 and 1 <= experience < math.inf):
                raise PeerError("its confidence or experience is out of range")
            if not possible(str(method)):
                raise PeerError("the board cannot run what it advises")
            return Answer(str(method), confidence, int(experience), tuple(sorted(map(_bounded, costs))))
    raise PeerError("its reply is not advice")


def _bounded(word: object) -> float:
    value = number(word)
    if not abs(value) <= _LARGEST:
        raise MessageError(f"a feature or cost is from -{_LARGEST:g} to {_LARGEST:g}")
    return float(value)
