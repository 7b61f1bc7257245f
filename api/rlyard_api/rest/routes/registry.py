"""Routes that publish named policies, move their aliases, and serve them."""

import codecs
from functools import partial
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from rlyard_api.rest.bodies import receive
from rlyard_api.rest.dependencies import (
    AnyKey,
    Document,
    IdempotencyKey,
    TheService,
    UntilSent,
    Use,
)
from rlyard_api.rest.openapi import document_body
from rlyard_api.rest.routes.policies import (
    FileResponse,
    act_body,
    act_documentation,
    actions_response,
)
from rlyard_api.rest.routes.results import attachment
from rlyard_api.service.acting.answering import when_ready
from rlyard_api.service.acting.messages import Answer
from rlyard_api.service.spool import Spool
from rlyard_schemas.errors import RefusalCode, RefusalError
from rlyard_schemas.limits import Limits
from rlyard_schemas.records import policies as records
from rlyard_schemas.records.queries import Text
from rlyard_schemas.records.serving import NamedActions, NamedActRequest
from rlyard_schemas.spec.documents import check_size
from rlyard_schemas.spec.references import AliasName, PolicyName
from rlyard_schemas.spec.validation import read_request

router = APIRouter(prefix="/v1/policies", tags=["named policies"])

Name = Annotated[PolicyName, Path()]
Alias = Annotated[AliasName, Path()]
Reference = Annotated[Text, Path(description="`name` for its latest, `name@3` or `name@alias`.")]
InProject = Annotated[records.ProjectQuery, Query()]

_BYTES = "application/octet-stream"
_PUBLISH_BODY = document_body(records.PublishRequest, {"job": "job_abc"}, required=True)
_PUBLISH_BODY["requestBody"]["content"][_BYTES] = {"schema": {"type": "string", "format": "binary"}}


@router.get("")
def list_policies(
    use: Use, query: Annotated[records.NamedPolicyQuery, Query()]
) -> records.NamedPolicyPage:
    """Newest first, each with its aliases."""
    return use.registry.catalog.page(query)


@router.post("/{name}/versions", status_code=201, openapi_extra=_PUBLISH_BODY)
async def publish_policy(
    use: Use,
    service: TheService,
    name: Name,
    request: Request,
    response: Response,
    query: Annotated[records.UploadQuery, Query()],
    idempotency_key: IdempotencyKey = None,
) -> records.PolicyVersion:
    """Make the next version, of a job's checkpoint or of a policy file that is the body.

    It waits while a worker makes the ONNX files. After `not_ready`, send it again with the same
    `Idempotency-Key`.
    """
    drafts = use.registry.drafts
    with Spool() as body:
        await receive(request, body, drafts.admit)
        if _is_file(request, body):
            begin = partial(drafts.of_file, name, body)
        else:
            begin = partial(drafts.of_checkpoint, name, _read_publish(body, service.limits))
        draft_id = await run_in_threadpool(begin, query, idempotency_key)
    finish = partial(run_in_threadpool, use.registry.publishing.finish, draft_id)
    version = await when_ready(finish, lambda: service.closing)
    project = urlencode({"project": version.project})
    response.headers["Location"] = f"{router.prefix}/{name}@{version.version}?{project}"
    return version


@router.get("/{name}/versions")
def list_policy_versions(
    use: Use, name: Name, query: Annotated[records.VersionQuery, Query()]
) -> records.PolicyVersionPage:
    """Newest first."""
    return use.registry.catalog.versions(name, query)


@router.get("/{reference}")
def get_policy_version(use: Use, reference: Reference, query: InProject) -> records.PolicyVersion:
    """Where it came from, its spaces, and what evaluations have shown of it."""
    return use.registry.catalog.get(reference, query)


@router.delete("/{reference}", status_code=204)
def delete_policy_version(use: Use, reference: Reference, query: InProject) -> None:
    """Delete `name@3`, unless an alias points to it. Its number is never used again."""
    use.registry.catalog.delete(reference, query)


