"""Checks that restored members, each within its own limits, also agree with one another."""

import numpy as np

from streamdet.detection.centres.window import READY
from streamdet.detection.pool import OPEN_FLAGS, ModelPool
from streamdet.detection.runtime.hashing import NO_TEXT, hash_texts
from streamdet.state.head import OpenIncidents
from streamdet.state.schema import damaged


def require_consistent(pool: ModelPool, incidents: OpenIncidents) -> None:
    """Call it once the derived members are computed."""
    models = pool.models[: pool.used]
    learned, ready = models["windows"] > 0, models["windows"] >= READY
    keys = np.concatenate([np.array([NO_TEXT], np.uint64), models["key"][1:], pool.young["key"]])
    weights = models["weights"][learned]
    columns = np.arange(models["middle"].shape[1])
    diagonal = models["precision"][
        np.flatnonzero(learned)[:, None], columns, columns % pool.shape.lengths["run"]
    ]
    has_weight = np.arange(weights.shape[1]) < models["centre_count"][learned, None]
    facts = {
        "entities": len(np.unique(keys)) == len(keys) and models["records"][1:].all(),
        "keys": np.array_equal(
            hash_texts(list(pool.names.values())), models["key"][list(pool.names)]
        ),
        "incidents": all(
            set(np.flatnonzero(models[flag]).tolist()) == incidents.get(kind, {}).keys()
            for kind, flag in OPEN_FLAGS.items()
        ),
        "centres": weights.any(axis=1).all() and not weights[~has_weight].any(),
        "scales": not (models["inverse_scale"][learned] == 0).any(),
        "variances": (models["radius"][learned] > 1e-3).all() and (diagonal < np.inf).all(),
        "thresholds": all(
            (models[name][ready] > 1e-3).all() for name in ("spread", "threshold", "tail_width")
        ),
    }
    for subject, holds in facts.items():
        if not holds:
            raise damaged(f"its {subject} are inconsistent")
