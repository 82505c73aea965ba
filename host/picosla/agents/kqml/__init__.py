"""KQML (the specification of June 1993) between agents: messages, two transports and a broker.

Messages. An expression is a `Word`, a `str` (a quoted string), a tuple of expressions or a `Quoted`. Numbers and lists
may be given too: they become words and tuples, and `number(word)` reads one back. Content is never evaluated.

    question = Message("ask-one", ontology="plants", content=(Word("best"), 0.5, "any text"))
    question.performative, question.content, question.get("ontology"), question.replace(sender="me")
    question.reply("tell", content=...), question.sorry("no experience"), question.error("why")
    parse(str(question)) == question                  # MessageError, if malformed or past MAX_BYTES or MAX_DEPTH

Transports. `LocalTransport()` (addresses are any names) and `TcpTransport(token=None)` ("HOST:PORT" or "PORT") have
the same methods. Both take `trace=`, a function that is given each message sent and each reply, and count in `.sent`.

    with transport.serve(handler, address) as server:         # handler(message) -> Message | None, on any thread
        reply = transport.ask(server.address, question, timeout=2)                 # or PeerError
        replies = transport.ask_all(addresses, question, timeout=2)                # {address: Message | PeerError}
        transport.tell(server.address, Message("tell", content="no reply wanted"))

`ask` adds a `:reply-with` and accepts only the matching `:in-reply-to`. `sorry` and `error` are replies like any
other. The time-out covers the whole call, however many peers there are and whatever they do. A handler that returns
None answers `sorry`; one that raises answers `error`. Over TCP, `serve(handler)` takes a free port of 127.0.0.1.
Serving on, or calling, anything but loopback needs the shared token.

Broker. `Broker(transport)` is a handler, and `Directory` is its client:

    with transport.serve(Broker(transport), address) as broker:
        directory = Directory(transport, broker.address, timeout=2)
        directory.register("solar", server.address)
        directory.advertise("solar", Message("ask-one", ontology="plants"))
        directory.recommend(question)                 # {"solar": server.address}
        directory.forward("solar", question)          # the reply, by way of the broker
        directory.unregister("solar")
"""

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
