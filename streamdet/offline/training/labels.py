"""Says what a label column means: which records are normal, and whether they form classes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamdet.core.records import Bools, Ints
from streamdet.core.wording import listed
from streamdet.errors import UsageError
from streamdet.ingest.files.chunks import Labels
from streamdet.offline.backtest.truth import Truth

_FAULT_WORD = re.compile(
    r"^(-1|true|yes)$|(?<![a-z])(?<!no[ _-])(?<!no[nt][ _-])"
    r"(abnormal|alarm|anomal|attack|bad|broken|defect|error|fail|fault|fraud|malicious|outlier)",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Roles:
    normal: Bools
    """The records to learn from."""
    faulty: Bools
    """The others, except those that have no label."""
    codes: Ints
    """Each record's label, as a number. Several among the normal records are classes."""
    normal_names: list[str]
    fault_names: list[str]


def assign_roles(
    labels: Labels, normal: Sequence[str] = (), *, classes: bool = False, field: str = ""
) -> Roles:
    """`normal` names the labels to learn from, and `classes` says that all are. With neither,
    anomalies are recognised by their labels or the `field`'s name, and other labels are classes."""
    names, merged = np.unique([name or "" for name in labels.names], return_inverse=True)
    codes, named = merged[labels.codes], names != ""
    is_normal = (
        named if classes else _normal_names(names.tolist(), np.bincount(codes), normal, field)
    )
    if not is_normal.any():
        blank = "" if named.all() else ", or --normal '' for the records without a label"
        raise UsageError(
            f"No record is labelled normal among {quoted(names.tolist())}; name the normal label "
            f"with --normal{blank}."
        )
    is_fault = named & ~is_normal
    normal_names, fault_names = names[is_normal].tolist(), names[is_fault].tolist()
    return Roles(is_normal[codes], is_fault[codes], codes, normal_names, fault_names)


def _normal_names(names: list[str], counts: Ints, given: Sequence[str], field: str) -> Bools:
    known, anomalous = Truth(given).judge(Labels(np.arange(len(names)), list(names)))
    marked = known & ~anomalous
    if given or (marked.any() and _FAULT_WORD.search(field)):
        return marked
    # Among many labels, "0" or "N" may be a digit or a direction, unless most records have it.
    is_a_word = np.array([len(name) > 1 for name in names])
    is_plain = (marked & is_a_word).any() or known.sum() <= 2
    if marked.any() and (is_plain or 2 * counts[marked].sum() > counts[known].sum()):
        return marked
    labelled = {name: count for name, count in zip(names, counts, strict=True) if name}
    if labelled.keys() == {"1"} or (
        labelled.keys() == {"-1", "1"} and labelled["-1"] > labelled["1"]
    ):
        return marked  # nothing: 1 marks outliers in most files, but inliers in scikit-learn's
    if len(labelled) < len(names) and 2 * counts[known].sum() < counts.sum():
        return marked  # nothing: where few records have a label, it is likelier to name a fault
    return np.array([bool(name) and not _FAULT_WORD.search(name) for name in names])


def quoted(labels: Sequence[str]) -> str:
    return listed([repr(label[:40]) for label in labels])
