"""`picosla advise`."""

import math
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from picosla.cli.advise_cases import DEFAULT_DOMAIN, READING_OPTIONS, advise_on_cases, cases_options, open_cases
from picosla.cli.common import json_option, knowledge_option, progress_bar, report
from picosla.cli.run_options import Sectioned, given, size_options, table_options
from picosla.labels import labelled

if TYPE_CHECKING:
    from picosla.agents.advisor.advising import Advice
    from picosla.agents.advisor.knowledge import KnowledgeBase
    from picosla.agents.advisor.own_cases import Cases

_FREE_PORT = "0"


@click.command(cls=Sectioned)
@click.argument("source", metavar="[TABLE|RUN.sla|PROBLEMS.csv]", required=False)
@click.option("--iterations", type=int, help="The run's length; 0 for no end.  [default: the log's, or 2000]")
@click.option("--rate", help="The run's rate, in Hz or like 40kHz.  [default: the log's, or 2kHz]")
@click.option("--deadline", metavar="TIME", help="The longest that the run may take, like 500ms or 10min.")
@click.option("--max-regret", type=float, help="Say whether the run's regret is expected to stay under this.")
@size_options
@table_options
@click.option("--graded", is_flag=True, help="The table is read as a noisy voltage, at 200 Hz unless --rate says.")
@click.option("--simulate-noise", type=float, help="That voltage's noise, as a share of its range.  [default: 0.05]")
@click.option("--trials", type=int, metavar="RUNS", help="First sweep every method that the board can run.")
@knowledge_option
@click.option("--no-starter", is_flag=True, help="Use only your own cases.")
@cases_options
@click.option(
    "--serve",
    metavar="[ADDRESS]",
    is_flag=False,
    flag_value=_FREE_PORT,
    help="Answer other advisors, at HOST:PORT or PORT.  [default: a free port on loopback]",
)
@click.option(
    "--broker",
    metavar="[ADDRESS]",
    is_flag=False,
    flag_value=_FREE_PORT,
    help="Run the broker, which lists advisors. With a table or --serve, use the broker at this address.",
)
@click.option("--peer", "addresses", metavar="ADDRESS", multiple=True, help="An advisor to ask, with no broker.")
@click.option("--name", help="What the broker calls this advisor.")
@click.option("--token", envvar="PICOSLA_TOKEN", show_envvar=True, help="The shared secret, needed beyond loopback.")
@click.option(
    "--min-confidence", type=click.FloatRange(0, 1), default=0.7, help="Ask peers when less confident than this."
)
@click.option("--timeout", metavar="TIME", default="3s", help="How long to wait for peers.")
@json_option
def command(
    source: str | None,
    knowledge: Path | None,
    no_starter: bool,
    cases: Path | None,
    problems: tuple[str, ...],
    limits: tuple[str, ...],
    domain: str | None,
    serve: str | None,
    broker: str | None,
    addresses: tuple[str, ...],
    name: str | None,
    token: str | None,
    min_confidence: float,
    timeout: str,
    as_json: bool,
    **options: Any,
) -> None:
    """Say which scheme and rates to use on a plant, and how sure that is.

    The plant is a table, or the log of a run on it. The advice comes from similar cases: those that ship with
    picosla, and your own sweeps and runs.

    With --cases it advises on your own methods instead, for the problems in a CSV or in --problem.
    """
    from picosla.agents.advisor.advising import advise
    from picosla.agents.advisor.knowledge import KnowledgeBase
    from picosla.readers import units

    known, seconds = KnowledgeBase(knowledge, starter=not no_starter), units.seconds(timeout, "--timeout")
    if broker == _FREE_PORT and (source is not None or serve is not None):
        raise click.UsageError("--broker needs the broker's address here")
    reading = {key: options.pop(key) for key in READING_OPTIONS}
    own_methods = bool(cases or problems or domain)
    if stray := [*given(options)] if own_methods else ["limit"] * bool(limits):
        raise click.UsageError(f"--{stray[0].replace('_', '-')} is {'not' if own_methods else 'only'} for --cases")
    if not cases and any(reading.values()):
        raise click.UsageError(f"--{next(key for key in reading if reading[key])} needs --cases")
    table, domain = open_cases(cases, limit=" ".join(limits), **reading) if cases else None, domain or DEFAULT_DOMAIN
    if source is None and not problems and (serve is not None or broker is not None or not cases):
        if serve is None and broker is None:
            raise click.UsageError("name a table or a run's log, or give --cases, --serve or --broker")
        if stray := [*given(options), *["peer"] * bool(addresses), *["limit"] * bool(limits)]:
            raise click.UsageError(f"--{stray[0].replace('_', '-')} needs a table, a log or a problem")
        if own_methods and (serve is None or not table):
            raise click.UsageError("to answer others about your own methods, give both --cases and --serve")
        _listen(known, table, domain, serve, broker, name, token, as_json)
        return
    if serve is not None or name is not None:
        raise click.UsageError("--serve and --name are for answering others, so they take no table or problem")
    if own_methods and not (cases or broker or addresses):
        raise click.UsageError("give --cases to learn from, or a --peer or --broker to ask")

    peers = None
    if broker or addresses:
        from picosla.agents.advisor.peers import Peers
        from picosla.agents.kqml import TcpTransport

        transport = TcpTransport(token=token)
        for address in filter(None, (broker, *addresses)):
            transport.locate(address)
        peers = Peers(transport, broker=broker, addresses=addresses, knowledge=known, timeout=seconds)
    if own_methods:
        asking: dict[str, Any] = {"peers": peers, "domain": domain, "min_confidence": min_confidence}
        advise_on_cases(table, source, problems, limits, as_json=as_json, **asking)
        return
    assert source
    asked: dict[str, Any] = given(options) | {"knowledge": known, "peers": peers, "min_confidence": min_confidence}
    with progress_bar(None, "it") as bar:
        advice = advise(source, progress=bar.update, **asked)
    report(advice.to_json(), _describe(advice), as_json=as_json)


