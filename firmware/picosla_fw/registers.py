"""The addresses of the registers that hardware.py uses, for each chip that picosla knows.

They come from the RP2040's and the RP2350's datasheets. Nothing may be written on any other chip.
"""

from picosla_fw.dialect import const

# These are the same on both chips. In viper a literal of 2³⁰ or more is an object, so an interrupt handler
# makes an address by shifting a row, which is the address divided by 16.
DMA_ROW = const(0x5000000)
PIO_ROW = const(0x5030000)  # PIO1
SCRATCH_ROW = const(0xD000008)  # an interpolator's two accumulators, which MicroPython does not use
RESET_MARK = const(0xD0000088)  # the same interpolator's first base
PIO_PADOUT = const(0x5030003C)
LATCH_EXECCTRL = const(0x50300114)  # of PIO1's last state machine
GPIO_OUT = const(0xD0000010)
USB_INTERRUPT_ENABLES = const(0x50110090)
INTERRUPT_ENABLE = const(0xE000E100)  # these three have a bit for each interrupt
INTERRUPT_DISABLE = const(0xE000E180)
INTERRUPT_FORGET = const(0xE000E280)
VECTOR_TABLE = const(0xE000ED08)  # holds the address of the table of handlers, which the Pico SDK keeps in RAM
INTERRUPT_PRIORITIES = const(0xE000E400)  # a byte for each interrupt

REASON = const(0x08)  # after WATCHDOG_CTRL
SCRATCH = const(0x0C)
CLEAR = const(0x3000)  # added to a peripheral's address, it makes each 1 that is written clear that bit


class RP2040:
    GPIO_OUT_XOR = 0xD000001C
    GPIO_OE_SET = 0xD0000024
    GPIO_CTRL = 0x40014004  # GP0's, then every eighth byte
    PADS = 0x4001C004  # GP0's, then every fourth byte
    PAD_ISOLATED = 0  # its pads are never isolated
    WATCHDOG_CTRL = 0x40058000
    CHIP_RESET = 0x40064008
    RESET_CAUSES = ((8, "power"), (16, "run-pin"), (20, "debugger"))  # its bits; a brown-out shows as "power"
    ADC = 0x4004C000
    PIO_INTERRUPT_SOURCES = 0x50300138  # IRQ1_INTE of PIO1
    PIO_INTERRUPT = 10  # PIO1's second, which MicroPython does not use
    DMA_INTERRUPT = 11


class RP2350:
    GPIO_OUT_XOR = 0xD0000028
    GPIO_OE_SET = 0xD0000038
    GPIO_CTRL = 0x40028004
    PADS = 0x40038004
    PAD_ISOLATED = 1 << 8
    WATCHDOG_CTRL = 0x400D8000
    CHIP_RESET = 0x4010002C
    RESET_CAUSES = ((16, "power"), (17, "brown-out"), (18, "run-pin"), (19, "debugger"), (26, "glitch"))
    ADC = 0x400A0000
    PIO_INTERRUPT_SOURCES = 0x5030017C
    PIO_INTERRUPT = 18
    DMA_INTERRUPT = 10


CHIPS = {"RP2040": RP2040, "RP2350": RP2350}
