"""The chips and boards that picosla knows: their boot drives, and their builds of MicroPython."""

from dataclasses import dataclass

from picosla.errors import BoardError

RELEASE = "20260406-v1.28.0"  # of the images that picosla downloads


@dataclass(frozen=True)
class Microcontroller:
    name: str
    boot_drive: str  # the drive's label, which is also the Board-ID in its INFO_UF2.TXT
    uf2_family: int
    oldest_micropython: tuple[int, int]
    image_sha256: str  # of the official image for its plain board, the one with no radio
    build: str  # MicroPython's name for that board

    @property
    def image_name(self) -> str:
        return f"{self.build}-{RELEASE}.uf2"

    @property
    def image_url(self) -> str:
        return f"https://micropython.org/resources/firmware/{self.image_name}"

    def download_page(self, *, wireless: bool = False) -> str:
        return f"https://micropython.org/download/{self.build}{'_W' * wireless}"


RP2040 = Microcontroller(
    name="RP2040",
    boot_drive="RPI-RP2",
    uf2_family=0xE48BFF56,
    oldest_micropython=(1, 25),
    image_sha256="00aedb8431ebea83b470ef909509f16432c5b1b43e8f6eaf015f6f9560bc8152",
    build="RPI_PICO",
)
RP2350 = Microcontroller(
    name="RP2350",
    boot_drive="RP2350",
    uf2_family=0xE48BFF59,
    oldest_micropython=(1, 24),
    image_sha256="e65ad62ae886a4f56da8ef2c07904fe504b92de69e5ae6489acf881bcf30b6ae",
    build="RPI_PICO2",
)
CHIPS = (RP2040, RP2350)
RISC_V_FAMILY = 0xE48BFF5A  # of a UF2 image for an RP2350's other pair of cores
UNKNOWN = "picosla runs on the RP2040 and the RP2350, as on a Pico, Pico W, Pico 2 or Pico 2 W"


def chip_of(machine: str) -> Microcontroller:
    """From MicroPython's description of a board, such as "Raspberry Pi Pico2 with RP2350"."""
    for chip in CHIPS:
        if chip.name in machine:
            return chip
    raise BoardError(f"this board is a {machine}; {UNKNOWN}")


def image_source(machine: str) -> str:
    """Where to get the image for the board that MicroPython describes so."""
    if not machine.startswith("Raspberry Pi Pico"):
        return "https://micropython.org/download"
    return chip_of(machine).download_page(wireless=" W " in machine)
