"""Arguments and options that several commands take."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

JobId = Annotated[str, typer.Argument(metavar="JOB", help="A job's id.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Output = Annotated[
    str,
    typer.Option("--output", "-o", metavar="PATH", help="The policy's file, or a folder for it."),
]


class PolicyFormat(StrEnum):
    SAFETENSORS = "safetensors"
    ONNX = "onnx"


Format = Annotated[
    PolicyFormat | None,
    typer.Option(
        "--format",
        case_sensitive=False,
        help="By default onnx if the output ends in .onnx, and otherwise safetensors.",
    ),
]

JobFile = Annotated[
    Path | None,
    typer.Argument(metavar="[JOB.yaml]", help="A job file, YAML or JSON, or - for standard input."),
]
Algorithm = Annotated[
    str | None, typer.Option("--algorithm", "-a", help="auto, ppo, sac, a2c or a3c.")
]
Env = Annotated[str | None, typer.Option("--env", "-e", help="A Gymnasium id.")]
Code = Annotated[
    Path | None,
    typer.Option("--code", metavar="DIR", help="A folder of your code and data, to upload."),
]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="PATH=VALUE", help="One setting, such as algorithm.gamma=0.98."),
]

Home = Annotated[
    Path | None, typer.Option(help="The service's folder. By default RLYARD_HOME, or ~/.rlyard.")
]
