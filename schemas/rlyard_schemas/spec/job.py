"""The settings of a job. Each is declared here once, with its meaning and its range."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from rlyard_schemas.limits import (
    MAX_ACTORS,
    MAX_ENVS,
    MAX_LABELS,
    MAX_LAYER_WIDTH,
    MAX_LAYERS,
    MAX_STEPS,
)
from rlyard_schemas.spec.algorithms import AlgorithmSpec, AutoSpec, SACSpec
from rlyard_schemas.spec.curriculum import CurriculumSpec
from rlyard_schemas.spec.fields import (
    COUNT,
    KEYWORD,
    NUMBER,
    ONE_OR_MORE,
    TEXT,
    AutoOrFlag,
    Block,
    EntryPoint,
    Number,
    Positive,
    Steps,
    preset,
    short_form,
)
from rlyard_schemas.spec.fmu import FmuSpec
from rlyard_schemas.spec.machine import Secrets, Tags, Variables
from rlyard_schemas.spec.references import PolicyReference

MAX_INFO_METRICS = 50
ATARI_GAME = r"(ale_py:)?(ALE/\w+|\w+NoFrameskip)"
_ATARI_ID = re.compile(rf"{ATARI_GAME}-v\d+")

Name = Annotated[str, Field(min_length=1, max_length=200), TEXT]
LabelKey = Annotated[str, Field(min_length=1, max_length=100, pattern="^[^=]*$"), TEXT]
LabelValue = Annotated[str, Field(max_length=200), TEXT]
Labels = Annotated[dict[LabelKey, LabelValue], Field(max_length=MAX_LABELS)]
Priority = Annotated[int, Field(ge=-1_000_000, le=1_000_000), COUNT]
Retries = Annotated[int, Field(ge=0, le=1000), COUNT]
Cpus = Annotated[int, Field(ge=1, le=1024), COUNT]
Frames = Annotated[int, Field(ge=1, le=128), COUNT]
Copies = Annotated[int, Field(ge=1, le=MAX_ENVS), COUNT]
Processes = Annotated[int, Field(ge=1, le=MAX_ACTORS), COUNT]
Width = Annotated[int, Field(ge=1, le=MAX_LAYER_WIDTH), COUNT]
InfoKey = Annotated[str, Field(min_length=1, max_length=100, pattern="^[^,]*$"), TEXT]
Reduction = Annotated[Literal["last", "sum", "mean", "min", "max"], KEYWORD]
Goal = Literal["max", "min"]


class WrapperSpec(Block):
    """A wrapper around each environment."""

    name: Name = Field(
        description="A class in `gymnasium.wrappers`, or `module:name` of any other."
    )
    kwargs: dict[str, Any] = Field({}, description="Its arguments, after the environment.")


class InfoMetricSpec(Block):
    """A number or flag that the environment reports in `info`, as one value for each episode."""

    key: InfoKey = Field(description="Its key. `a.b` also finds `b` in a nested mapping `a`.")
    reduce: Reduction = Field(
        "last", description="How the values of an episode's steps become one."
    )


class ObjectiveSpec(Block):
    """A figure from `info` whose mean scores each evaluation, in place of the return."""

    key: InfoKey = Field(description="As in `env.info_metrics`, which need not list it.")
    reduce: Reduction | None = Field(
        None, description="Null follows `env.info_metrics`, or else is `last`."
    )
    goal: Annotated[Goal, KEYWORD] = Field("max", description="Which way is better.")


Wrapper = Annotated[
    WrapperSpec, BeforeValidator(short_form("name"), json_schema_input_type=str | WrapperSpec)
]
InfoMetric = Annotated[
    InfoMetricSpec, BeforeValidator(short_form("key"), json_schema_input_type=str | InfoMetricSpec)
]


class EnvSpec(Block):
    """The environment to train on."""

    id: Name | None = Field(
        None, description="A Gymnasium id. `module:id` first imports a module that registers it."
    )
    entry_point: EntryPoint | None = Field(
        None,
        description="Instead of `id`: `module:name` of a class, or of a function that makes one.",
    )
    fmu: FmuSpec | None = Field(None, description="Instead of `id`: an exported model.")
    kwargs: dict[str, Any] = Field({}, description="Arguments for the environment's constructor.")
    wrappers: Annotated[tuple[Wrapper, ...], Field(max_length=50), ONE_OR_MORE] = Field(
        (), description="Applied in order, so the first is innermost."
    )
    info_metrics: Annotated[
        tuple[InfoMetric, ...], Field(max_length=MAX_INFO_METRICS), ONE_OR_MORE
    ] = Field(
        (),
        description="Values in `info` to chart, as `info/KEY`, or `info/KEY/REDUCE` if repeated.",
    )
    curriculum: Annotated[tuple[CurriculumSpec, ...], Field(max_length=10), ONE_OR_MORE] = Field(
        (), description="Attributes to change during training, charted as `curriculum/NAME`."
    )
    num_envs: Copies = preset(1, "Copies that are stepped together. In A3C, for each actor.")
    max_episode_steps: Steps | None = Field(
        None, description="Time limit of an episode. Null keeps the environment's own."
    )
    max_training_episode_steps: Steps | None = preset(
        None, "Cut training's episodes at this length. Evaluations still play whole ones."
    )
    normalize_observations: bool = preset(
        False, "Standardise observations by running statistics, which the policy keeps."
    )
    normalize_rewards: bool = preset(
        False, "Divide rewards by the running deviation of their discounted sum."
    )
    clip_rewards: bool = preset(False, "Learn from each reward's sign. Returns stay the true ones.")
    end_on_life_loss: bool = preset(
        False, 'Learn as if an episode ended when `info["lives"]` falls. The game goes on.'
    )
    from_pixels: bool = Field(False, description="Observe what `render()` draws, at 84 x 84.")
    float_images: bool = preset(False, "Give a CNN the float arrays that are shaped like images.")
    frame_skip: Frames = preset(1, "How often each action is repeated. It counts as one step.")
    frame_stack: Frames = preset(1, "How many of the latest observations the policy sees at once.")
    action_masks: bool = Field(
        True, description="Obey action masks, if the environment gives them."
    )
    processes: Processes = preset(
        1, "Processes to step the copies in. Slow environments get several."
    )
    isolate: AutoOrFlag = Field("auto", description="Give each copy its own process.")
    max_copies: Copies | None = Field(None, description="The most that may be alive at once.")
    max_restarts: Annotated[int, Field(ge=0, le=MAX_STEPS), COUNT] = Field(
        0, description="How many faults of the environment the whole job survives."
    )
    step_timeout_seconds: Annotated[Positive, Field(le=10**6)] | None = Field(
        None, description="A longer step is a fault. A reset may take ten times this."
    )
    variables: Variables = Field({}, description="Environment variables to set.")
    secrets: Secrets = Field((), description="Variables that the worker must offer, by name.")

    @property
    def is_atari(self) -> bool:
        return bool(_ATARI_ID.fullmatch(self.id or ""))

    @property
    def is_guarded(self) -> bool:
        """Its faults must be caught from another process."""
        return bool(self.max_restarts or self.step_timeout_seconds)

    @property
    def may_have_agents(self) -> bool:
        """A registered id gives one agent. What the user's code gives is not known yet."""
        if self.fmu:
            return False
        is_registered = ":" not in self.name or re.search(r"-v\d+$", self.name)
        return not (self.id and is_registered) or any(":" in each.name for each in self.wrappers)

    @property
    def named_info_metrics(self) -> dict[str, InfoMetricSpec]:
        """`info_metrics`, by what follows `info/` in the name of each one's metric."""
        keys = [each.key for each in self.info_metrics]
        return {
            f"{each.key}/{each.reduce}" if keys.count(each.key) > 1 else each.key: each
            for each in self.info_metrics
        }

    @property
    def name(self) -> str:
        return self.id or self.entry_point or (self.fmu.path if self.fmu else "the environment")


