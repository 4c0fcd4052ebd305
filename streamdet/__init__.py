"""Explained outliers from streams of vectors."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamdet.detector import Detector

__all__ = ["Detector"]

# Imported on first use, so that the command line starts without numba.
_MODULES = {"Detector": "detector"}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
