"""Methods that submit, find, steer and follow jobs."""

import threading
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from rlyard_api.rpc.call import Call
from rlyard_api.rpc.messages import fields_for, query_in
from rlyard_api.rpc.v1 import training_pb2 as pb
from rlyard_api.service.feed import Cursor
from rlyard_schemas.errors import RefusalCode, RefusalError, invalid_parameter
from rlyard_schemas.records.edits import JobEdit
from rlyard_schemas.records.jobs import ResumeRequest, Validation
from rlyard_schemas.records.queries import JobQuery
from rlyard_schemas.spec.documents import check_size
from rlyard_schemas.spec.validation import check_request

_SHAPES: dict[str, Any] = {f.name: f.message_type for f in pb.JobUpdate.DESCRIPTOR.fields}


def create_job(call: Call, request: pb.CreateJobRequest) -> BaseModel:
    return call.use.submission.submit(request.spec_json.encode(), request.idempotency_key or None)


def validate_job(call: Call, request: pb.ValidateJobRequest) -> BaseModel:
    spec = call.use.submission.validate(request.spec_json.encode())
    return Validation.of(spec.as_submitted())


def get_job(call: Call, request: pb.GetJobRequest) -> BaseModel:
    return call.use.jobs.get(request.job_id)


def list_jobs(call: Call, request: pb.ListJobsRequest) -> BaseModel:
    return call.use.jobs.page(query_in(request, JobQuery))


def update_job(call: Call, request: pb.UpdateJobRequest) -> BaseModel:
    check_size(request.ByteSize(), call.limits)
    if both := request.labels.keys() & set(request.remove_labels):
        raise invalid_parameter("remove_labels", f"has {min(both)}, which labels sets")
    patch: dict[str, Any] = {"labels": dict(request.labels) | dict.fromkeys(request.remove_labels)}
    if request.HasField("name"):
        patch["name"] = request.name or None
    return call.use.jobs.edit(request.job_id, check_request(patch, JobEdit))


def cancel_job(call: Call, request: pb.CancelJobRequest) -> BaseModel:
    return call.use.jobs.cancel(request.job_id)


def pause_job(call: Call, request: pb.PauseJobRequest) -> BaseModel:
    return call.use.jobs.pause(request.job_id)


def resume_job(call: Call, request: pb.ResumeJobRequest) -> BaseModel:
    return call.use.jobs.resume(request.job_id, query_in(request, ResumeRequest).total_steps)


def delete_job(call: Call, request: pb.DeleteJobRequest) -> None:
    call.use.jobs.delete(request.job_id)


def watch_job(call: Call, request: pb.WatchJobRequest) -> Iterator[pb.JobUpdate]:
    start, news = Cursor.parse(request.cursor, "cursor"), threading.Event()
    call.at_end(news.set)
    with call.notifier.notifying(call.use.feed.watch(request.job_id, start, news.set)) as watch:
        while not call.must_end():
            for kind, body, cursor in watch.poll():
                fields = {kind: fields_for(body, _SHAPES[kind])}
                yield pb.JobUpdate(cursor=str(cursor), **fields)
            if watch.has_ended:
                return
            news.wait(call.use.caller.patience(threading.TIMEOUT_MAX))
            call.use.caller.require_unexpired()
            news.clear()
    detail = "The service is stopping. Watch again from the last cursor."
    raise RefusalError(RefusalCode.UNAVAILABLE, detail)
