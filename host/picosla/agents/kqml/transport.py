"""The base of all transports (reply labels, time-outs, asking many peers at once), and the in-process transport."""

import itertools
import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

from picosla.agents.kqml.messages import Message, parse
from picosla.agents.kqml.syntax import MessageError, Word
from picosla.errors import InputError, PicoslaError

DEFAULT_TIMEOUT = 5.0
MAX_PEERS = 256

Handler = Callable[[Message], Message | None]

_log = logging.getLogger(__name__)


class PeerError(PicoslaError):
    """A peer that is absent, too slow, or not speaking KQML."""


@dataclass(frozen=True)
class Server:
    """A handler that can be reached at `address` until it is closed."""

    address: str
    close: Callable[[], None]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def respond(handler: Handler, message: Message) -> Message | None:
    """The reply that the sender is owed, if any. A handler's failure becomes an `error` and stops nothing."""
    try:
        reply = handler(message) or message.sorry()
        if not reply.answers(message):
            reply = reply.replace(in_reply_to=message.get("reply-with"))
        str(reply)
    except PicoslaError as error:
        reply = message.error(str(error))
    except Exception as error:
        _log.debug("a handler failed on %r", message, exc_info=True)
        reply = message.error(f"the agent failed with {type(error).__name__}")
    return reply if message.expects_reply else None


class Transport(ABC):
    """Carries messages to handlers. Safe to share between threads."""

    def __init__(self, *, trace: Callable[[Message], None] | None = None) -> None:
        self.sent = 0
        self._trace = trace or (lambda message: None)
        self._labels = itertools.count(1)
        self._lock = threading.Lock()

    @abstractmethod
    def serve(self, handler: Handler, address: str) -> Server:
        """Give the messages for `address` to `handler`, which may be called from several threads at once."""

    @abstractmethod
    def _exchange(self, address: str, message: Message, deadline: float) -> Message | None:
        """Deliver the message, and return the reply if it expects one."""

    def ask(self, address: str, message: Message, *, timeout: float = DEFAULT_TIMEOUT) -> Message:
        """The peer's reply, or `PeerError` within `timeout` seconds."""
        reply = self.ask_all([address], message, timeout=timeout)[address]
        if isinstance(reply, PeerError):
            raise reply
        return reply

    def ask_all(
        self, addresses: Iterable[str], message: Message, *, timeout: float = DEFAULT_TIMEOUT
    ) -> dict[str, Message | PeerError]:
        """Ask all at once. Within `timeout` seconds, each address has a reply or an error, in the order given."""
        if not message.expects_reply:
            message = message.replace(reply_with=Word(f"q{next(self._labels)}"))
        outcomes = self._send(list(dict.fromkeys(addresses)), message, timeout)
        return {address: outcome or PeerError(f"{address} gave no reply") for address, outcome in outcomes.items()}

    def tell(self, address: str, message: Message, *, timeout: float = DEFAULT_TIMEOUT) -> None:
        """Deliver a message that wants no reply."""
        outcome = self._send([address], message.replace(reply_with=None), timeout)[address]
        if isinstance(outcome, PeerError):
            raise outcome

    def _send(self, addresses: list[str], message: Message, timeout: float) -> dict[str, Message | PeerError | None]:
        if len(addresses) > MAX_PEERS:
            raise InputError(f"at most {MAX_PEERS} peers can be asked at once, not {len(addresses):,}")
        if not 0 < timeout <= threading.TIMEOUT_MAX:
            raise InputError(f"the time-out must be a positive number of seconds, not {timeout!r}")
        str(message)  # a message past the limits is the caller's fault, not a peer's
        deadline = time.monotonic() + timeout
        outcomes: dict[str, Message | PeerError | None] = {}

        def call(address: str) -> None:
            try:
                reply = self._exchange(address, message, deadline)
                if reply is not None and not reply.answers(message):
                    raise MessageError(f"its reply has the wrong :in-reply-to ({reply.get('comment')!r:.200})")
                outcomes[address] = reply
            except TimeoutError:
                pass
            except (PicoslaError, OSError, UnicodeError) as error:
                outcomes[address] = PeerError(f"{address}: {getattr(error, 'strerror', None) or error}")

        # Daemon threads, not a pool: a name look-up or a handler that hangs must not hold the caller, even at exit.
        threads = [threading.Thread(target=call, args=(address,), daemon=True) for address in addresses]
        with self._lock:
            self.sent += len(threads)
        for thread in threads:
            self._trace(message)
            thread.start()
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
        settled = {a: outcomes.get(a, PeerError(f"{a} did not answer within {timeout:g} s")) for a in addresses}
        for outcome in settled.values():
            if isinstance(outcome, Message):
                self._trace(outcome)
        return settled


class LocalTransport(Transport):
    """Agents in one process, each at a name. Messages are printed and parsed, so the limits are those of TCP."""

    def __init__(self, *, trace: Callable[[Message], None] | None = None) -> None:
        super().__init__(trace=trace)
        self._handlers: dict[str, Handler] = {}

    def serve(self, handler: Handler, address: str) -> Server:
        with self._lock:
            if address in self._handlers:
                raise InputError(f"an agent is already at {address!r}")
            self._handlers[address] = handler

        def close() -> None:
            if self._handlers.get(address) is handler:
                del self._handlers[address]

        return Server(address, close)

    def _exchange(self, address: str, message: Message, deadline: float) -> Message | None:
        handler = self._handlers.get(address)
        if handler is None:
            raise PeerError("no agent is there")
        reply = respond(handler, parse(str(message)))
        return reply and parse(str(reply))
