"""What a table knows of an axis besides its coordinates."""

import re
from dataclasses import dataclass

from picosla.readers.headers import name_and_unit

_FLAG = re.compile(r"[;,]\s*(log|relays)\s*$", re.IGNORECASE)


@dataclass(frozen=True)
class AxisLabel:
    name: str
    unit: str = ""
    log: bool = False  # its values matter by ratio
    relays: bool = False  # each bit of its index switches a relay

    @classmethod
    def parse(cls, text: str) -> "AxisLabel":
        """Read a label such as "L (µH); log; relays"."""
        flags = set()
        while flag := _FLAG.search(text):
            text = text[: flag.start()]
            flags.add(flag[1].lower())
        return cls(*name_and_unit(text.strip()), log="log" in flags, relays="relays" in flags)

    @property
    def heading(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name

    def __str__(self) -> str:
        return self.heading + "; log" * self.log + "; relays" * self.relays
