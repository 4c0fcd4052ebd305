"""`streamdet demo`."""

from typing import Annotated

import typer

lazy from streamdet.offline.demo.show import run_demo
lazy from streamdet.service.terminal import ready_kernels


def demo(
    seconds: Annotated[
        float, typer.Option(min=1, metavar="N", help="How long to plant faults for.")
    ] = 20,
) -> None:
    """Watch the worker catch faults in simulated sensors. Needs no Kafka, Java or network."""
    ready_kernels()
    run_demo(seconds)
