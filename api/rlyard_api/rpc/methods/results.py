"""Methods that read what a job has produced."""

from collections.abc import Iterator
from io import BytesIO

from pydantic import BaseModel

from rlyard_api.rpc.call import Call
from rlyard_api.rpc.chunks import chunks_of
from rlyard_api.rpc.messages import query_in
from rlyard_api.rpc.v1 import training_pb2 as pb
from rlyard_schemas.records.queries import LogQuery, MetricQuery, MetricRange, PolicyQuery

_SAMPLES_PER_BATCH = 200


def get_metrics(call: Call, request: pb.GetMetricsRequest) -> BaseModel:
    return call.use.results.metrics(request.job_id, query_in(request, MetricQuery))


def export_metrics(call: Call, request: pb.ExportMetricsRequest) -> Iterator[pb.SampleBatch]:
    for page in call.use.results.sample_pages(request.job_id, query_in(request, MetricRange)):
        for first in range(0, len(page), _SAMPLES_PER_BATCH):
            batch = page[first : first + _SAMPLES_PER_BATCH]
            yield pb.SampleBatch(samples=[dict(sample) for sample in batch])


def get_logs(call: Call, request: pb.GetLogsRequest) -> BaseModel:
    return call.use.results.logs(request.job_id, query_in(request, LogQuery))


def list_events(call: Call, request: pb.ListEventsRequest) -> BaseModel:
    return call.use.results.events(request.job_id)


def list_checkpoints(call: Call, request: pb.ListCheckpointsRequest) -> BaseModel:
    return call.use.results.checkpoints(request.job_id)


def list_videos(call: Call, request: pb.ListVideosRequest) -> BaseModel:
    return call.use.results.videos(request.job_id)


def download_policy(call: Call, request: pb.DownloadPolicyRequest) -> Iterator[pb.FileChunk]:
    query = query_in(request, PolicyQuery)
    policy = call.when_ready(lambda: call.use.policies.download(request.job_id, query))
    name = f"{request.job_id}.{query.format}"
    return chunks_of(name, BytesIO(policy.content), checkpoint_id=policy.checkpoint_id)


def download_video(call: Call, request: pb.DownloadVideoRequest) -> Iterator[pb.FileChunk]:
    content = call.use.results.video(request.job_id, request.video_id)
    return chunks_of(f"{request.video_id}.mp4", BytesIO(content))
