"""What each method of `rlyard.v1.Training` does, but for `Act`, which is in `acting`.

One that gives a record gives it as it is.
"""

import asyncio
import hashlib
import tempfile
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field

from rlyard_api.rpc.messages import fields_for, query_in
from rlyard_api.rpc.v1 import training_pb2 as pb
from rlyard_api.service.acting.answering import when_ready
from rlyard_api.service.feed import Cursor, Notifier
from rlyard_api.service.refusals import needing_temporary_space
from rlyard_api.service.service import UseCases
from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.records.jobs import ResumeRequest, Validation
from rlyard_schemas.records.queries import (
    JobQuery,
    LogQuery,
    MetricQuery,
    MetricRange,
    PolicyQuery,
    Text,
)
from rlyard_schemas.studies.queries import ComparisonQuery, CurveQuery, StudyQuery

Result = TypeVar("Result")

_CHUNK_BYTES = 3 * 2**18  # A multiple of 3, so that chunks in base64 can be joined as they are.
_SAMPLES_PER_BATCH = 200
_SHAPES: dict[str, Any] = {f.name: f.message_type for f in pb.JobUpdate.DESCRIPTOR.fields}


class Names(BaseModel):
    """What REST takes in a path or a header, and checks there."""

    job_id: Text = ""
    study_id: Text = ""
    video_id: Text = ""
    idempotency_key: Annotated[Text, Field(max_length=255)] = ""


