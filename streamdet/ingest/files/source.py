"""A file or standard input, as bytes that can be read from the start more than once."""

import gzip
import io
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, cast

from streamdet.errors import UsageError

BLOCK_BYTES = 2**21
GZIP_MAGIC = b"\x1f\x8b"
BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class Source:
    """A pipe is copied to a temporary file as it is read, until `stop_rewinding`."""

    def __init__(self, path: str | Path, stack: ExitStack) -> None:
        self.name = "standard input" if str(path) == "-" else str(path)
        self._stack = stack
        try:
            file = sys.stdin.buffer if str(path) == "-" else self._open(Path(path))
        except OSError as error:
            raise UsageError(f"Cannot open {self.name}: {error.strerror}.") from None
        is_file = file.seekable() and file.tell() == 0
        self._pipe: IO[bytes] | None = None if is_file else file
        self._file: IO[bytes] = file if is_file else self._temporary_file()
        self._rewinding = True
        self._piped = 0
        self._size = file.seek(0, io.SEEK_END) if is_file else None
        self._position = 0

    def progress(self) -> float | None:
        return self._position / self._size if self._size else None

    def read_at(self, position: int, size: int) -> bytes:
        self._file.seek(position)
        data = self._file.read(size)
        if not data and self._pipe:
            if position < self._piped:
                raise UsageError(
                    f"The dates in {self.name} change their spelling part of the way through; "
                    "pass --dates day-first or --dates month-first."
                )
            data = self._pipe.read(size)
            self._piped += len(data)
            if self._rewinding:
                self._file.write(data)
        self._position = position + len(data)
        return data

    def stop_rewinding(self) -> None:
        """From here on only one stream is read: all that looks ahead is the search for a date."""
        self._rewinding = False

    def stream(self) -> IO[bytes]:
        """The decompressed contents, from the start."""
        stream = io.BufferedReader(_Cursor(self))
        return cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if self._is_gzip() else stream

    def seekable(self) -> IO[bytes]:
        """The decompressed contents, for formats that keep their index at the end."""
        if not self._pipe and not self._is_gzip():
            self._file.seek(0)
            return self._file
        with self.explained():
            return self.copied(self.stream())

    def copied(self, stream: IO[bytes]) -> IO[bytes]:
        """The rest of a stream, in a temporary file."""
        shutil.copyfileobj(stream, copy := self._temporary_file())
        copy.seek(0)
        return copy

    def blocks(self) -> Iterator[bytes]:
        """A text file's bytes, less any byte-order mark."""
        stream = self.stream()
        with self.explained():
            block = stream.read(BLOCK_BYTES).removeprefix(BYTE_ORDER_MARK)
            while block:
                yield block
                block = stream.read(BLOCK_BYTES)

    @contextmanager
    def explained(self, *damage: type[Exception]) -> Iterator[None]:
        """`damage` are the errors by which a format's library tells of a broken file."""
        faults: tuple[type[Exception], ...] = (
            OSError,
            EOFError,
            UnicodeDecodeError,
            zlib.error,
            *damage,
        )
        try:
            yield
        except UsageError:
            raise
        except faults as error:
            cause = f"is damaged or cut short ({error}); export it again"
            if isinstance(error, UnicodeDecodeError) and not damage:
                cause = "is not UTF-8 text; save it as UTF-8"
            raise UsageError(f"{self.name} {cause}.") from None

    def no_rows(self) -> UsageError:
        return UsageError(f"{self.name} has no data rows; check the export.")

    def too_wide(self, columns: int, most: int) -> UsageError:
        limit = f"over the limit of {most:,}; save one record a row"
        return UsageError(f"{self.name} has {columns:,} columns, {limit}.")

    def _open(self, path: Path) -> IO[bytes]:
        return self._stack.enter_context(path.open("rb"))

    def _is_gzip(self) -> bool:
        return self.read_at(0, len(GZIP_MAGIC)) == GZIP_MAGIC

    def _temporary_file(self) -> IO[bytes]:
        return self._stack.enter_context(tempfile.TemporaryFile())


class _Cursor(io.RawIOBase):
    """One reader's own place in a source."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._source.read_at(self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
