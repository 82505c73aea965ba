"""KQML (the specification of June 1993) between agents: messages, two transports and a broker. See docs/kqml.md."""

from picosla.agents.kqml.broker import Broker, Directory
from picosla.agents.kqml.messages import Message, parse
from picosla.agents.kqml.syntax import MAX_BYTES, MAX_DEPTH, Expression, MessageError, Quoted, Word, number
from picosla.agents.kqml.tcp import TcpTransport
from picosla.agents.kqml.transport import Handler, LocalTransport, PeerError, Server, Transport

__all__ = [
    "MAX_BYTES",
    "MAX_DEPTH",
    "Broker",
    "Directory",
    "Expression",
    "Handler",
    "LocalTransport",
    "Message",
    "MessageError",
    "PeerError",
    "Quoted",
    "Server",
    "TcpTransport",
    "Transport",
    "Word",
    "number",
    "parse",
]