class NetworkSpec(Block):
    """The shape of the actor and the critic."""

    hidden: Annotated[tuple[Width, ...], Field(max_length=MAX_LAYERS)] = preset(
        (64, 64), "Width of each hidden layer."
    )
    critic_hidden: Annotated[tuple[Width, ...], Field(max_length=MAX_LAYERS)] | None = preset(
        None, "The critic's own widths. Null follows `hidden`."
    )
    activation: Annotated[Literal["relu", "tanh"], KEYWORD] = preset(
        "tanh", "Follows each hidden layer."
    )
    layer_norm: bool = preset(False, "Normalise each hidden layer, before the activation.")
    shared: bool = preset(False, "Let the critic use all but the actor's last layer. Not for SAC.")
    recurrent: Annotated[Literal["lstm", "gru"], KEYWORD] | None = Field(
        None, description="A memory, before `hidden`."
    )
    memory_size: Width = Field(64, description="Units in that memory.")
    entry_point: EntryPoint | None = Field(
        None, description="`module:name` of your own torch module, which comes before `hidden`."
    )
    kwargs: dict[str, Any] = Field({}, description="Its arguments, after the observation space.")

    @property
    def of_critics(self) -> "NetworkSpec":
        hidden = self.hidden if self.critic_hidden is None else self.critic_hidden
        return self.model_copy(update={"hidden": hidden})


