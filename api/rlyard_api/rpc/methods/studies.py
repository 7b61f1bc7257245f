"""Methods for studies."""

from pydantic import BaseModel

from rlyard_api.rpc.call import Call
from rlyard_api.rpc.messages import query_in
from rlyard_api.rpc.v1 import training_pb2 as pb
from rlyard_schemas.studies.queries import ComparisonQuery, CurveQuery, StudyQuery


def create_study(call: Call, request: pb.CreateStudyRequest) -> BaseModel:
    return call.use.studies.submit(request.spec_json.encode(), request.idempotency_key or None)


def validate_study(call: Call, request: pb.ValidateStudyRequest) -> BaseModel:
    return call.use.studies.validate(request.spec_json.encode())


def get_study(call: Call, request: pb.GetStudyRequest) -> BaseModel:
    return call.use.studies.get(request.study_id)


def list_studies(call: Call, request: pb.ListStudiesRequest) -> BaseModel:
    return call.use.studies.page(query_in(request, StudyQuery))


def cancel_study(call: Call, request: pb.CancelStudyRequest) -> BaseModel:
    return call.use.studies.cancel(request.study_id)


def delete_study(call: Call, request: pb.DeleteStudyRequest) -> None:
    call.use.studies.delete(request.study_id, request.delete_jobs)


def list_trials(call: Call, request: pb.ListTrialsRequest) -> BaseModel:
    return call.use.studies.trials(request.study_id)


def get_study_curve(call: Call, request: pb.GetStudyCurveRequest) -> BaseModel:
    return call.use.studies.curve(request.study_id, query_in(request, CurveQuery))


def compare_studies(call: Call, request: pb.CompareStudiesRequest) -> BaseModel:
    baseline = query_in(request, ComparisonQuery).baseline
    return call.use.studies.compare(request.study_id, baseline)
