import sys

import pytest

from benchmarks.papers import codebook, voronoi
from benchmarks.papers.__main__ import main


@pytest.mark.parametrize(("clearance", "code"), [(voronoi.CLEARANCE, 0), (0.1, 1)])
def test_a_miss_fails_the_run(monkeypatch, capsys, tmp_path, clearance, code):
    monkeypatch.setattr(voronoi, "CLEARANCE", clearance)
    picture = tmp_path / "diagram.png"
    monkeypatch.setattr(sys, "argv", ["papers", "--only", "voronoi", "--picture", str(picture)])
    assert main() == code
    assert ("MISS" in capsys.readouterr().out) == bool(code)
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_the_codebook_meets_its_targets_on_public_data(data_folder):
    assert [finding.met for finding in codebook.lymphography()] == [None, None, True]
    assert codebook.digits().met