class StopSpec(Block):
    """Reasons to succeed before `total_steps`. The first to be met ends the job."""

    eval_return: Number | None = Field(
        None, description="An evaluation's mean return reaches this."
    )
    objective: Number | None = Field(
        None, description="The objective reaches this, or with `goal: min` falls to it."
    )
    seconds: Positive | None = Field(
        None,
        description="Training has taken this long. An evaluation gets 10% more, or at least 5 s.",
    )
    patience: Annotated[int, Field(ge=1, le=10_000), COUNT] | None = preset(
        None, "This many evaluations in a row have shown no real gain."
    )


class EvaluationSpec(Block):
    """Trials of the policy. The run ends with one, if time allows."""

    enabled: bool = Field(True, description="Without them, a job has no score and no best policy.")
    every_steps: Steps = preset(10_000, "Steps between evaluations.")
    episodes: Annotated[int, Field(ge=1, le=10_000), COUNT] = Field(
        10, description="Episodes in each."
    )
    copies: Copies | None = preset(None, "Episodes played side by side. Null is up to 16.")
    processes: Processes = preset(1, "Processes to play them in.")
    deterministic: bool = Field(True, description="Take the likeliest action instead of sampling.")
    max_episode_steps: Steps = preset(10_000, "Cut off an episode that runs this long.")
    video: bool = Field(
        False, description="Record the first episode of each. Needs the video extra."
    )
    kwargs: dict[str, Any] = Field({}, description="Over `env.kwargs`, to play held-out data.")
    objective: Annotated[
        ObjectiveSpec | None,
        BeforeValidator(short_form("key"), json_schema_input_type=str | ObjectiveSpec | None),
    ] = Field(None, description="A key of `info` that picks the best policy. Null is the return.")

    @property
    def side_by_side(self) -> int:
        return min(self.episodes, self.copies or 16)


class MetricsSpec(Block):
    """How finely training is recorded."""

    every_steps: Steps = preset(1000, "Steps in the window that each point averages.")


class CheckpointsSpec(Block):
    """When to save, besides at each best evaluation, at a pause and at the end."""

    every_seconds: Positive | None = preset(60.0, "Seconds between checkpoints.")
    every_steps: Steps | None = Field(None, description="Steps between checkpoints.")
    keep: Annotated[int, Field(ge=1, le=1000), COUNT] = Field(
        3, description="How many of the latest to keep. The best is always kept too."
    )


