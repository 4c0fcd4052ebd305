"""The command line in poor surroundings."""

import os
import subprocess
import sys
import tempfile

import pytest
from typer.testing import CliRunner

from streamdet.cli.app import app
from streamdet.core.cache import kernel_folder


@pytest.mark.parametrize("command", [[], ["run"], ["reset"], ["backtest"], ["train"]])
def test_help_shows_no_type_after_a_flag(command):
    shown = CliRunner().invoke(app, [*command, "--help"]).output
    assert "Show this message" in shown
    assert "bool" not in shown


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
def test_a_full_or_closed_output_is_one_line(redirection):
    command = ["sh", "-c", f'"$0" -m streamdet --version {redirection}', sys.executable]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert line.startswith("streamdet: cannot write to standard output")


@pytest.fixture
def fallback(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path / "home")})
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path / f"streamdet-{os.getuid()}"


def test_the_kernels_move_only_if_the_home_is_unusable(fallback, tmp_path):
    assert kernel_folder() == tmp_path / "home/.cache/streamdet"
    (tmp_path / "home").touch()  # unlike a read-only folder, this stops root too
    assert kernel_folder() == fallback


def test_the_kernels_stay_out_of_a_folder_that_others_may_write(fallback, tmp_path):
    (tmp_path / "home").touch()
    fallback.mkdir()
    fallback.chmod(0o777)
    assert kernel_folder() != fallback
