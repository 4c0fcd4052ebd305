"""Puts the time field of a JSON file into ISO 8601, which is what the decoder reads."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from streamdet.core.records import Messages
from streamdet.ingest.choice import OPENING_RECORDS
from streamdet.ingest.files.chunks import Spelling
from streamdet.ingest.files.dates import DateReader, needs_respelling
from streamdet.ingest.files.json_text import json_messages
from streamdet.ingest.files.source import Source


def dated_messages(source: Source, time: str | None, spelling: Spelling) -> Iterator[Messages]:
    batches = json_messages(source)
    if (opening := next(batches, None)) is None:
        return
    names = {time or "", (time or "").rpartition(".")[2]}
    spelled = {json.dumps(n, ensure_ascii=escape) for n in names for escape in (True, False)}
    member = re.compile(
        rb'((?:%b)\s*:\s*")([^"]*)' % "|".join(map(re.escape, spelled)).encode(), re.IGNORECASE
    )

    def text(found: re.Match[bytes]) -> str:
        return found[2].decode("latin-1").replace("\\/", "/")

    def all_cells() -> Iterator[str]:
        values = chain.from_iterable(messages.values for messages in json_messages(source))
        return (text(found) for value in values for found in member.finditer(value or b""))

    def respelled(found: re.Match[bytes]) -> bytes:
        return found[1] + dates.respell(text(found)).encode("latin-1")

    dates = DateReader(f"the field {time} of {source.name}", spelling.day_first, all_cells)
    first_values = b"".join(value or b"" for value in opening.values[:OPENING_RECORDS])
    is_needed = time and any(needs_respelling(text(f)) for f in member.finditer(first_values))
    for messages in chain([opening], batches):
        if is_needed:
            values = [member.sub(respelled, value or b"") for value in messages.values]
            messages = replace(messages, values=values)
        source.stop_rewinding()
        yield messages
