"""The `--scores` file: a CSV row for each scored record."""

import re
from collections.abc import Sequence
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streamdet.core.outcomes import Outcome
from streamdet.engine.alerts import iso_times
from streamdet.ingest.files.chunks import Scorable

# A spreadsheet in another locale starts new cells at semicolons, even within quotes.
FORMULA_START = re.compile(
    r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]{0,64}[-=+@\uff0b\uff0d\uff1d\uff20]|\s{64})"""
)
PLAIN_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")


class ScoresFile:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._has_header = False

    def add(self, records: Scorable, outcome: Outcome) -> None:
        batch, count = records.batch, len(records.batch)
        if records.origin is None:
            columns = {"row": batch.positions}
        else:
            columns = {
                "partition": np.full(count, records.origin.partition),
                "offset": batch.positions,
                "index": np.zeros(count, np.int64) if batch.indexes is None else batch.indexes,
            }
        columns["score"] = pa.array(outcome.score, mask=np.isnan(outcome.score))
        columns["outlier"] = outcome.outlier.astype(np.int64)
        if batch.times_s is not None:
            columns["time"] = pa.array(iso_times(batch.times_s), pa.string())
        if batch.keys is not None:
            columns["key"] = _inert(batch.keys)
        if records.labels is not None:
            columns["label"] = _inert(records.labels.names).take(records.labels.codes)
        if not self._has_header:
            self._file.write(",".join(columns).encode() + b"\n")
            self._has_header = True
        options = pyarrow.csv.WriteOptions(include_header=False, batch_size=count)
        pyarrow.csv.write_csv(pa.table(columns), text := pa.BufferOutputStream(), options)
        self._file.write(text.getvalue())


def _inert(texts: Sequence[str | None]) -> pa.Array:
    """An apostrophe keeps a spreadsheet from running the text as a formula."""
    encoded = pc.dictionary_encode(pa.array(texts, pa.string()))
    distinct = [
        text if PLAIN_NUMBER.fullmatch(text) else FORMULA_START.sub("'", text)
        for text in encoded.dictionary.to_pylist()
    ]
    return pa.array(distinct, pa.string()).take(encoded.indices)
