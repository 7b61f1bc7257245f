"""Methods that publish named policies, hand them out, and move their aliases."""

from collections.abc import Iterator
from io import BytesIO
from itertools import chain

from pydantic import BaseModel

from rlyard_api.rpc.call import Call, Names
from rlyard_api.rpc.chunks import chunks_of
from rlyard_api.rpc.messages import query_in
from rlyard_api.rpc.v1 import training_pb2 as pb
from rlyard_api.service.spool import Spool
from rlyard_schemas.records.policies import (
    HistoryQuery,
    MoveRequest,
    NamedPolicyQuery,
    PolicyFileQuery,
    ProjectQuery,
    PublishRequest,
    RollbackRequest,
    UploadQuery,
    VersionQuery,
)
from rlyard_schemas.spec.references import AliasName, PolicyName


class _Policy(Names):
    name: PolicyName


class _Alias(_Policy):
    alias: AliasName


def publish_policy(call: Call, request: pb.PublishPolicyRequest) -> BaseModel:
    name, key = query_in(request, _Policy).name, request.idempotency_key or None
    source, query = query_in(request, PublishRequest), query_in(request, UploadQuery)
    return _finish(call, call.use.registry.drafts.of_checkpoint(name, source, query, key))


def upload_policy(call: Call, chunks: Iterator[pb.PolicyChunk]) -> BaseModel:
    drafts = call.use.registry.drafts
    drafts.admit(0)
    first = next(chunks, pb.PolicyChunk())
    name, query = query_in(first, _Policy).name, query_in(first, UploadQuery)
    with Spool() as file:
        for chunk in chain([first], chunks):
            drafts.admit(file.size + len(chunk.data))
            file.write(chunk.data)
        draft_id = drafts.of_file(name, file, query, first.idempotency_key or None)
    return _finish(call, draft_id)


def _finish(call: Call, draft_id: str) -> BaseModel:
    return call.when_ready(lambda: call.use.registry.publishing.finish(draft_id))


def list_policies(call: Call, request: pb.ListPoliciesRequest) -> BaseModel:
    return call.use.registry.catalog.page(query_in(request, NamedPolicyQuery))


def list_policy_versions(call: Call, request: pb.ListPolicyVersionsRequest) -> BaseModel:
    name, query = query_in(request, _Policy).name, query_in(request, VersionQuery)
    return call.use.registry.catalog.versions(name, query)


def get_policy_version(call: Call, request: pb.GetPolicyVersionRequest) -> BaseModel:
    return call.use.registry.catalog.get(request.reference, query_in(request, ProjectQuery))


def delete_policy_version(call: Call, request: pb.DeletePolicyVersionRequest) -> None:
    call.use.registry.catalog.delete(request.reference, query_in(request, ProjectQuery))


def download_policy_version(
    call: Call, request: pb.DownloadPolicyVersionRequest
) -> Iterator[pb.FileChunk]:
    query = query_in(request, PolicyFileQuery)
    file = call.use.registry.serving.download(request.reference, query)
    version = f"{file.name}@{file.version}"
    return chunks_of(f"{version}.{query.format}", BytesIO(file.content), version=version)


def list_aliases(call: Call, request: pb.ListAliasesRequest) -> BaseModel:
    name, query = query_in(request, _Policy).name, query_in(request, ProjectQuery)
    return call.use.registry.aliases.of(name, query)


def get_alias_history(call: Call, request: pb.GetAliasHistoryRequest) -> BaseModel:
    name, query = query_in(request, _Policy).name, query_in(request, HistoryQuery)
    return call.use.registry.aliases.history(name, query)


def move_alias(call: Call, request: pb.MoveAliasRequest) -> BaseModel:
    which, query = query_in(request, _Alias), query_in(request, ProjectQuery)
    move, key = query_in(request, MoveRequest), request.idempotency_key or None
    return call.use.registry.aliases.move(which.name, which.alias, move, query, key)


def roll_back_alias(call: Call, request: pb.RollBackAliasRequest) -> BaseModel:
    which, query = query_in(request, _Alias), query_in(request, ProjectQuery)
    rollback, key = query_in(request, RollbackRequest), request.idempotency_key or None
    return call.use.registry.aliases.roll_back(which.name, which.alias, rollback, query, key)


def delete_alias(call: Call, request: pb.DeleteAliasRequest) -> None:
    which, query = query_in(request, _Alias), query_in(request, ProjectQuery)
    call.use.registry.aliases.delete(which.name, which.alias, query)
