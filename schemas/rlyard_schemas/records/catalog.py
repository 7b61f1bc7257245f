"""The algorithms on offer, as the API describes them."""

from typing import Any

from pydantic import BaseModel, Field

from rlyard_schemas.meanings import MEANINGS, Meaning
from rlyard_schemas.spec.algorithms import ALGORITHMS
from rlyard_schemas.spec.presets import PRESETS

_ACTION_SPACES = ["Discrete", "Box", "MultiDiscrete", "MultiBinary", "Dict", "Tuple"]


class Algorithm(BaseModel):
    name: str
    description: str
    action_spaces: list[str]
    settings: dict[str, Any] = Field(description="The JSON schema of a spec's `algorithm` block.")
    presets: dict[str, dict[str, Any]] = Field(description="By kind of environment.")
    named_presets: dict[str, dict[str, Any]] = Field(description="Always empty.")


class AlgorithmList(BaseModel):
    algorithms: list[Algorithm]
    metrics: list[Meaning] = Field([], description="The metrics that they report.")


def list_algorithms() -> AlgorithmList:
    return AlgorithmList(
        algorithms=[
            Algorithm(
                name=name,
                description=spec.__doc__ or "",
                action_spaces=_ACTION_SPACES[:2] if name == "sac" else _ACTION_SPACES,
                settings=spec.model_json_schema(),
                presets={kind.value: preset for kind, preset in PRESETS[name].items()},
                named_presets={},
            )
            for name, spec in ALGORITHMS.items()
        ],
        metrics=list(MEANINGS.values()),
    )
