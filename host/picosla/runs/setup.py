"""The commands that load a planned run onto a board."""

import math
from typing import Any

from picosla.board.link import Message, upload_commands
from picosla.runs.loading import config_of, is_stepped, regions_of
from picosla.runs.settings import Settings
from picosla.runs.timing import learning_us
from picosla_fw.protocol import PROTOCOL


def setup_commands(settings: Settings, **extra_config: Any) -> list[Message]:
    """All that precedes `start`."""
    if is_stepped(settings):
        extra_config["learning_us"] = math.ceil(learning_us(settings)[1])
        extra_config["hurries"] = settings.wishes.rate_hz is not None or settings.wishes.settle is None
    load = {"do": "load", "protocol": PROTOCOL, "config": config_of(settings) | extra_config}
    return [load, *upload_commands(regions_of(settings))]