@dataclass(frozen=True)
class Methods:
    use: UseCases
    notifier: Notifier
    must_end: Callable[[], bool]  # The deadline has passed, the caller has left, or we stop.
    at_end: Callable[[Callable[[], None]], bool]  # Adds a callback, unless the call has ended.

    def create_job(self, request: pb.CreateJobRequest) -> BaseModel:
        return self.use.submission.submit(
            request.spec_json.encode(), request.idempotency_key or None
        )

    def validate_job(self, request: pb.ValidateJobRequest) -> BaseModel:
        spec = self.use.submission.validate(request.spec_json.encode())
        return Validation.of(spec.as_submitted())

    def get_job(self, request: pb.GetJobRequest) -> BaseModel:
        return self.use.jobs.get(request.job_id)

    def list_jobs(self, request: pb.ListJobsRequest) -> BaseModel:
        return self.use.jobs.page(query_in(request, JobQuery))

    def cancel_job(self, request: pb.CancelJobRequest) -> BaseModel:
        return self.use.jobs.cancel(request.job_id)

    def pause_job(self, request: pb.PauseJobRequest) -> BaseModel:
        return self.use.jobs.pause(request.job_id)

    def resume_job(self, request: pb.ResumeJobRequest) -> BaseModel:
        return self.use.jobs.resume(request.job_id, query_in(request, ResumeRequest).total_steps)

    def delete_job(self, request: pb.DeleteJobRequest) -> None:
        self.use.jobs.delete(request.job_id)

    def watch_job(self, request: pb.WatchJobRequest) -> Iterator[pb.JobUpdate]:
        start, news = Cursor.parse(request.cursor, "cursor"), threading.Event()
        self.at_end(news.set)
        with self.notifier.notifying(self.use.feed.watch(request.job_id, start, news.set)) as watch:
            while not self.must_end():
                for kind, body, cursor in watch.poll():
                    fields = {kind: fields_for(body, _SHAPES[kind])}
                    yield pb.JobUpdate(cursor=str(cursor), **fields)
                if watch.has_ended:
                    return
                news.wait()
                news.clear()
        detail = "The service is stopping. Watch again from the last cursor."
        raise RefusalError(RefusalCode.UNAVAILABLE, detail)

    def get_metrics(self, request: pb.GetMetricsRequest) -> BaseModel:
        return self.use.results.metrics(request.job_id, query_in(request, MetricQuery))

    def export_metrics(self, request: pb.ExportMetricsRequest) -> Iterator[pb.SampleBatch]:
        for page in self.use.results.sample_pages(request.job_id, query_in(request, MetricRange)):
            for first in range(0, len(page), _SAMPLES_PER_BATCH):
                batch = page[first : first + _SAMPLES_PER_BATCH]
                yield pb.SampleBatch(samples=[dict(sample) for sample in batch])

    def get_logs(self, request: pb.GetLogsRequest) -> BaseModel:
        return self.use.results.logs(request.job_id, query_in(request, LogQuery))

    def list_events(self, request: pb.ListEventsRequest) -> BaseModel:
        return self.use.results.events(request.job_id)

    def list_checkpoints(self, request: pb.ListCheckpointsRequest) -> BaseModel:
        return self.use.results.checkpoints(request.job_id)

    def list_videos(self, request: pb.ListVideosRequest) -> BaseModel:
        return self.use.results.videos(request.job_id)

    def create_bundle(self, chunks: Iterator[pb.BundleChunk]) -> BaseModel:
        self.use.bundles.admit(0)
        with needing_temporary_space(), tempfile.TemporaryFile() as file:
            for chunk in chunks:
                self.use.bundles.admit(file.tell() + len(chunk.data))
                file.write(chunk.data)
            return self.use.bundles.upload(file)

    def download_policy(self, request: pb.DownloadPolicyRequest) -> Iterator[pb.FileChunk]:
        query = query_in(request, PolicyQuery)
        policy = self._when_ready(lambda: self.use.policies.download(request.job_id, query))
        return _chunks(f"{request.job_id}.{query.format}", policy.content, policy.checkpoint_id)

    def download_video(self, request: pb.DownloadVideoRequest) -> Iterator[pb.FileChunk]:
        content = self.use.results.video(request.job_id, request.video_id)
        return _chunks(f"{request.video_id}.mp4", content)

    def list_workers(self, _request: pb.ListWorkersRequest) -> BaseModel:
        return self.use.operations.workers()

    def get_queue(self, _request: pb.GetQueueRequest) -> BaseModel:
        return self.use.operations.queue()

    def create_study(self, request: pb.CreateStudyRequest) -> BaseModel:
        return self.use.studies.submit(request.spec_json.encode(), request.idempotency_key or None)

    def validate_study(self, request: pb.ValidateStudyRequest) -> BaseModel:
        return self.use.studies.validate(request.spec_json.encode())

    def get_study(self, request: pb.GetStudyRequest) -> BaseModel:
        return self.use.studies.get(request.study_id)

    def list_studies(self, request: pb.ListStudiesRequest) -> BaseModel:
        return self.use.studies.page(query_in(request, StudyQuery))

    def cancel_study(self, request: pb.CancelStudyRequest) -> BaseModel:
        return self.use.studies.cancel(request.study_id)

    def delete_study(self, request: pb.DeleteStudyRequest) -> None:
        self.use.studies.delete(request.study_id, request.delete_jobs)

    def list_trials(self, request: pb.ListTrialsRequest) -> BaseModel:
        return self.use.studies.trials(request.study_id)

    def get_study_curve(self, request: pb.GetStudyCurveRequest) -> BaseModel:
        return self.use.studies.curve(request.study_id, query_in(request, CurveQuery))

    def compare_studies(self, request: pb.CompareStudiesRequest) -> BaseModel:
        baseline = query_in(request, ComparisonQuery).baseline
        return self.use.studies.compare(request.study_id, baseline)

    def _when_ready(self, call: Callable[[], Result]) -> Result:
        async def in_this_thread() -> Result:
            return call()

        return asyncio.run(when_ready(in_this_thread, self.must_end))


def _chunks(name: str, content: bytes, checkpoint_id: str = "") -> Iterator[pb.FileChunk]:
    digest = hashlib.sha256(content).hexdigest()
    info = pb.FileInfo(
        name=name, size_bytes=len(content), sha256=digest, checkpoint_id=checkpoint_id
    )
    yield pb.FileChunk(info=info, data=content[:_CHUNK_BYTES])
    for first in range(_CHUNK_BYTES, len(content), _CHUNK_BYTES):
        yield pb.FileChunk(data=content[first : first + _CHUNK_BYTES])
