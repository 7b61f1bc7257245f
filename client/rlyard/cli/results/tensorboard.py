"""Writing TensorBoard's event files, so that exporting needs no TensorBoard.

A file is a run of TFRecords, and each holds one `Event` message of TensorFlow's event.proto.
"""

import math
import struct
from collections.abc import Iterable, Iterator

from rlyard_schemas.metrics import Sample

_CASTAGNOLI = 0x82F63B78
_ALL_BITS = 0xFFFFFFFF


def event_file(samples: Iterable[Sample], started: float) -> Iterator[bytes]:
    yield _record(_wall_time(started) + _nested(3, b"brain.Event:2"))  # file_version
    for sample in samples:
        summary = b"".join(_nested(1, _scalar(*point)) for point in sample.values.items())
        step = b"\x10" + _varint(sample.step)
        yield _record(_wall_time(sample.time) + step + _nested(5, summary))


def _wall_time(seconds: float) -> bytes:
    return b"\x09" + struct.pack("<d", seconds)


def _scalar(name: str, value: float) -> bytes:
    """A `Summary.Value`, whose number is a 32-bit float."""
    try:
        packed = struct.pack("<f", value)
    except OverflowError:
        packed = struct.pack("<f", math.copysign(math.inf, value))
    return _nested(1, name.encode()) + b"\x15" + packed


def _nested(field: int, content: bytes) -> bytes:
    return _varint(field << 3 | 2) + _varint(len(content)) + content


def _varint(number: int) -> bytes:
    low, rest = number & 0x7F, number >> 7
    return bytes([low | 0x80]) + _varint(rest) if rest else bytes([low])


def _record(content: bytes) -> bytes:
    length = struct.pack("<Q", len(content))
    return length + _masked_crc(length) + content + _masked_crc(content)


def _crc_of_byte(crc: int) -> int:
    for _ in range(8):
        crc = crc >> 1 ^ (_CASTAGNOLI if crc & 1 else 0)
    return crc


_CRC_TABLE = [_crc_of_byte(byte) for byte in range(256)]


def _masked_crc(content: bytes) -> bytes:
    crc = _ALL_BITS
    for byte in content:
        crc = _CRC_TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    crc ^= _ALL_BITS
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & _ALL_BITS)
