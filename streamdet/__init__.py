"""Explained outliers from streams of vectors."""

# Imported on first use, so that the command line starts without numba.
lazy from streamdet.engine.detector import Detector
lazy from streamdet.methods.codebook import Codebook
lazy from streamdet.methods.subspace import subspace_scores
lazy from streamdet.methods.voronoi import voronoi_density, voronoi_outliers

__all__ = ["Codebook", "Detector", "subspace_scores", "voronoi_density", "voronoi_outliers"]
