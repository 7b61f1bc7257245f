"""Make the Python stubs from the .proto: beside it, or in the folder that is given."""

import sys
from importlib.resources import files
from pathlib import Path

from grpc_tools import protoc

API = Path(__file__).parents[1] / "api"

target = sys.argv[1] if len(sys.argv) > 1 else API
folders = [f"--proto_path={folder}" for folder in (API, files("grpc_tools") / "_proto")]
outputs = [f"--{kind}_out={target}" for kind in ("python", "pyi", "grpc_python")]
sys.exit(protoc.main(["protoc", *folders, *outputs, "rlyard_api/rpc/v1/training.proto"]))
