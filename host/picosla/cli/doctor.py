"""`picosla doctor`."""

import sys
from pathlib import Path

import click

from picosla.cli.common import json_option, notice, report
from picosla.cli.run_options import port_options


@click.command()
@port_options()
@click.option("--self-test", is_flag=True, help="Drive pins: run the closed loop through a wire from GP0 to GP17.")
@json_option
def command(port: str, image: Path | None, self_test: bool, as_json: bool) -> None:
    """Say what is wrong with the set-up, and the cure.

    It checks the port, the versions and the firmware's files, and measures the link and the top rate. Without
    --self-test it drives no pin, and leaves a running board or a held latch alone. The exit status is 1 if
    there is a fault.
    """
    from picosla.maintenance.doctor import doctor

    if self_test:
        notice("The self-test will drive GP0, GP16 and GP18, and let go of any latch that the board holds.")
    diagnosis = doctor(port, image=image, self_test=self_test)
    report(diagnosis.to_json(), str(diagnosis), as_json=as_json)
    sys.exit(0 if diagnosis.ok else 1)
