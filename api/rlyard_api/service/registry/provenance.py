"""Where a version came from, as it was when published, and as its ONNX file carries it."""

import json
from collections.abc import Sequence

from pydantic_core import to_json

from rlyard_schemas.checkpoints import POLICY_FILE
from rlyard_schemas.evaluations.records import Evidence
from rlyard_store.database import Row

METADATA_KEY = "rlyard.provenance"


def provenance_of(draft: Row, number: int, evidence: Sequence[Evidence]) -> str:
    """As JSON. The file gets passed around, so it has the names of `env.variables` only."""
    env = draft.spec["env"]
    hidden = {"variables": dict.fromkeys(env.get("variables", ()), "[hidden]")}
    return to_json(
        {
            "name": draft.name,
            "version": number,
            "project": draft.project,
            "job": draft.job_id,
            "checkpoint": draft.checkpoint_id,
            "step": draft.step,
            "sha256": draft.files[POLICY_FILE]["sha256"],
            "bundle": draft.bundle,
            "spec": draft.spec | {"env": env | hidden},
            "evaluations": evidence,
        }
    ).decode()


def evidence_in(provenance: str) -> list[Evidence]:
    return [Evidence(**each) for each in json.loads(provenance)["evaluations"]]


def stamped(model: bytes, provenance: str) -> bytes:
    """An ONNX file with one more entry of metadata. Protobuf merges messages that are joined."""
    import onnx

    entry = onnx.StringStringEntryProto(key=METADATA_KEY, value=provenance)
    return model + bytes(onnx.ModelProto(metadata_props=[entry]).SerializeToString())
