"""The named words at the start of the arena. Viper reaches the first 32 of a pointer fastest."""

from picosla_fw.dialect import const

# The loop's words, at the arena's address.
COUNT = const(0)  # iterations learned from, wrapping at COUNT_MASK; the kernel owns it
LIMIT = const(1)  # the count at which the kernel waits; the main loop owns it
BATCH = const(2)  # most iterations in one call
SOURCE = const(3)  # where responses come from: one of FROM_* below
RING = const(4)  # offset of the ring of records
RING_MASK = const(5)  # its capacity in records, less one
WIDTH = const(6)  # log2 of the bytes in a record
BANK = const(7)  # offset of the bank in use
FIRST_BANK = const(8)
BANKS_END = const(9)
NOISE_MASK = const(10)  # 2^noise_bits - 1
UNTIL_SWITCH = const(11)  # iterations left on this bank; 0 is for ever
NEXT_STAY = const(12)  # offset of the word that reloads UNTIL_SWITCH
STAY_STEP = const(13)  # 4 to walk a list of stays, 0 to repeat one
READING = const(14)  # the reading given with FROM_CALLER
LOW = const(15)  # the reading at the bottom of the range
SPAN = const(16)  # the width of the range
SPAN_SCALE = const(17)  # FULL_SCALE / SPAN, with 15 bits of fraction
FLIP = const(18)  # FULL_SCALE to maximise the reading, else 0
AVERAGE = const(19)  # conversions in an ADC reading
AVERAGE_SCALE = const(20)  # turns their sum into a reading, with 12 bits of fraction
MISSED = const(21)  # ticks missed up to the latest strobe, wrapping at COUNT_MASK
QUEUED = const(22)  # records handed to DMA; its interrupt owns this and the next
STARVED = const(23)  # 1 while DMA has nothing to send, and so will not interrupt
CHANNEL = const(24)  # the DMA channel's number
FIRST = const(25)  # the count at which the run began
AUTOMATON = const(128)  # offset of the automaton

COUNT_BITS = const(28)
COUNT_MASK = const((1 << COUNT_BITS) - 1)

FROM_TABLE = const(0)
FROM_GPIO = const(1)
FROM_ADC = const(2)
FROM_CALLER = const(3)
FROM_RECORDS = const(4)  # a replay: the ring already holds the actions and responses

# The automaton's words, at AUTOMATON. They and the scheme's memory are all that is learned, and saved.
XORSHIFT = const(0)
WEYL = const(1)
ACTION = const(2)  # chosen, and not yet answered
ACTIONS = const(3)
LEAVES = const(4)  # ACTIONS, rounded up to a power of two
DEAD = const(5)  # offset from the automaton of a bit for each node with no allowed action; 0 if none is excluded
OWN = const(6)  # a scheme numbers its own words from here
MEMORY = const(512)  # offset from the automaton of the scheme's memory

# A hint, one byte an action, tells a scheme what is known before it starts.
EXCLUDED = const(0)  # any other hint is 1 + 254 × the penalty expected
FAVOURITE_HINT = const(1)
NO_OPINION = const(128)
