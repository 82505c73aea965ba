"""The simulated exchange as a FILE.py plant, for `--port emulator`."""

from picosla.examples.telephone import Exchange

exchange = Exchange()
route = 0


def apply(action):
    global route
    route = action


def measure():
    return float(exchange.is_blocked(route))
