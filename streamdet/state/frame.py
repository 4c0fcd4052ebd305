"""The stored form of state: named parts, each framed with a format version and a checksum."""

import struct
import zlib
from collections.abc import Mapping

import msgspec

from streamdet.errors import SnapshotError

FORMAT_VERSION = 2
"""The one version of all that is stored: parts, files, manifests and the notes on offsets."""
_MAGIC = b"SDET"
_FRAME = struct.Struct("<4sHQI")
"""Magic, version, the payload's length and its CRC-32."""


def seal(payload: bytes) -> bytes:
    return _FRAME.pack(_MAGIC, FORMAT_VERSION, len(payload), zlib.crc32(payload)) + payload


def refuse_newer(version: int) -> None:
    if version > FORMAT_VERSION:
        raise SnapshotError(
            f"The saved state has format version {version}, newer than this release's "
            f"{FORMAT_VERSION}; upgrade streamdet."
        )


def version_of(framed: bytes) -> int:
    """Version 1 left some parts without a frame."""
    is_framed = len(framed) >= _FRAME.size and framed.startswith(_MAGIC)
    return int(_FRAME.unpack_from(framed)[1]) if is_framed else 1


def unseal(framed: bytes) -> bytes:
    if len(framed) < _FRAME.size or not framed.startswith(_MAGIC):
        raise SnapshotError("The saved state is truncated or was not written by streamdet.")
    _, version, length, expected = _FRAME.unpack_from(framed)
    refuse_newer(version)
    payload = framed[_FRAME.size :]
    if len(payload) < length:
        raise SnapshotError(f"The saved state is truncated at {len(payload)} of {length} bytes.")
    if version < 1 or len(payload) > length or zlib.crc32(payload) != expected:
        raise SnapshotError("The saved state was altered: its checksum does not match.")
    return payload


def checksum(framed: bytes) -> int:
    return int(_FRAME.unpack_from(framed)[3])


def seal_struct(value: object) -> bytes:
    return seal(msgspec.msgpack.encode(value))


def unseal_struct[Decoded](framed: bytes, kind: type[Decoded]) -> Decoded:
    try:
        return msgspec.msgpack.decode(unseal(framed), type=kind)
    except ValueError as error:
        raise SnapshotError(f"The saved state is not of the expected kind ({error}).") from None


def pack(parts: Mapping[str, bytes]) -> bytes:
    """All parts as one file."""
    return seal_struct(parts)


def unpack(packed: bytes) -> dict[str, bytes]:
    return unseal_struct(packed, dict[str, bytes])
