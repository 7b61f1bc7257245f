"""The method that takes users' code."""

import tempfile
from collections.abc import Iterator

from pydantic import BaseModel

from rlyard_api.rpc.call import Call
from rlyard_api.rpc.v1 import training_pb2 as pb
from rlyard_api.service.refusals import needing_temporary_space


def create_bundle(call: Call, chunks: Iterator[pb.BundleChunk]) -> BaseModel:
    call.use.bundles.admit(0)
    with needing_temporary_space(), tempfile.TemporaryFile() as file:
        for chunk in chunks:
            call.use.bundles.admit(file.tell() + len(chunk.data))
            file.write(chunk.data)
        return call.use.bundles.upload(file)
