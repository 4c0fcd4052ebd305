"""Compiles or loads the kernels ahead of their use."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from streamdet.config.input import InputSettings
from streamdet.config.job import Settings
from streamdet.core.commands import Example
from streamdet.core.records import Batch, Fields
from streamdet.detection import control
from streamdet.detection.runtime import jit
from streamdet.detection.runtime.hashing import hash_texts
from streamdet.detection.visit import is_crowd
from streamdet.detection.walk import walk
from streamdet.engine.engine import Engine
from streamdet.engine.wall_silence import WallWatch
from streamdet.state import frame


def kernels_cached(for_worker: bool = False) -> bool:
    return jit.is_cached(control.end if for_worker else walk)


def warm_kernels(for_worker: bool = False) -> None:
    """A worker also needs those of commands and of its clock, so that neither stalls it."""
    with _without_collections():
        _call_kernels(for_worker)


@contextmanager
def _without_collections() -> Iterator[None]:
    """A compile makes millions of objects that stay, and searching them takes an eighth of it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _call_kernels(for_worker: bool) -> None:
    settings = Settings(input=InputSettings(key="key"))
    engine = Engine(settings, Fields(("x",)), memory_bytes=2**20)
    engine.process(Batch(np.sin(np.arange(80.0))[:, None], np.arange(80), keys=["a"] * 80))
    engine.pool.newcomers(hash_texts(["a"]))
    Engine.restore(frame.unpack(engine.to_bytes()), settings)
    if not for_worker:
        return
    engine.teacher.teach("", "fault", [Example(key="a", numbers={"x": 9.0})])
    WallWatch().look(engine, 0.0, 0.0)
    control.miss(engine.pool.arrays, 1, 0, 0)
    engine.pool.retire([1])
    is_crowd(0, 0)
    control.end(engine.pool.arrays, 1, 0, 0)