class ResourcesSpec(Block):
    """What the job runs on."""

    device: Annotated[Literal["auto", "cpu", "cuda"], KEYWORD] = Field(
        "auto",
        description="Where the networks train. `auto` takes a free GPU for SAC and for images.",
    )
    cpus: Cpus = Field(
        1,
        description="CPUs to reserve, and threads to use. Actors and learners use one each.",
    )
    memory_gb: Annotated[float, Field(ge=0.01, le=100_000), NUMBER] | None = Field(
        None, description="Memory to reserve, not a cap. Null estimates it from the replay buffer."
    )
    gpu_share: Annotated[float, Field(gt=0, le=1), NUMBER] = Field(
        1.0, description="The part of a GPU to reserve. Jobs whose shares fit use one GPU together."
    )
    backend: Annotated[Literal["auto", "eager", "fused", "cuda_graph"], KEYWORD] = Field(
        "auto", description="How gradients are computed. `auto` picks the fastest."
    )
    precision: Annotated[Literal["fp32", "bf16", "fp16"], KEYWORD] = Field(
        "fp32", description="Of the layers' arithmetic in training. `fp16` needs `device: cuda`."
    )
    learners: Annotated[int, Field(ge=1, le=64), COUNT] = Field(
        1, description="Processes that share out the environments and batches. Not for A3C."
    )
    tags: Tags = Field((), description="Only a worker with all of these takes the job.")


class StartSpec(Block):
    """The checkpoint or named policy whose weights and running statistics a job begins with."""

    job: Name | None = Field(None, description="A job's id.")
    checkpoint: Name = Field("best", description="Of that job: `best`, `latest` or an id.")
    policy: PolicyReference | None = Field(
        None, description="Instead of `job`: `name`, `name@3` or `name@alias`."
    )

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if bool(self.job) == bool(self.policy):
            raise ValueError("must have either job or policy")
        if self.policy and "checkpoint" in self.model_fields_set:
            raise ValueError("has a checkpoint, which only goes with job")
        return self

    @model_serializer(mode="wrap")
    def _without_the_other_kind(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        unused = ("job", "checkpoint") if self.policy else ("policy",)
        return {name: value for name, value in dump(self).items() if name not in unused}


def start_in_full(value: Any) -> Any:
    """Read `name@alias` as `{policy: name@alias}`, and other text as a job's id."""
    return {"policy" if "@" in value else "job": value} if isinstance(value, str) else value


class JobSpec(Block):
    """What to train. Only `env` is required; a preset fills in the rest."""

    name: Name | None = Field(None, description="For people. It need not be unique.")
    project: Name = Field("default", description="Groups jobs.")
    labels: Labels = Field({}, description="Pairs of text to filter jobs by.")
    algorithm: AlgorithmSpec = preset(
        AutoSpec(name="auto"), "A name, or a name with settings. Left out, it is `auto`."
    )
    env: Annotated[
        EnvSpec, BeforeValidator(short_form("id"), json_schema_input_type=str | EnvSpec)
    ] = Field(description="An id, or an id with settings.")
    network: NetworkSpec = Field(default_factory=NetworkSpec)
    bundle: Name | None = Field(None, description="The id of your uploaded code. `--code` sets it.")
    start_from: Annotated[
        StartSpec | None,
        BeforeValidator(start_in_full, json_schema_input_type=str | StartSpec | None),
    ] = Field(None, description="A job's id, or a policy's `name@alias`. Null starts afresh.")
    total_steps: Steps = preset(100_000, "The most agent steps, summed over all environments.")
    seed: Annotated[int, Field(ge=0, lt=2**32), COUNT] | None = Field(
        None, description="Null draws one, which `resolved` records."
    )
    stop: StopSpec = Field(default_factory=StopSpec)
    evaluation: EvaluationSpec = Field(default_factory=EvaluationSpec)
    metrics: MetricsSpec = Field(default_factory=MetricsSpec)
    checkpoints: CheckpointsSpec = Field(default_factory=CheckpointsSpec)
    resources: ResourcesSpec = Field(default_factory=ResourcesSpec)
    priority: Priority = Field(0, description="Higher runs first.")
    max_retries: Retries = Field(3, description="How often to resume after a fault of the machine.")
    stall_seconds: Positive = Field(
        600.0, description="No progress for this long is a fault of the machine."
    )

    @property
    def warm_up_steps(self) -> int:
        """Those before the first update."""
        return self.algorithm.learning_starts if isinstance(self.algorithm, SACSpec) else 0

    def as_submitted(self) -> dict[str, Any]:
        """The settings that were given, each in its one full spelling, and the algorithm's name."""
        given = self.model_dump(mode="json", exclude_unset=True)
        return given if "algorithm" in given else {"algorithm": {"name": "auto"}} | given
