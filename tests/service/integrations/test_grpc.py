"""What only gRPC has."""

import threading
from contextlib import suppress

import grpc
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

import rlyard
from commands import output_of
from processes import Command, wait_for
from protocols import Grpc, RefusedError, open_channel, refusal_in
from publishing import adder, export_next, policy_file, publish
from rlyard_api.rpc.statuses import status_for
from rlyard_api.rpc.v1 import training_pb2 as pb
from rlyard_api.rpc.v1.training_pb2_grpc import TrainingStub
from rlyard_api.server import ApiServer
from rlyard_api.service.jobs import Jobs
from rlyard_api.tls import Certificate
from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.records.keys import KeyRequest
from rlyard_store import keys
from rlyard_store.registry import versions
from rlyard_store.settings import SetupError
from rows import check_in, submit, transact


def failure(call, *arguments, **options):
    with pytest.raises(grpc.RpcError) as caught:
        call(*arguments, **options)
    return caught.value


def test_every_refusal_has_a_status():
    codes = {code.value: status_for(RefusalError(code, "No.")).code.name for code in RefusalCode}
    assert "OK" not in codes.values()
    assert codes["invalid_spec"] == "INVALID_ARGUMENT"
    assert codes["wrong_state"] == "FAILED_PRECONDITION"


def test_odd_requests_are_refused_with_their_cause(rpc):
    typos = ", ".join(f'"{"é" * 300}{n}": 1' for n in range(30))
    for method, request, words in [
        (rpc.stub.CreateJob, pb.CreateJobRequest(), "must be a mapping"),
        (rpc.stub.CreateJob, pb.CreateJobRequest(spec_json=f"{{{typos}}}"), "is required"),
        (rpc.stub.CreateJob, pb.CreateJobRequest(idempotency_key="k" * 256), "idempotency_key"),
        (rpc.stub.ListJobs, pb.ListJobsRequest(state=[0]), "state"),
        (rpc.stub.ListJobs, pb.ListJobsRequest(state=[99]), "state"),
        (rpc.stub.Act, pb.ActRequest(observations_json="[1,"), "not valid JSON"),
        (rpc.stub.UpdateJob, pb.UpdateJobRequest(labels={"a": ""}, remove_labels=["a"]), "has a"),
        (rpc.stub.UploadPolicy, iter([]), "name: is required"),
        (rpc.stub.MoveAlias, pb.MoveAliasRequest(name="a", alias="b", version=1, goal=9), "goal"),
        (lambda r: next(rpc.stub.WatchJob(r)), pb.WatchJobRequest(cursor="x"), "cursor"),
    ]:
        error = failure(method, request)
        assert error.code() == grpc.StatusCode.INVALID_ARGUMENT
        assert words in error.details()
        assert refusal_in(error).code.startswith("invalid_")


def test_an_error_of_our_own_is_logged_and_not_shown(rpc, monkeypatch, caplog):
    monkeypatch.setattr(Jobs, "get", lambda *_: 1 / 0)
    error = failure(rpc.stub.GetJob, pb.GetJobRequest(), metadata=[("x-request-id", "mine")])
    assert (error.code(), refusal_in(error).code) == (grpc.StatusCode.INTERNAL, "internal")
    assert dict(error.initial_metadata())["x-request-id"] == "mine"
    assert "division" in caplog.text
    assert "division" not in error.details()


@pytest.mark.parametrize("limits", [{"max_grpc_streams": 1}])
def test_streams_are_limited_and_a_deadline_frees_one(rpc, store):
    def opened(**options):
        stream = rpc.stub.WatchJob(pb.WatchJobRequest(job_id=job.id), **options)
        try:
            return next(stream) and stream
        except grpc.RpcError as error:
            refusals.append(error)

    job, refusals = submit(store), []
    first = opened()
    assert opened() is None
    assert (refusal_in(refusals[0]).code, refusal_in(refusals[0]).retry_after) == (
        "rate_limited",
        1,
    )
    assert rpc.call("get_job", job_id=job.id)["state"] == "queued"
    first.cancel()
    timed = wait_for(lambda: opened(timeout=0.5))
    assert failure(list, timed).code() == grpc.StatusCode.DEADLINE_EXCEEDED
    wait_for(opened).cancel()


def test_a_stream_ends_when_its_caller_loses_the_right_to_it(rpc, store):
    job = submit(store)
    next(keyless := rpc.watch(job.id))
    key = transact(store, keys.create, KeyRequest(name="k"))
    with pytest.raises(RefusedError, match="needs a key"):
        list(keyless)
    rpc.headers = {"authorization": f"bearer {key.key}"}
    next(keyed := rpc.watch(job.id))
    transact(store, keys.revoke, key.id)
    with pytest.raises(RefusedError, match="revoked"):
        list(keyed)


def test_stopping_tells_a_watcher_to_come_back(store):
    with ApiServer(store, "127.0.0.1", 0, grpc_ports=[0]) as api:
        next(updates := Grpc(api.grpc_address).watch(submit(store).id))
    with pytest.raises(RefusedError, match="unavailable: The service is stopping"):
        list(updates)


