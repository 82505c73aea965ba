import contextlib
import itertools
import socket
import threading
import time

import pytest
from kqml import KQMLPerformative, KQMLReader

from picosla.agents.kqml import Broker, Directory, LocalTransport, Message, PeerError, TcpTransport
from picosla.errors import InputError

QUESTION = Message("ask-one", sender="me", ontology="plants", content="hello")


def echo(message):
    return message.reply("tell", content=message.content, saw=list(message.parameters))


def connect(server):
    return socket.create_connection(TcpTransport().locate(server.address), 5)


@pytest.fixture(params=[LocalTransport, TcpTransport])
def network(request):
    transport, names = request.param(), itertools.count()
    with contextlib.ExitStack() as stack:

        def serve(handler):
            address = "0" if request.param is TcpTransport else f"agent{next(names)}"
            return stack.enter_context(transport.serve(handler, address))

        yield transport, serve


@contextlib.contextmanager
def raw_peer(chunks):
    def talk():
        with contextlib.suppress(OSError), listener.accept()[0] as link:
            link.recv(4096)
            for chunk in chunks:
                link.sendall(chunk)
                time.sleep(0.01)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=talk, daemon=True).start()
        yield str(listener.getsockname()[1])


def test_replies_silence_and_failure(network):
    transport, serve = network
    assert transport.ask(serve(echo).address, QUESTION).content == "hello"
    assert transport.ask(serve(lambda message: None).address, QUESTION).performative == "sorry"
    assert transport.ask(serve(lambda message: 1 / 0).address, QUESTION).performative == "error"
    assert transport.sent == 3


def test_peers_are_asked_at_once(network):
    transport, serve = network
    together = threading.Barrier(4, timeout=5)
    servers = [serve(lambda message: (together.wait(), echo(message))[1]) for _ in range(4)]
    replies = transport.ask_all([server.address for server in servers], QUESTION)
    assert [reply.performative for reply in replies.values()] == ["tell"] * 4


def test_the_broker(network):
    transport, serve = network
    broker, agent = serve(Broker(transport)), serve(echo)
    directory = Directory(transport, broker.address)
    with pytest.raises(PeerError, match="register first"):
        directory.advertise("solar", Message("ask-one"))
    directory.register("solar", agent.address)
    directory.advertise("solar", Message("ask-one", ontology="plants"))
    assert directory.recommend(QUESTION) == {"solar": agent.address}
    assert directory.recommend(QUESTION.replace(ontology="other")) == {}
    assert directory.forward("solar", QUESTION).content == "hello"
    assert transport.ask(broker.address, Message("recommend-one", content=QUESTION)).content[0] == "solar"
    assert transport.ask(broker.address, Message("broker-one", content=QUESTION)).get("from") == "solar"
    directory.unregister("solar")
    with pytest.raises(PeerError, match="not registered"):
        directory.forward("solar", QUESTION)


def test_slow_dead_and_babbling_peers_cost_one_time_out():
    transport = TcpTransport()
    with (
        transport.serve(echo) as good,
        raw_peer(itertools.chain([b"(tell :content ("], itertools.repeat(b"a "))) as endless,
        raw_peer([b"\xff\xfe"]) as noise,
        raw_peer([b"(tell :in-reply-to other)"]) as mislabelled,
        raw_peer([]) as rude,
        socket.socket() as dead,
    ):
        dead.bind(("127.0.0.1", 0))
        started = time.monotonic()
        bad = [endless, noise, mislabelled, rude, str(dead.getsockname()[1])]
        replies = transport.ask_all([*bad, good.address], QUESTION, timeout=1)
        assert time.monotonic() - started < 3
    assert replies.pop(good.address).content == "hello"
    assert all(isinstance(reply, PeerError) for reply in replies.values())


@pytest.mark.parametrize("address", ["0.0.0.0:0", "[::]:0", "192.0.2.1:7000", "example.invalid:7000"])
def test_other_addresses_are_refused_without_a_token(address, monkeypatch):
    for name in ("socket", "create_connection", "getaddrinfo"):
        monkeypatch.setattr(socket, name, None)
    with pytest.raises(InputError, match="shared token"):
        TcpTransport(token="").serve(echo, address)
    with pytest.raises(PeerError, match="shared token"):
        TcpTransport().ask(address, QUESTION)


def test_the_token_is_required_and_shown_to_nobody():
    traced = []
    with TcpTransport(token="sésame").serve(echo) as server:
        assert server.address.startswith("127.0.0.1:")
        for token in (None, "wrong"):
            assert "token" in TcpTransport(token=token).ask(server.address, QUESTION).get("comment")
        reply = TcpTransport(token="sésame", trace=traced.append).ask(server.address, QUESTION)
    assert reply.content == "hello"
    assert "token" not in reply.get("saw")
    assert len(traced) == 2
    assert "sésame" not in str(traced)


def test_connections_are_bounded_and_idle_ones_dropped():
    with TcpTransport(max_connections=1, patience=1).serve(echo) as server, connect(server) as idle:
        with pytest.raises(PeerError):
            TcpTransport().ask(server.address, QUESTION)
        assert idle.recv(1) == b""
        assert TcpTransport().ask(server.address, QUESTION).content == "hello"


def test_pykqml_as_a_client():
    with TcpTransport().serve(echo) as server, connect(server) as link, link.makefile("rb") as stream:
        link.sendall(KQMLPerformative.from_string("(ask-one :content (a b) :reply-with q7)").to_string().encode())
        reply = KQMLReader(stream).read_performative()
    assert (reply.head(), reply.gets("in-reply-to"), reply.get("content").to_string()) == ("tell", "q7", "(a b)")
