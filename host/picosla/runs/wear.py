"""How long a Pico's flash lasts under `--save-every`."""

import logging
import math

from picosla.runs.settings import Settings
from picosla.runs.timing import layout_of
from picosla_fw.history_format import LEAST_WRITE_GAP_S

_LOG = logging.getLogger(__name__)
_SECTOR_BYTES = 4096
_DAY_S = 86_400
_LIFE_WANTED_S = 3650 * _DAY_S
# A sector's rated life, times the sectors that littlefs spreads its writes over, less the most that the history takes.
_ERASES = 100_000 * 290 - 1.1 * _LIFE_WANTED_S / LEAST_WRITE_GAP_S


def warn_of_wear(settings: Settings) -> None:
    """Speaks up if saving at this pace would not last ten years, unless the run is too short to matter."""
    if not settings.save_every:
        return
    sectors = math.ceil(layout_of(settings).regions["learned"][1] / _SECTOR_BYTES) + 1  # and one for the folder
    saves = _ERASES / sectors
    life_s = saves * settings.save_every / settings.rate_hz
    brief = 0 < settings.iterations / settings.save_every < saves / 10_000
    if life_s < _LIFE_WANTED_S and not brief:
        _LOG.warning(
            "Saving this often would wear the board's flash out in about %s days; --save-every %ds lasts ten years.",
            f"{math.ceil(life_s / _DAY_S):,}",
            math.ceil(_LIFE_WANTED_S / saves),
        )