def test_an_upload_that_is_broken_off_stores_nothing(rpc, store, http):
    def chunks():
        yield pb.BundleChunk(data=b"PK")
        never.wait()

    never = threading.Event()
    upload = rpc.stub.CreateBundle.future(chunks())
    upload.initial_metadata()
    upload.cancel()
    never.set()
    wait_for(lambda: 'operation="create_bundle"' in http.get("/metrics").text)
    assert 'status="INTERNAL"' not in http.get("/metrics").text
    assert list(store.objects.keys("bundles")) == []


@pytest.mark.parametrize("limits", [{"max_policy_bytes": 1024}])
@pytest.mark.parametrize(
    ("first", "code"),
    [({"name": "toy", "data": bytes(1025)}, "too_large"), ({"name": "a b"}, "invalid_request")],
)
def test_an_upload_is_refused_before_its_end(rpc, first, code):
    def chunks():
        yield pb.PolicyChunk(**first)
        refused.wait()

    refused = threading.Event()
    error = failure(rpc.stub.UploadPolicy, chunks(), timeout=60)
    refused.set()
    assert refusal_in(error).code == code


@pytest.mark.parametrize("limits", [{"max_grpc_streams": 1}])
def test_a_wait_to_publish_takes_a_streams_place_and_can_be_taken_up_again(rpc, store):
    def attempt():
        with suppress(RefusedError):
            return rpc.call("upload_policy", **fields)

    check_in(store)
    fields = {"name": "toy", "data": policy_file(), "idempotency_key": "k"}
    waiting = rpc.stub.UploadPolicy.future(iter([pb.PolicyChunk(**fields)]))
    wait_for(lambda: transact(store, versions.requested_with, "toy", "k"))
    with pytest.raises(RefusedError, match="rate_limited"):
        rpc.call("publish_policy", name="toy", job="any")
    waiting.cancel()
    export_next(store, adder(0))
    assert wait_for(attempt)["version"] == 1


def test_a_version_comes_in_chunks_under_its_number(rpc, store, http, monkeypatch):
    monkeypatch.setattr("rlyard_api.rpc.chunks._CHUNK_BYTES", 300)
    publish(store, http)
    first, *others = rpc.stub.DownloadPolicyVersion(
        pb.DownloadPolicyVersionRequest(reference="toy")
    )
    assert (first.info.name, first.info.version) == ("toy@1.safetensors", "toy@1")
    assert {chunk.HasField("info") for chunk in others} == {False}


def test_health_needs_no_key_and_follows_the_database(rpc, store):
    transact(store, keys.create, KeyRequest(name="k"))
    health = HealthStub(rpc.channel)
    statuses = health.Watch(HealthCheckRequest(service="rlyard.v1.Training"), timeout=60)
    assert next(statuses).status == HealthCheckResponse.SERVING
    with store.database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    assert next(statuses).status == HealthCheckResponse.NOT_SERVING
    assert health.Check(HealthCheckRequest()).status == HealthCheckResponse.SERVING
    statuses.cancel()


def test_a_port_is_never_shared_and_only_one_that_was_asked_for_must_be_free(api, store):
    taken = int(api.grpc_address.rpartition(":")[2])
    with pytest.raises(SetupError, match="another --grpc-port"):
        ApiServer(store, "127.0.0.1", 0, grpc_ports=[taken])
    with ApiServer(store, "127.0.0.1", 0, grpc_ports=[taken, 0]) as second:
        assert second.grpc_address != api.grpc_address


def test_one_certificate_secures_both_protocols(store, home, certificate, monkeypatch):
    chain, key = certificate
    with Command(home, "api", "--port", 0, "--tls-cert", chain, RLYARD_TLS_KEY=str(key)) as command:
        url = command.wait_for_output(r"at (https://\S+)\n")[1]
        address = command.wait_for_output(r"gRPC is at (\S+)\n")[1]
        with pytest.raises(rlyard.UnreachableError, match="CERTIFICATE_VERIFY_FAILED"):
            rlyard.Client(url, retries=0).workers()
        monkeypatch.setenv("SSL_CERT_FILE", str(chain))
        job = rlyard.Client(url).submit(algorithm="a2c", env="X")

        request = pb.GetJobRequest(job_id=job.id)
        with open_channel(address, grpc.ssl_channel_credentials(chain.read_bytes())) as channel:
            assert TrainingStub(channel).GetJob(request).id == job.id
        with open_channel(address) as plain:
            assert failure(TrainingStub(plain).GetJob, request).code().name == "UNAVAILABLE"


def test_a_certificate_that_cannot_be_used_is_named(certificate):
    chain, key = certificate
    for pair, words in [((chain, None), "needs both"), ((key, chain), "PEM certificate and its")]:
        with pytest.raises(SetupError, match=words):
            Certificate.load(*pair)


def test_the_command_prints_the_proto():
    assert "service Training {" in output_of("proto")
