"""The algorithms on offer, as the API describes them."""

from typing import Any

from pydantic import BaseModel, Field

from rlyard_schemas.spec.algorithms import ALGORITHMS
from rlyard_schemas.spec.presets import PRESETS, EnvKind


class Algorithm(BaseModel):
    name: str
    description: str
    action_spaces: list[str]
    settings: dict[str, Any] = Field(description="The JSON schema of a spec's `algorithm` block.")
    presets: dict[str, dict[str, Any]] = Field(description="By kind of environment.")


class AlgorithmList(BaseModel):
    algorithms: list[Algorithm]


def list_algorithms() -> AlgorithmList:
    return AlgorithmList(
        algorithms=[
            Algorithm(
                name=name,
                description=spec.__doc__ or "",
                action_spaces=["Discrete", "Box"] if EnvKind.DISCRETE in PRESETS[name] else ["Box"],
                settings=spec.model_json_schema(),
                presets={kind.value: preset for kind, preset in PRESETS[name].items()},
            )
            for name, spec in ALGORITHMS.items()
        ]
    )
