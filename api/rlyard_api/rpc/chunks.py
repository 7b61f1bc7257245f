"""A file as a stream of messages."""

import hashlib
from collections.abc import Iterator
from functools import partial
from typing import IO

from rlyard_api.rpc.v1 import training_pb2 as pb

_CHUNK_BYTES = 3 * 2**18  # A multiple of 3, so that chunks in base64 can be joined as they are.


def chunks_of(
    name: str, file: IO[bytes], *, checkpoint_id: str = "", version: str = ""
) -> Iterator[pb.FileChunk]:
    info = pb.FileInfo(name=name, checkpoint_id=checkpoint_id, version=version)
    digest = hashlib.sha256()
    for part in _parts(file):
        digest.update(part)
    info.size_bytes, info.sha256 = file.tell(), digest.hexdigest()
    parts = _parts(file)
    yield pb.FileChunk(info=info, data=next(parts, b""))
    for part in parts:
        yield pb.FileChunk(data=part)


def _parts(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    return iter(partial(file.read, _CHUNK_BYTES), b"")
