"""KQML over TCP: a connection carries one message, as UTF-8, and its reply."""

import codecs
import contextlib
import hmac
import ipaddress
import os
import socket
import socketserver
import threading
import time
from collections.abc import Callable
from typing import Any

from picosla.agents.kqml.messages import Message
from picosla.agents.kqml.syntax import MessageError, Reader
from picosla.agents.kqml.transport import DEFAULT_TIMEOUT, Handler, PeerError, Server, Transport, respond
from picosla.errors import InputError

LOOPBACK = "127.0.0.1"
MAX_CONNECTIONS = 64


class TcpTransport(Transport):
    """Addresses are "HOST:PORT", "[IPv6]:PORT", or "PORT" on loopback.

    With a `token`, every message sent carries it as `:token` and every message served must. It is not encrypted.
    A caller has `patience` seconds to deliver its message. Callers past `max_connections` are hung up on.
    """

    def __init__(
        self,
        *,
        token: str | None = None,
        trace: Callable[[Message], None] | None = None,
        max_connections: int = MAX_CONNECTIONS,
        patience: float = DEFAULT_TIMEOUT,
    ) -> None:
        super().__init__(trace=trace)
        self._token = token or None
        self._max_connections = max_connections
        self._patience = patience

    def serve(self, handler: Handler, address: str = "0") -> Server:
        """Listen in the background. Port 0 takes a free port, which the server's address then names."""
        host, port = self.locate(address)
        try:
            listener = _Listener(host, port, lambda link: self._attend(link, handler), self._max_connections)
        except (OSError, UnicodeError) as error:
            raise InputError(f"cannot listen on {address}: {getattr(error, 'strerror', None) or error}") from None
        threading.Thread(target=listener.serve_forever, args=(0.05,), daemon=True).start()

        def close() -> None:
            listener.shutdown()
            listener.server_close()

        return Server(f"{f'[{host}]' if ':' in host else host}:{listener.server_address[1]}", close)

    def locate(self, address: str) -> tuple[str, int]:
        """The host and port, if this transport may use them. Nothing is looked up or opened."""
        host, _, port = address.strip().rpartition(":")
        host = LOOPBACK if host.lower() in ("", "localhost") else host.strip("[]")
        if not (port.isascii() and port.isdigit() and len(port) <= 5 and int(port) < 1 << 16):
            raise InputError(f"an address is HOST:PORT or PORT, not {address[:80]!r}")
        if self._token is None and not _is_loopback(host):
            raise InputError(f"{host[:80]!r} is not a loopback address, so it needs a shared token")
        return host, int(port)

    def _exchange(self, address: str, message: Message, deadline: float) -> Message | None:
        with socket.create_connection(self.locate(address), _left(deadline)) as link:
            _write(link, message.replace(token=self._token), deadline)
            return _read(link, deadline) if message.expects_reply else None

    def _attend(self, link: socket.socket, handler: Handler) -> None:
        with contextlib.suppress(OSError, PeerError, MessageError):
            try:
                message = _read(link, time.monotonic() + self._patience)
            except (MessageError, UnicodeError) as error:
                reply: Message | None = Message("error", comment=str(error))
            else:
                reply = respond(handler if self._admits(message) else _refuse, message.replace(token=None))
            if reply is not None:
                _write(link, reply, time.monotonic() + self._patience)

    def _admits(self, message: Message) -> bool:
        offered = message.get("token")
        return self._token is None or (
            isinstance(offered, str) and hmac.compare_digest(_encode(offered), _encode(self._token))
        )


class _Listener(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = os.name != "nt"  # there it would let a second server take a port that is in use
    request_queue_size = MAX_CONNECTIONS

    def __init__(self, host: str, port: int, attend: Callable[[socket.socket], None], limit: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._attend = attend
        self._free = threading.BoundedSemaphore(limit)
        super().__init__((host, port), socketserver.BaseRequestHandler)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._free.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            self._attend(request)
        finally:
            self._free.release()


def _refuse(message: Message) -> Message:
    return message.error("the shared token is missing or wrong")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _left(deadline: float) -> float:
    left = deadline - time.monotonic()
    if left <= 0:
        raise TimeoutError
    return left


def _encode(text: str) -> bytes:
    return text.encode(errors="replace")


def _write(link: socket.socket, message: Message, deadline: float) -> None:
    link.settimeout(_left(deadline))
    link.sendall(_encode(f"{message}\n"))


def _read(link: socket.socket, deadline: float) -> Message:
    reader, decoder = Reader(), codecs.getincrementaldecoder("utf-8")()
    while True:
        link.settimeout(_left(deadline))
        data = link.recv(1 << 16)
        if not data:
            raise PeerError("it hung up before a whole message")
        if (expression := reader.feed(decoder.decode(data))) is not None:
            return Message.from_expression(expression)
