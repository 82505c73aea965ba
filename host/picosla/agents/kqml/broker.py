"""The broker (KQML's facilitator), which lists the agents' addresses and what each can answer, and its client."""

import threading
from dataclasses import dataclass, field

from picosla.agents.kqml.messages import Message
from picosla.agents.kqml.syntax import MessageError, Word, show
from picosla.agents.kqml.transport import DEFAULT_TIMEOUT, MAX_PEERS, PeerError, Transport

MAX_OFFERS = 32
MAX_ENTRY_CHARACTERS = 1024


@dataclass
class _Entry:
    address: str
    offers: list[Message] = field(default_factory=list)


class Broker:
    """A handler for `register`, `unregister`, `advertise`, `recommend-one`, `recommend-all`, `forward`, `broker-one`.

    An advertisement covers the messages that have its performative and all of its parameters. Registering a name
    again replaces its entry, so an agent that restarts can come back. `timeout` bounds each forwarded message.
    """

    def __init__(self, transport: Transport, *, timeout: float = DEFAULT_TIMEOUT) -> None:
        self._transport = transport
        self._timeout = timeout
        self._entries: dict[str, _Entry] = {}
        self._lock = threading.Lock()

    def __call__(self, message: Message) -> Message:
        match message.performative:
            case "register":
                return self._register(message)
            case "unregister":
                with self._lock:
                    self._entries.pop(_text(message, "name"), None)
                return message.reply()
            case "advertise":
                return self._advertise(message)
            case "recommend-all":
                return message.reply(content=self._able(message))
            case "recommend-one":
                able = self._able(message)
                return message.reply(content=able[0]) if able else message.sorry("no agent advertises that")
            case "broker-one":
                able = self._able(message)
                return self._forward(message, able[0][0]) if able else message.sorry("no agent advertises that")
            case "forward":
                return self._forward(message, _text(message, "to"))
        return message.error(f"a broker does not take {message.performative[:40]}")

    def _register(self, message: Message) -> Message:
        name, address = _text(message, "name"), _text(message, "address")
        with self._lock:
            if name not in self._entries and len(self._entries) >= MAX_PEERS:
                return message.sorry(f"the broker is full, with {MAX_PEERS} agents")
            self._entries[name] = _Entry(address)
        return message.reply()

    def _advertise(self, message: Message) -> Message:
        name, offer = _text(message, "sender"), Message.from_expression(message.content)
        with self._lock:
            entry = self._entries.get(name)
            if entry is None:
                return message.error(f"{name} must register first")
            if offer not in entry.offers:
                if len(entry.offers) >= MAX_OFFERS or len(str(offer)) > MAX_ENTRY_CHARACTERS:
                    return message.sorry(f"an agent may make {MAX_OFFERS} offers of {MAX_ENTRY_CHARACTERS} characters")
                entry.offers.append(offer)
        return message.reply()

    def _able(self, message: Message) -> list[tuple[Word, str]]:
        wanted = Message.from_expression(message.content)
        with self._lock:
            return [
                (Word(name), entry.address)
                for name, entry in self._entries.items()
                if any(_covers(offer, wanted) for offer in entry.offers)
            ]

    def _forward(self, message: Message, name: str) -> Message:
        entry = self._entries.get(name)
        if entry is None:
            return message.sorry(f"{name} is not registered")
        origin = message.get("from") or message.get("sender")
        inner = Message.from_expression(message.content)
        inner = inner.replace(sender=inner.get("sender") or origin, receiver=name)
        try:
            if not message.expects_reply:
                self._transport.tell(entry.address, inner, timeout=self._timeout)
                return message.reply()
            answer = self._transport.ask(entry.address, inner, timeout=self._timeout)
        except PeerError as error:
            return message.sorry(str(error))
        return message.reply("forward", from_=name, to=origin, content=answer)


class Directory:
    """Speaks to the broker at `address`. Every method raises `PeerError` if the broker is silent or refuses."""

    def __init__(self, transport: Transport, address: str, *, timeout: float = DEFAULT_TIMEOUT) -> None:
        self._transport = transport
        self._address = address
        self._timeout = timeout

    def register(self, name: str, address: str) -> None:
        self._request(Message("register", sender=name, name=name, address=address))

    def unregister(self, name: str) -> None:
        self._request(Message("unregister", sender=name, name=name))

    def advertise(self, name: str, offer: Message) -> None:
        self._request(Message("advertise", sender=name, content=offer))

    def recommend(self, message: Message) -> dict[str, str]:
        """The address, by name, of each agent that has advertised for such a message, in order of registration."""
        listed = self._request(Message("recommend-all", sender=message.get("sender"), content=message)).content
        agents = {}
        for pair in listed if isinstance(listed, tuple) and len(listed) <= MAX_PEERS else [""]:
            match pair:
                case (Word() as name, str() as address):
                    agents[str(name)] = str(address)
                case _:
                    raise PeerError(f"the broker at {self._address} did not reply with a list of agents")
        return agents

    def forward(self, name: str, message: Message) -> Message:
        """The named agent's reply, fetched by the broker."""
        reply = self._request(Message("forward", from_=message.get("sender"), to=name, content=message))
        try:
            return Message.from_expression(reply.content)
        except MessageError as error:
            raise PeerError(f"the broker at {self._address} forwarded no reply: {error}") from None

    def _request(self, message: Message) -> Message:
        reply = self._transport.ask(self._address, message, timeout=self._timeout)
        if reply.performative in ("sorry", "error"):
            raise PeerError(f"the broker at {self._address} says {reply.get('comment') or reply.performative!r:.300}")
        return reply


def _covers(offer: Message, wanted: Message) -> bool:
    return offer.performative == wanted.performative and all(
        wanted.parameters.get(name) == value for name, value in offer.parameters.items()
    )


def _text(message: Message, name: str) -> str:
    value = message.get(name)
    if not isinstance(value, str) or len(show(value)) > MAX_ENTRY_CHARACTERS:
        raise MessageError(f"{message.performative} needs :{name}, of {MAX_ENTRY_CHARACTERS} characters at most")
    return value
