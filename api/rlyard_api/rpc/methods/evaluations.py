"""Methods for evaluations."""

from collections.abc import Iterator

from pydantic import BaseModel

from rlyard_api.rpc.call import Call
from rlyard_api.rpc.chunks import chunks_of
from rlyard_api.rpc.messages import query_in
from rlyard_api.rpc.v1 import training_pb2 as pb
from rlyard_api.service.evaluations.episodes_csv import episodes_csv
from rlyard_api.service.spool import Spool
from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.evaluations.queries import EvaluationQuery
from rlyard_schemas.records.queries import LogQuery


def create_evaluation(call: Call, request: pb.CreateEvaluationRequest) -> BaseModel:
    return call.use.evaluations.submit(request.spec_json.encode(), request.idempotency_key or None)


def validate_evaluation(call: Call, request: pb.ValidateEvaluationRequest) -> BaseModel:
    return call.use.evaluations.validate(request.spec_json.encode())


def get_evaluation(call: Call, request: pb.GetEvaluationRequest) -> BaseModel:
    return call.use.evaluations.get(request.evaluation_id)


def list_evaluations(call: Call, request: pb.ListEvaluationsRequest) -> BaseModel:
    return call.use.evaluations.page(query_in(request, EvaluationQuery))


def cancel_evaluation(call: Call, request: pb.CancelEvaluationRequest) -> BaseModel:
    return call.use.evaluations.cancel(request.evaluation_id)


def delete_evaluation(call: Call, request: pb.DeleteEvaluationRequest) -> None:
    call.use.evaluations.delete(request.evaluation_id)


def get_evaluation_logs(call: Call, request: pb.GetEvaluationLogsRequest) -> BaseModel:
    return call.use.evaluations.logs(request.evaluation_id, query_in(request, LogQuery))


def export_episodes(call: Call, request: pb.ExportEpisodesRequest) -> Iterator[pb.FileChunk]:
    """The file is written first, since its first chunk gives its size and checksum."""
    with Spool() as file:
        for lines in episodes_csv(*call.use.evaluations.episodes(request.evaluation_id)):
            if call.must_end():
                raise RefusalError(RefusalCode.UNAVAILABLE, "The service is stopping. Ask again.")
            file.write(lines.encode())
        yield from chunks_of(f"{request.evaluation_id}.csv", file)
