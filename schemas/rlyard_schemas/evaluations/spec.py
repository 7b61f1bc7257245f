"""The settings of an evaluation. Each is declared here once, with its meaning and its range."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from rlyard_schemas.spec.fields import COUNT, TEXT, Block, EntryPoint, Positive, Steps, short_form
from rlyard_schemas.spec.job import (
    Copies,
    Cpus,
    EnvSpec,
    Labels,
    Name,
    Priority,
    Retries,
)
from rlyard_schemas.spec.machine import Tags
from rlyard_schemas.spec.references import PolicyReference

MAX_POLICIES = 20
MAX_SCENARIOS = 100
MAX_EPISODES = 100_000

ENV_SOURCES = ("id", "entry_point", "fmu")
# Of `env`, what says how a policy sees and steps the world. Each policy is played with its own.
POLICY_SIDE = frozenset(
    {"from_pixels", "float_images", "frame_skip", "frame_stack", "action_masks"}
)
# Of `env`, what says which world it is, and how its copies must be run.
WORLD_SIDE = frozenset(
    {*ENV_SOURCES, "kwargs", "wrappers", "info_metrics", "max_episode_steps"}
    | {"processes", "isolate", "max_copies", "max_restarts", "step_timeout_seconds"}
    | {"variables", "secrets"}
)

Label = Annotated[str, Field(min_length=1, max_length=100), TEXT]


def player_in_full(value: Any) -> Any:
    """Read `random`, a job's id, `module:name` and a named policy, each as its mapping."""
    if not isinstance(value, str):
        return value
    if value.strip().lower() == "random":
        return {"random": True}
    is_job = value.strip().startswith("job_") and "@" not in value
    return {"entry_point" if ":" in value else "job" if is_job else "policy": value}


class PlayerSpec(Block):
    """What chooses the actions: one of `job`, `policy`, `entry_point` and `random`."""

    job: Name | None = Field(None, description="A job's id.")
    checkpoint: Name = Field("best", description="Of that job: `best`, `latest` or an id.")
    policy: PolicyReference | None = Field(None, description="`name`, `name@3` or `name@alias`.")
    entry_point: EntryPoint | None = Field(
        None,
        description="Your own controller: a function from an observation to an action, or a class "
        "whose instances are, made anew for each episode.",
    )
    kwargs: dict[str, Any] = Field({}, description="Further arguments for that function or class.")
    random: Literal[True] | None = Field(None, description="Random actions.")
    deterministic: bool = Field(True, description="Take the likeliest action instead of sampling.")

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if sum(map(bool, (self.job, self.policy, self.entry_point, self.random))) != 1:
            raise ValueError("must be random, or have one of job, policy and entry_point")
        given = self.model_fields_set
        if "checkpoint" in given and not self.job:
            raise ValueError("has a checkpoint, which only goes with job")
        if "kwargs" in given and not self.entry_point:
            raise ValueError("has kwargs, which only go with entry_point; a scenario has the env's")
        if "deterministic" in given and not self.is_trained:
            raise ValueError("has deterministic, which only goes with job or policy")
        return self

    @property
    def is_trained(self) -> bool:
        return bool(self.job or self.policy)


class ScenarioSpec(Block):
    """One variant of the environment."""

    kwargs: dict[str, Any] = Field({}, description="Over `env.kwargs`.")
    attributes: dict[str, Any] = Field({}, description="Over the evaluation's.")
    options: dict[str, Any] | None = Field(None, description="Passed to each `reset`.")


class EvaluationResources(Block):
    """What an evaluation runs on. It uses no GPU."""

    cpus: Cpus = Field(1, description="CPUs to reserve.")
    tags: Tags = Field((), description="Only a worker with all of these takes it.")


Player = Annotated[
    PlayerSpec, BeforeValidator(player_in_full, json_schema_input_type=str | PlayerSpec)
]
Scenario = Annotated[
    ScenarioSpec,
    BeforeValidator(lambda v: {} if v is None else v, json_schema_input_type=ScenarioSpec | None),
]


class EvaluationRequest(Block):
    """Which policies to play, on which scenarios. Only `policies` is required."""

    name: Name | None = Field(None, description="For people.")
    project: Name = Field("default", description="By default, the first trained policy's.")
    labels: Labels = Field({}, description="Pairs of text.")
    env: Annotated[
        EnvSpec | None,
        BeforeValidator(short_form("id"), json_schema_input_type=str | EnvSpec | None),
    ] = Field(
        None,
        description="By default, the first trained policy's. With no `id`, `entry_point` or "
        "`fmu`, these settings go over that one's.",
    )
    attributes: dict[str, Any] = Field(
        {},
        description="Set on the environment, unless a scenario's `kwargs` name them. By default, "
        "the last values of the first trained policy's curriculum.",
    )
    bundle: Name | None = Field(None, description="By default, the first trained policy's.")
    policies: Annotated[dict[Label, Player], Field(min_length=1, max_length=MAX_POLICIES)] = Field(
        description="By names of your choice."
    )
    baseline: Label | None = Field(
        None, description="The one to compare the others with. By default, the last."
    )
    scenarios: Annotated[dict[Label, Scenario], Field(min_length=1, max_length=MAX_SCENARIOS)] = (
        Field({"default": ScenarioSpec()}, description="By names of your choice.")
    )
    episodes: Annotated[int, Field(ge=1, le=MAX_EPISODES), COUNT] = Field(
        100, description="For each policy in each scenario."
    )
    seed: Annotated[int, Field(ge=0, lt=2**32), COUNT] = Field(
        0, description="The episodes' seeds follow from it."
    )
    max_episode_steps: Steps | None = Field(
        None, description="Cut off a longer episode. By default, as the first policy's job did."
    )
    copies: Copies | None = Field(None, description="Episodes played side by side. Null chooses.")
    resources: EvaluationResources = Field(default_factory=EvaluationResources)
    priority: Priority = Field(0, description="Higher runs first, among jobs too.")
    max_retries: Retries = Field(3, description="How often to go on after a fault of the machine.")
    stall_seconds: Positive = Field(600.0, description="The longest time without a step.")

    def as_submitted(self) -> dict[str, Any]:
        """The settings that were given, each in its one full spelling."""
        return self.model_dump(mode="json", exclude_unset=True)

    def attributes_in(self, scenario: str) -> dict[str, Any]:
        own = self.scenarios[scenario]
        return {
            k: own.kwargs.get(k, value) for k, value in self.attributes.items()
        } | own.attributes
