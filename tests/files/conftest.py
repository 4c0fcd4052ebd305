import io
import sys

import pytest

from streamdet.ingest.files import source


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a small file span many blocks."""
    monkeypatch.setattr(source, "BLOCK_BYTES", 1024)
    monkeypatch.setattr("streamdet.ingest.files.delimited.FOOTER_BYTES", 256)


class _Pipe(io.BytesIO):
    def seekable(self):
        return False


@pytest.fixture
def piped(monkeypatch):
    def pipe(content):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(_Pipe(content)))
        return "-"

    return pipe
