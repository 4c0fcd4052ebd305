import pytest

from streamdet.errors import UsageError
from streamdet.ingest.files.chunks import Labels
from streamdet.offline.training.labels import assign_roles


def roles(counts, *normal, **options):
    cells = [name for name, count in counts.items() for _ in range(count)]
    return assign_roles(Labels.of(cells), normal, **options)


@pytest.mark.parametrize(
    ("counts", "normal", "faults"),
    [
        ({0: 9, 1: 1}, ["0"], ["1"]),
        ({"0.0": 1, "0": 1, "1.0": 9}, ["0"], ["1"]),
        ({"False": 9, "True": 1}, ["False"], ["True"]),
        ({"normal.": 1, "smurf.": 5, "neptune.": 5}, ["normal."], ["neptune.", "smurf."]),
        ({0: 9, 1: 1, 2: 1}, ["0"], ["1", "2"]),
        ({1: 9, -1: 1}, ["1"], ["-1"]),
        ({"healthy": 5, "Faulty": 5}, ["healthy"], ["Faulty"]),
        ({"no fault": 5, "ball_fault": 5}, ["no fault"], ["ball_fault"]),
        ({"idle": 5, "default": 5, "broken": 1}, ["default", "idle"], ["broken"]),
        ({0: 3, 1: 3, 2: 3}, ["0", "1", "2"], []),
        ({"N": 3, "S": 3, "W": 3, None: 1}, ["N", "S", "W"], []),
    ],
)
def test_faults_are_told_from_classes(counts, normal, faults):
    found = roles(counts)
    assert (found.normal_names, found.fault_names) == (normal, faults)
    assert found.normal.sum() + found.faulty.sum() == sum(counts.values()) - counts.get(None, 0)


@pytest.mark.parametrize(
    "counts", [{1: 5}, {"attack": 5}, {-1: 9, 1: 1}, {None: 9, "leak": 1}, {None: 5}]
)
def test_doubt_is_the_users_to_settle(counts):
    with pytest.raises(UsageError, match="--normal"):
        roles(counts)


def test_a_field_named_for_faults_holds_fault_codes():
    assert roles({0: 3, 1: 3, 2: 3}, field="faultNumber").fault_names == ["1", "2"]


def test_the_user_has_the_last_word():
    assert roles({0: 9, 1: 1}, classes=True).normal.all()
    assert roles({"a": 1, "b": 1, "c": 1}, "A", "c").normal.tolist() == [True, False, True]
    assert roles({None: 2, "leak": 1}, "").normal.tolist() == [True, True, False]