@router.get("/{reference}/file", response_class=FileResponse)
def download_policy_version(
    use: Use, reference: Reference, query: Annotated[records.PolicyFileQuery, Query()]
) -> Response:
    """One file, which never changes. The ONNX file's metadata says where it came from."""
    file = use.registry.serving.download(reference, query)
    headers = {"ETag": f'"{file.sha256}"', "Rlyard-Version": f"{file.name}@{file.version}"}
    saved_as = attachment(f"{file.name}@{file.version}.{query.format}")
    return FileResponse(file.content, headers=headers | saved_as)


@router.post(
    "/{reference}/act",
    response_model=NamedActions,
    openapi_extra=act_documentation(NamedActRequest),
)
async def act_by_name(
    use: AnyKey,
    service: TheService,
    reference: Reference,
    query: InProject,
    request: Request,
    stack: UntilSent,
) -> Response:
    """Ask a version for actions. It needs the act or the read scope, and no worker."""
    answer = stack.enter_context(Answer())
    async with act_body(request, service, NamedActRequest) as body:
        await use.registry.serving.act(reference, query, body, answer, lambda: service.closing)
    actor = {"name": answer.name, "version": answer.version}
    return actions_response(answer, checkpoint_id=answer.checkpoint_id or None, **actor)


@router.get("/{name}/aliases")
def list_aliases(use: Use, name: Name, query: InProject) -> records.AliasList:
    """Where each points, and where a rollback would take it."""
    return use.registry.aliases.of(name, query)


@router.get("/{name}/history")
def get_alias_history(
    use: Use, name: Name, query: Annotated[records.HistoryQuery, Query()]
) -> records.AliasHistory:
    """Every move of its aliases, newest first."""
    return use.registry.aliases.history(name, query)


@router.put(
    "/{name}/aliases/{alias}",
    openapi_extra=document_body(records.MoveRequest, {"version": 2}, required=True),
)
def move_alias(
    use: Use,
    service: TheService,
    name: Name,
    alias: Alias,
    body: Document,
    query: InProject,
    idempotency_key: IdempotencyKey = None,
) -> records.Alias:
    """Make an alias or move it. The very next request for actions gets the new version."""
    use.registry.aliases.admit()
    request = read_request(body, records.MoveRequest, service.limits)
    return use.registry.aliases.move(name, alias, request, query, idempotency_key)


@router.post(
    "/{name}/aliases/{alias}/rollback",
    openapi_extra=document_body(records.RollbackRequest, {"expected": 2}, required=False),
)
def roll_back_alias(
    use: Use,
    service: TheService,
    name: Name,
    alias: Alias,
    body: Document,
    query: InProject,
    idempotency_key: IdempotencyKey = None,
) -> records.Alias:
    """Undo its last move. Another call goes further back, unless it has the same key."""
    request = read_request(body, records.RollbackRequest, service.limits)
    return use.registry.aliases.roll_back(name, alias, request, query, idempotency_key)


@router.delete("/{name}/aliases/{alias}", status_code=204)
def delete_alias(use: Use, name: Name, alias: Alias, query: InProject) -> None:
    """Its callers get `not_found` from then on. Its history stays."""
    use.registry.aliases.delete(name, alias, query)


def _is_file(request: Request, body: Spool) -> bool:
    """By its first bytes, since curl calls any body a form, and some libraries call JSON bytes."""
    body.seek(0)
    start, claimed = body.read(64), request.headers.get("content-type", "").lower()
    if claimed.startswith("multipart/") and start.startswith(b"--"):
        detail = "Send the file itself as the body, not in a form: `curl --data-binary @FILE`."
        raise RefusalError(RefusalCode.INVALID_REQUEST, detail)
    is_wide_text = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    is_binary = any(byte < ord("\t") for byte in start) and not is_wide_text
    return is_binary or (claimed.startswith(_BYTES) and not start.lstrip().startswith(b"{"))


def _read_publish(body: Spool, limits: Limits) -> records.PublishRequest:
    check_size(body.size, limits)
    return read_request(body.whole(), records.PublishRequest, limits)
