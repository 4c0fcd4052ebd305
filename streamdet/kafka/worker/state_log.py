"""How a partition's snapshots lie in the compacted state topic. No I/O.

A snapshot is the chunks of the parts that changed, tombstones for chunks that are gone, and last a
manifest. Keys are reused, so compaction leaves one copy of each part:

    part/<chunk number>/<part name>    the chunk's bytes
    manifest                           a line with the version and a checksum, then JSON

The manifest holds the count and the summed checksums of all live chunks, and so stays small however
many parts there are.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import msgspec

from streamdet.errors import SnapshotError
from streamdet.kafka.client.stamp import Tally
from streamdet.state.frame import FORMAT_VERSION, refuse_newer

MANIFEST_KEY = b"manifest"
_MAGIC = b"streamdet-manifest"
_PART = b"part/"

Entry = tuple[bytes, bytes | None]


class HandedOver(msgspec.Struct, frozen=True):
    """The input of a partition that has gone over to the regrouped topic, and where it left off."""

    topic: str
    topic_id: str | None
    offset: int
    silent_until: int


class Manifest(msgspec.Struct, frozen=True, omit_defaults=True):
    number: int
    topic: str
    topic_id: str | None
    partition: int
    partitions: int
    """How many the input had when the job began."""
    memory_bytes: int
    position: int
    """The offset of the first message that the models have not seen."""
    committed: int
    """The offset committed with this snapshot; messages before it raise no alert."""
    tally: Tally
    chunks: int = 0
    checksum: int = 0
    event_age_s: float | None = None
    """How old its last record was when it was read."""
    handed_over: HandedOver | None = None

    @property
    def input(self) -> str:
        """The topic that the job was given, whether or not it regroups it."""
        return self.handed_over.topic if self.handed_over else self.topic


class Compacted:
    """A partition's entries, less those that a later whole snapshot has replaced."""

    def __init__(self) -> None:
        self.sealed: dict[bytes, bytes | None] = {}
        self.manifest: bytes | None = None
        self.unsealed: dict[bytes, bytes | None] = {}

    def extend(self, entries: Iterable[Entry]) -> None:
        for key, value in entries:
            if key == MANIFEST_KEY:
                self.manifest = value
                self.sealed |= self.unsealed
                self.unsealed.clear()
            elif key.startswith(_PART):
                self.unsealed[key] = value

    def __iter__(self) -> Iterator[Entry]:
        yield from self.sealed.items()
        yield MANIFEST_KEY, self.manifest
        yield from self.unsealed.items()


class StateLog:
    """Knows which chunks are live in the topic, and turns changed parts into entries."""

    def __init__(self, chunk_bytes: int) -> None:
        self._chunk_bytes = chunk_bytes
        self._checksums: dict[bytes, int] = {}
        self._repairs: dict[bytes, bytes | None] = {}

    def read(self, entries: Iterable[Entry]) -> tuple[Manifest | None, dict[str, bytes]]:
        """The last manifest and its parts, from all of the partition's entries in order."""
        found = Compacted()
        found.extend(entries)
        sealed, last, unsealed = found.sealed, found.manifest, found.unsealed
        live = {key: chunk for key, chunk in sealed.items() if chunk is not None}
        # Without transactions a crash can leave half a snapshot, which the next one must undo.
        if last is None:
            remains = (key for key, chunk in (live | unsealed).items() if chunk is not None)
            self._repairs = dict.fromkeys(remains)
            return None, {}
        self._repairs = {key: live.get(key) for key in unsealed}
        manifest = decode_manifest(last)
        self._checksums = {key: _checksum(key, chunk) for key, chunk in live.items()}
        if len(live) != manifest.chunks:
            raise SnapshotError(f"the snapshot has {len(live)} of its {manifest.chunks} chunks")
        if sum(self._checksums.values()) != manifest.checksum:
            raise SnapshotError("the snapshot is truncated or altered, as its checksum differs")
        return manifest, _join_chunks(live)

    def forget(self) -> None:
        """For a topic that may have lost any chunk. The next snapshot must bring all parts."""
        self._repairs = dict.fromkeys([*self._repairs, *self._checksums])
        self._checksums = {}

    def write(self, changes: Mapping[str, bytes], manifest: Manifest) -> list[Entry]:
        """The next snapshot's entries. Fills in the manifest's `chunks` and `checksum`."""
        entries, self._repairs = self._repairs, {}
        for name, part in changes.items():
            starts = range(0, len(part) or 1, self._chunk_bytes)
            for number, start in enumerate(starts):
                key = _chunk_key(name, number)
                entries[key] = chunk = part[start : start + self._chunk_bytes]
                self._checksums[key] = _checksum(key, chunk)
            surplus = len(starts)
            while self._checksums.pop(key := _chunk_key(name, surplus), None) is not None:
                entries[key] = None
                surplus += 1
        manifest = msgspec.structs.replace(
            manifest, chunks=len(self._checksums), checksum=sum(self._checksums.values())
        )
        body = msgspec.json.encode(manifest)
        return [*entries.items(), (MANIFEST_KEY, _header(body) + b"\n" + body)]


def _chunk_key(name: str, number: int) -> bytes:
    return b"%b%d/%b" % (_PART, number, name.encode())


def _checksum(key: bytes, chunk: bytes) -> int:
    return zlib.crc32(chunk, zlib.crc32(key))


def _header(body: bytes, version: int = FORMAT_VERSION) -> bytes:
    return b"%b/%d %08x" % (_MAGIC, version, zlib.crc32(body))


def decode_manifest(value: bytes) -> Manifest:
    header, _, body = value.partition(b"\n")
    digits = header.partition(b" ")[0].removeprefix(_MAGIC + b"/")
    refuse_newer(version := int(digits[:9]) if digits.isdigit() else 0)
    if not version or header != _header(body, version):
        raise SnapshotError("the snapshot's manifest is truncated or altered")
    try:
        return msgspec.json.decode(body, type=Manifest)
    except msgspec.DecodeError:
        raise SnapshotError("the snapshot's manifest is damaged") from None


def _join_chunks(live: dict[bytes, bytes]) -> dict[str, bytes]:
    chunks: dict[bytes, dict[int, bytes]] = defaultdict(dict)
    for key, chunk in live.items():
        number, _, name = key.removeprefix(_PART).partition(b"/")
        chunks[name][int(number)] = chunk
    return {
        name.decode(): b"".join(chunk for _, chunk in sorted(numbered.items()))
        for name, numbered in chunks.items()
    }
