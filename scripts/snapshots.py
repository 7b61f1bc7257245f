"""Record the OpenAPI document and the .proto in contracts/, which the tests hold the code to."""

import json
import shutil
from pathlib import Path

from rlyard_api.rest.app import describe_routes

ROOT = Path(__file__).parents[1]
CONTRACTS = ROOT / "contracts"

(CONTRACTS / "openapi.json").write_text(json.dumps(describe_routes().openapi(), indent=1) + "\n")
shutil.copy(ROOT / "api/rlyard_api/rpc/v1/training.proto", CONTRACTS)
