"""Messages as records to score, through the worker's own decoder."""

from collections.abc import Callable, Iterable, Iterator

from streamdet.core.records import Messages, Origin
from streamdet.ingest.decoder import Decoded, Decoder
from streamdet.ingest.files.chunks import Chunk, Labels, Scorable
from streamdet.ingest.files.hints import hints


def message_chunks(
    batches: Iterable[tuple[Origin | None, Messages, float | None]],
    new_decoder: Callable[[], Decoder],
) -> Iterator[Chunk]:
    """Each batch comes with its partition, which gets a decoder of its own, and the progress."""
    decoders: dict[Origin | None, Decoder] = {}
    for origin, messages, progress in batches:
        if origin not in decoders:
            decoders[origin] = new_decoder()
        yield _chunk(decoders[origin], decoders[origin].decode(messages), origin, progress)
    for origin, decoder in decoders.items():
        yield _chunk(decoder, decoder.finish(), origin, 1.0)


def _chunk(
    decoder: Decoder, decoded: Decoded, origin: Origin | None, progress: float | None
) -> Chunk:
    records = None
    if decoded.batch and decoder.fields:
        labels = None if decoded.extra is None else Labels.of(decoded.extra)
        records = Scorable(decoder.fields, decoded.batch, labels, origin)
    if decoded.notices and decoder.choice:
        decoded.notices += hints(decoder.choice, is_file=origin is None)
    return Chunk(records, decoded.rejects, decoded.skipped, decoded.notices, origin, progress)
