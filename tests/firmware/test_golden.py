"""A scheme may choose other actions only under a new revision, since logs and saved state name the revision."""

import hashlib

import numpy as np
import pytest

import picosla
from picosla.schemes import LEARNING_SCHEMES, SCHEMES

# A digest of the runs below, by scheme and revision. Add a line for a new revision; never change one.
GOLDEN = {
    ("adaptive", 1): "c776e48770984d71",
    ("adaptive", 2): "21a8f29f16f119ee",
    ("lri", 1): "6b619231f817c7f7",
    ("lrp", 1): "40cd3f1304ce3e9b",
    ("pursuit", 1): "c681fbb03a4d662d",
}


def runs_of(scheme):
    common = {"scheme": scheme, "port": "emulator", "iterations": 3000, "seed": 1}
    yield picosla.run(plant="adc", simulate="neville", switch_every=1500, rate=200, exclude=9, **common)
    if SCHEMES[scheme].kernel:
        yield picosla.run("neville", switch_every=1500, noise_bits=4, **common)
        yield picosla.run(np.arange(1000) * 0.618 % 1, exclude="3-90", prior=np.linspace(0, 1, 1000), **common)


@pytest.mark.parametrize("scheme", [name for name in LEARNING_SCHEMES if name != "track"])
def test_a_scheme_that_chooses_otherwise_has_a_new_revision(scheme):
    digest = hashlib.sha256(b"".join(run.actions.astype("<u2").tobytes() for run in runs_of(scheme))).hexdigest()[:16]
    assert GOLDEN.get((scheme, SCHEMES[scheme].revision)) == digest, f"raise the revision, and add {digest} to GOLDEN"
