"""A model is the state of all stages, in one row of bytes."""

from streamdet.detection.habits.novelty import Novelties, Variety
from streamdet.detection.habits.pace import Pace, Paces
from streamdet.detection.habits.within import Within
from streamdet.detection.incidents.outliers import Outliers
from streamdet.detection.incidents.silent import Crowd, Silent
from streamdet.detection.incidents.stuck import Stuck
from streamdet.detection.learning.episodes import Episodes
from streamdet.detection.runtime.declarations import members_of
from streamdet.detection.runtime.intrinsics import row_opener
from streamdet.detection.runtime.jit import inlined
from streamdet.detection.runtime.layout import Rows
from streamdet.detection.signals.counters import Counters
from streamdet.detection.signals.lags import Lags
from streamdet.detection.signals.seasons import Seasons
from streamdet.detection.signals.sequence import Sequence
from streamdet.detection.vectors.distortion import Vectors
from streamdet.detection.views.category import Categories
from streamdet.detection.views.groups import Groups
from streamdet.detection.views.voronoi import Regions
from streamdet.detection.work import Work


class Model(
    Outliers,
    Stuck,
    Silent,
    Pace,
    Variety,
    Episodes,
    Sequence,
    Seasons,
    Regions,
    Groups,
    Categories,
    Lags,
    Counters,
):
    """A stage joins by becoming a base."""


class Partition(Vectors, Within, Paces, Novelties, Crowd):
    """What all of a partition's entities share."""


MODEL, PARTITION, WORK = members_of(Model), members_of(Partition), members_of(Work)
_model, _partition = row_opener("Model", MODEL), row_opener("Partition", PARTITION)
_work = row_opener("Work", WORK)


@inlined
def open_model(rows: Rows, slot: int) -> Model:
    return _model(rows.data[slot], rows.places)  # type: ignore[no-any-return]


@inlined
def open_partition(rows: Rows) -> Partition:
    return _partition(rows.data[0], rows.places)  # type: ignore[no-any-return]


@inlined
def open_work(rows: Rows, number: int) -> Work:
    return _work(rows.data[number], rows.places)  # type: ignore[no-any-return]
