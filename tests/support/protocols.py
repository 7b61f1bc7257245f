"""One way to call the service over either protocol, with answers in the shape that REST gives."""

import hashlib
import json
import re
from datetime import UTC, datetime
from functools import cache
from itertools import chain

import grpc
import httpx
from google.protobuf.message_factory import GetMessageClass
from google.rpc.error_details_pb2 import BadRequest, ErrorInfo, RetryInfo
from grpc_status import rpc_status

from rlyard_api.rest.app import describe_routes
from rlyard_api.rpc.dispatch import TRAINING, operation_of
from rlyard_api.rpc.v1.training_pb2_grpc import TrainingStub
from rlyard_schemas.metrics import spell

METHODS = {operation_of(method): method for method in TRAINING.methods}


class RefusedError(Exception):
    def __init__(self, code, detail, pointers, retry_after):
        super().__init__(f"{code}: {detail}")
        self.code, self.pointers, self.retry_after = code, pointers, retry_after


@cache
def openapi_document():
    return describe_routes().openapi()


@cache
def routes():
    paths = openapi_document()["paths"]
    found = {op["operationId"]: (verb, path) for path in paths for verb, op in paths[path].items()}
    checks = {
        f"validate_{kind}": found[f"create_{kind}"] for kind in ("job", "study", "evaluation")
    }
    return found | checks | {"upload_policy": found["publish_policy"]}


def documented(operation):
    verb, path = routes()[operation]
    return openapi_document()["paths"][path][verb]


def parameters_of(operation, place):
    """The names of those in the `path`, or in the `query`."""
    found = documented(operation).get("parameters", [])
    return {each["name"] for each in found if each["in"] == place}


class Rest:
    def __init__(self, url):
        self._http = httpx.Client(base_url=url, trust_env=False, verify=False, timeout=60)
        self.headers = {}

    def close(self):
        self._http.close()

    def call(self, operation, **fields):
        response = self._send(operation, fields)
        response.read()
        if response.content and response.headers.get("content-type") == "application/json":
            return response.json(object_hook=_with_times)
        if operation == "export_metrics":
            return list(map(json.loads, response.content.splitlines()))
        return response.content or None

    def watch(self, job_id, cursor=""):
        response = self._send("watch_job", {"job_id": job_id}, {"Last-Event-ID": cursor})
        fields = {}
        try:
            for line in response.iter_lines():
                if line:
                    name, _, fields[name] = line.partition(": ")
                elif "data" in fields:
                    data = json.loads(fields.pop("data"), object_hook=_with_times)
                    yield fields["event"], fields["id"], data
        finally:
            response.close()

    def _send(self, operation, fields, headers=None):
        verb, path = routes()[operation]
        path = re.sub(r"\{(\w+)\}", lambda found: fields.pop(found[1]).replace("\0", "%00"), path)
        options = {"headers": self.headers | (headers or {})}
        if key := fields.pop("idempotency_key", None):
            options["headers"]["Idempotency-Key"] = key
        if "spec" in fields:
            options |= {
                "json": fields["spec"],
                "params": {"validate_only": "validate" in operation},
            }
        elif "data" in fields:
            options["headers"]["Content-Type"] = "application/octet-stream"
            options |= {"content": fields.pop("data"), "params": fields}
        elif verb in ("get", "delete"):
            options["params"] = fields
        else:
            query = {k: fields.pop(k) for k in parameters_of(operation, "query") if k in fields}
            options |= {"json": fields, "params": query}
        response = self._http.send(self._http.build_request(verb, path, **options), stream=True)
        if not response.is_success:
            problem, wait = json.loads(response.read()), response.headers.get("retry-after")
            pointers = [error["pointer"] for error in problem["errors"]]
            raise RefusedError(problem["code"], problem["detail"], pointers, wait and int(wait))
        return response


def _with_times(fields):
    return {
        name: datetime.fromisoformat(value)
        if isinstance(value, str) and (name == "time" or name.endswith("_at"))
        else value
        for name, value in fields.items()
    }