def _listen(
    known: "KnowledgeBase",
    cases: "Cases | None",
    domain: str,
    serve: str | None,
    broker: str | None,
    name: str | None,
    token: str | None,
    as_json: bool,
) -> None:
    """Serve until Ctrl-C or SIGTERM. Cases are read first, so that a fault in them is reported here."""
    from picosla.agents.advisor.peers import OFFER, answering, serving
    from picosla.agents.kqml import Broker, TcpTransport

    transport = TcpTransport(token=token)
    if serve is None:
        role, listening = "broker", serving(transport, Broker(transport), broker or _FREE_PORT)
    else:
        if cases:
            from picosla.agents.advisor import own_peers

            cases.advisor("")
            handler, offer = own_peers.answering(cases, domain), own_peers.offer(domain)
        else:
            known.experience()
            handler, offer = answering(known.experience), OFFER
        role, listening = "advisor", serving(transport, handler, serve, name=name, broker=broker, offer=offer)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), listening as server:
        rows = labelled({"Role": role, "Address": server.address})
        report({"role": role, "address": server.address}, rows, as_json=as_json)
        while not threading.Event().wait(1):  # Windows cannot interrupt an endless wait
            pass


def _describe(advice: "Advice") -> str:
    from picosla.readers.units import format_hertz, format_seconds

    top_rate = format_hertz(_three_digits(advice.top_rate_hz, math.floor))
    length = f"{_count(advice.iterations, 'iteration')} in {format_seconds(advice.expected_seconds or 0)}"
    rows = {
        "Plant": f"{advice.plant}, {advice.actions:,} actions",
        "Scheme": advice.scheme,
        "Parameters": advice.method.partition(" ")[2] or ("the defaults" if advice.parameters else "it has none"),
        "Platform": f"a Pico at {format_hertz(advice.rate_hz)}; it could reach {top_rate}"
        if advice.platform == "pico"
        else f"this computer at {format_hertz(advice.rate_hz)}",
        "Time": length if advice.iterations else "until you stop it",
        "Regret": _describe_regret(advice),
        "Confidence": f"{advice.confidence:.0%} that this is within 10% of the best method's regret",
        "Ruled out": "\n".join(advice.ruled_out.values()),
        "Rests on": _describe_cases(advice),
        "Peers": advice.peers and _describe_peers(advice.peers),
        "To check": advice.sweep
        and f"a sweep of {advice.sweep['runs']:,} runs would take about "
        f"{format_seconds(_three_digits(advice.sweep['predicted_seconds']))} here (threads: {advice.sweep['workers']})",
        "Note": "\n".join(advice.notes),
        "Command": advice.command,
    }
    return labelled(rows)


def _describe_regret(advice: "Advice") -> str | None:
    if advice.expected_regret is None or advice.regret_range is None or not advice.chance_regret:
        return None
    regrets = (advice.expected_regret, *advice.regret_range, advice.chance_regret)
    expected, low, high, chance = (f"{_three_digits(regret):,.15g}" for regret in regrets)
    spread = (
        f"with an 80% interval of {low} to {high}"
        if advice.rehearsed
        else f"and {low} to {high} for four plants in five"
    )
    return f"about {expected}, {spread}; random actions would give {chance}"


def _describe_cases(advice: "Advice") -> str:
    if advice.rehearsed:
        regrets = (f"  {method}: {_three_digits(regret):,.15g}" for method, regret in advice.rehearsed.items())
        return "\n".join(
            [f"{_count(advice.experience, 'simulated run')} of each method, with these mean regrets:", *regrets]
        )
    if not advice.experience and advice.expected_regret is None and advice.confidence:
        return ""
    heading = _count(advice.experience, "similar case")
    if advice.source != "local":
        heading += f" known to {advice.source}"
    if advice.similar_cases:
        heading += "; the nearest (actions × iterations), and what did best:"
    cases = (
        f"  {case['plant']}, {case['actions']:,} × {case['iterations']:,}: {case['best_method']}"
        for case in advice.similar_cases
    )
    return "\n".join([heading, *cases])


def _describe_peers(peers: dict[str, Any]) -> str:
    answers = [
        f"{name}: {said['method']}, {said['confidence']:.0%} from {_count(said['experience'], 'case')}, "
        f"reasonableness {said['reasonableness']:.2f}"
        for name, said in peers["answers"].items()
    ]
    silent = [f"{name}: {why}" for name, why in peers["silent"].items()]
    return "\n".join(["asked only those likely to know" if peers["routed"] else "asked all", *answers, *silent])


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _three_digits(value: float, rounding: Callable[[float], int] = round) -> float:
    unit = 10.0 ** (math.floor(math.log10(value or 1)) - 2)
    return rounding(value / unit) * unit
