"""The stored form of state: named parts, each framed with a format version and a checksum."""

import struct
import zlib
from collections.abc import Mapping
from typing import TypeVar

import msgspec

from streamdet.errors import SnapshotError

FORMAT_VERSION = 1
_MAGIC = b"SDET"
_FRAME = struct.Struct("<4sHQI")
"""Magic, version, the payload's length and its CRC-32."""

Decoded = TypeVar("Decoded")


def seal(payload: bytes) -> bytes:
    return _FRAME.pack(_MAGIC, FORMAT_VERSION, len(payload), zlib.crc32(payload)) + payload


def unseal(framed: bytes) -> bytes:
    if len(framed) < _FRAME.size or not framed.startswith(_MAGIC):
        raise SnapshotError("The saved state is truncated or was not written by streamdet.")
    _, version, length, expected = _FRAME.unpack_from(framed)
    if version > FORMAT_VERSION:
        raise SnapshotError(
            f"The saved state has format version {version}, newer than this release's "
            f"{FORMAT_VERSION}; upgrade streamdet."
        )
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


def unseal_struct(framed: bytes, kind: type[Decoded]) -> Decoded:
    try:
        return msgspec.msgpack.decode(unseal(framed), type=kind)
    except msgspec.DecodeError as error:
        raise SnapshotError(f"The saved state is not of the expected kind ({error}).") from None


def pack(parts: Mapping[str, bytes]) -> bytes:
    """All parts as one file."""
    return seal_struct(parts)


def unpack(packed: bytes) -> dict[str, bytes]:
    return unseal_struct(packed, dict[str, bytes])
