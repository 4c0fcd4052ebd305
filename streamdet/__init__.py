"""Explained outliers from streams of vectors."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamdet.engine.detector import Detector
    from streamdet.methods.codebook import Codebook
    from streamdet.methods.subspace import subspace_scores
    from streamdet.methods.voronoi import voronoi_density, voronoi_outliers

__all__ = ["Codebook", "Detector", "subspace_scores", "voronoi_density", "voronoi_outliers"]

# Imported on first use, so that the command line starts without numba.
_MODULES = {
    "Codebook": "methods.codebook",
    "Detector": "engine.detector",
    "subspace_scores": "methods.subspace",
    "voronoi_density": "methods.voronoi",
    "voronoi_outliers": "methods.voronoi",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