def open_channel(address, credentials=None):
    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    if credentials:
        return grpc.secure_channel(address, credentials, options)
    return grpc.insecure_channel(address, options)


class Grpc:
    def __init__(self, address):
        self.channel = open_channel(address)
        self.stub, self.headers = TrainingStub(self.channel), {}

    def close(self):
        self.channel.close()

    def call(self, operation, **fields):
        method = METHODS[operation]
        try:
            answer = self._invoke(method, _update(fields) if operation == "update_job" else fields)
            if operation == "export_metrics":
                return [sample for batch in answer for sample in _plain(batch)["samples"]]
            return _file(list(answer)) if method.server_streaming else _plain(answer) or None
        except grpc.RpcError as error:
            raise refusal_in(error) from error

    def watch(self, job_id, cursor=""):
        updates = self._invoke(METHODS["watch_job"], {"job_id": job_id, "cursor": cursor})
        try:
            for update in updates:
                kind = update.WhichOneof("kind")
                yield kind, update.cursor, _plain(getattr(update, kind))
        except grpc.RpcError as error:
            raise refusal_in(error) from error
        finally:
            updates.cancel()

    def _invoke(self, method, fields):
        message = GetMessageClass(method.input_type)
        if method.client_streaming:
            data = fields.pop("data")
            parts = (message(data=data[n : n + 100]) for n in range(100, len(data), 100))
            request = chain([message(data=data[:100], **fields)], parts)
        else:
            request = message(**dict(_field(method.input_type, *each) for each in fields.items()))
        metadata = [(name.lower(), value) for name, value in self.headers.items()]
        return getattr(self.stub, method.name)(request, metadata=metadata, timeout=120)


def refusal_in(error):
    details = info, bad, retry = ErrorInfo(), BadRequest(), RetryInfo()
    for packed in rpc_status.from_call(error).details:
        assert any(packed.Unpack(detail) for detail in details)
    pointers = [violation.field for violation in bad.field_violations]
    return RefusedError(info.reason, error.details(), pointers, retry.retry_delay.seconds or None)


def _update(patch):
    """The fields of the UpdateJobRequest that means the same as a merge patch."""
    labels = patch.get("labels", {})
    fields = {name: "" if value is None else value for name, value in patch.items()}
    return fields | {
        "labels": {key: value for key, value in labels.items() if value is not None},
        "remove_labels": [key for key, value in labels.items() if value is None],
    }


def _field(message, name, value):
    if name not in message.fields_by_name:
        return f"{name}_json", json.dumps(value)
    if enum := message.fields_by_name[name].enum_type:
        named = {each.name.split("_")[-1].lower(): each.number for each in enum.values}
        return name, [named[each] for each in value] if isinstance(value, list) else named[value]
    return name, value


def _file(chunks):
    content, info = b"".join(chunk.data for chunk in chunks), chunks[0].info
    assert (info.size_bytes, info.sha256) == (len(content), hashlib.sha256(content).hexdigest())
    return content


def _plain(message):
    if message.DESCRIPTOR.name == "Timestamp":
        return message.ToDatetime(UTC)
    if message.DESCRIPTOR.name == "Interval":
        return [message.low, message.high]
    fields = message.DESCRIPTOR.fields
    return {field.name.removesuffix("_json"): _content(message, field) for field in fields}


def _content(message, field):
    value = getattr(message, field.name)
    if field.name.endswith("_json"):
        return json.loads(value or "null")
    if field.name == "next_page_token":
        return value or None
    if field.has_presence and not message.HasField(field.name):
        return None
    if field.enum_type:
        return field.enum_type.values_by_number[value].name.split("_")[-1].lower()
    if field.is_repeated and hasattr(value, "items"):
        return {key: _value(each) for key, each in value.items()}
    return list(map(_value, value)) if field.is_repeated else _value(value)


def _value(value):
    if isinstance(value, float):
        return spell(value)
    return _plain(value) if hasattr(value, "DESCRIPTOR") else value
