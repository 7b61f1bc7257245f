"""The settings of a study."""

import copy
import math
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag

from rlyard_schemas.spec.algorithms import Decay
from rlyard_schemas.spec.fields import COUNT, KEYWORD, Block, Number, Positive, named, preset
from rlyard_schemas.spec.job import JobSpec, Name, ObjectiveSpec
from rlyard_schemas.spec.objective import score_metric, sign_of, with_objective_listed
from rlyard_schemas.spec.paths import assign, split_path

MAX_SEEDS = 100
MAX_TRIALS = 1000
MAX_SEARCHED_SETTINGS = 20
MAX_CHOICES = 200  # Over all of a search's settings.
SEED_RANGE = 2**32

Params = Mapping[str, Any]  # A trial's value for each searched path.


def _distinct(seeds: tuple[int, ...]) -> tuple[int, ...]:
    if len(set(seeds)) < len(seeds):
        raise ValueError("must not list a seed twice")
    return seeds


def _unbracketed(seeds: Any) -> Any:
    """Read `7, 8, 9` as a list."""
    if not isinstance(seeds, str) or seeds.strip().isdecimal():
        return seeds
    listed = re.findall(r"[^\s,]+", seeds)
    if not listed or not all(re.fullmatch("0|[1-9][0-9]*", seed) for seed in listed):
        raise ValueError("must be how many, such as 5, or a list, such as [7, 8, 9]")
    return listed


def _count_or_list(seeds: Any) -> str:
    return "<points>" if isinstance(seeds, list | tuple) else "<number>"


Seed = Annotated[int, Field(ge=0, lt=SEED_RANGE), COUNT]
Seeds = Annotated[
    Annotated[int, Field(ge=1, le=MAX_SEEDS), COUNT, Tag("<number>")]
    | Annotated[
        tuple[Seed, ...],
        Field(min_length=1, max_length=MAX_SEEDS),
        AfterValidator(_distinct),
        Tag("<points>"),
    ],
    Discriminator(_count_or_list),
    BeforeValidator(_unbracketed),
]
TrialCount = Annotated[int, Field(ge=1, le=MAX_TRIALS), COUNT]


class Dimension(Block):
    """The values that one setting may take: `choices`, or a range from `low` to `high`."""

    choices: Annotated[tuple[Any, ...], Field(min_length=1, max_length=MAX_CHOICES)] | None = Field(
        None, description="Any values that the setting accepts."
    )
    low: Number | None = Field(None, description="Inclusive.")
    high: Number | None = Field(None, description="Inclusive.")
    log: bool = Field(False, description="Draw on a logarithmic scale.")
    step: Positive | None = Field(None, description="Take only `low`, `low + step`, and so on.")
    integer: bool | None = Field(
        None,
        description="Take only whole numbers. Null follows the setting, or, inside `kwargs`, "
        "whether the range is written in whole numbers.",
    )

    @property
    def size(self) -> float:
        """How many values there are. Infinite for a continuous range."""
        if self.choices is not None:
            return len(self.choices)
        if not (self.step or self.integer):
            return math.inf
        assert self.low is not None and self.high is not None  # noqa: PT018
        return int((_exact(self.high) - _exact(self.low)) / _exact(self.step or 1)) + 1

    def nth(self, index: int) -> Any:
        """One of a finite number of values, free of the error that adding floats would leave."""
        if self.choices is not None:
            return self.choices[index]
        assert self.low is not None
        value = _exact(self.low) + index * _exact(self.step or 1)
        return int(value) if self.integer else float(value)

    @property
    def extremes(self) -> tuple[Any, ...]:
        """Every choice, or both ends."""
        if self.choices is not None:
            return self.choices
        if self.size == math.inf:
            return self.low, self.high
        return self.nth(0), self.nth(int(self.size) - 1)


def _exact(number: float) -> Decimal:
    return Decimal(repr(number))


class SamplerSpec(Block):
    """How each trial's values are chosen."""

    name: Annotated[Literal["tpe", "random", "grid"], KEYWORD] = Field(
        "tpe", description="`tpe` learns from earlier trials. `grid` tries every combination."
    )
    seed: Seed = Field(0, description="Of the sampler's own draws.")
    startup_trials: TrialCount = Field(
        10, description="`tpe` is random until this many have ended."
    )


class PrunerSpec(Block):
    """When a poor trial is stopped early."""

    name: Annotated[Literal["median", "none"], KEYWORD] = Field(
        "median", description="`median` stops a trial that is behind the median of finished ones."
    )
    startup_trials: TrialCount = Field(3, description="Prune nothing until this many have a score.")
    warmup: Decay = Field(0.3, description="The part of a job's steps before it is judged.")


def _pruner(value: Any) -> Any:
    return {"name": "median" if value else "none"} if isinstance(value, bool) else named(value)


def _dimension(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return {"choices": value}
    if not isinstance(value, dict | Dimension):
        raise ValueError("must be a list of choices, or a range such as {low: 0.9, high: 0.99}")
    return value


Search = dict[
    str,
    Annotated[Dimension, BeforeValidator(_dimension, json_schema_input_type=list[Any] | Dimension)],
]


class StudySpec(Block):
    """A job to run on several seeds. With `search`, several settings of it are tried."""

    name: Name | None = Field(None, description="For people. Null takes the job's.")
    job: JobSpec = Field(description="What every job starts from. Its project is the study's.")
    seeds: Seeds = preset(
        5,
        "A list, or how many to count up from `job.seed` or 0. Every trial runs on all of them. "
        "By default 5, or 3 in a search.",
    )
    max_concurrent_jobs: Annotated[int, Field(ge=1, le=10_000), COUNT] | None = Field(
        None,
        description="Jobs queued or running at once. Null is one for each seed, and at least 4.",
    )
    search: Annotated[Search, Field(max_length=MAX_SEARCHED_SETTINGS)] = Field(
        {}, description="From a setting's path, such as `algorithm.gamma`, to choices or a range."
    )
    trials: TrialCount = preset(20, "Settings to try. By default 20, or the whole of a grid.")
    sampler: Annotated[
        SamplerSpec, BeforeValidator(named, json_schema_input_type=str | SamplerSpec)
    ] = Field(default_factory=SamplerSpec, description="A name, or a name with settings.")
    pruner: Annotated[
        PrunerSpec, BeforeValidator(_pruner, json_schema_input_type=str | bool | PrunerSpec)
    ] = Field(default_factory=PrunerSpec, description="A name, or a name with settings.")
    confirmation_seeds: Seeds = preset(
        5, "The fresh seeds that the winner is run on: a list, or how many. By default 5."
    )

    @property
    def seed_list(self) -> tuple[int, ...]:
        if isinstance(self.seeds, int):
            return _count_up(self.job.seed or 0, self.seeds, avoid=())
        return self.seeds

    @property
    def confirmation_seed_list(self) -> tuple[int, ...]:
        if not self.search:
            return ()
        if isinstance(self.confirmation_seeds, int):
            return _count_up(max(self.seed_list), self.confirmation_seeds, avoid=self.seed_list)
        return self.confirmation_seeds

    @property
    def combinations(self) -> float:
        """How many different trials there could be."""
        return math.prod(min(dimension.size, 1e12) for dimension in self.search.values())

    @property
    def trial_count(self) -> int:
        by_default_all = self.sampler.name == "grid" and "trials" not in self.model_fields_set
        return int(self.combinations if by_default_all else min(self.trials, self.combinations))

    @property
    def job_count(self) -> int:
        return self.trial_count * len(self.seed_list) + len(self.confirmation_seed_list)

    @property
    def concurrency(self) -> int:
        return self.max_concurrent_jobs or max(len(self.seed_list), 4)

    @property
    def objective(self) -> ObjectiveSpec | None:
        """What scores every job, with its `reduce` spelled out. None is the return."""
        return with_objective_listed(self.job).evaluation.objective

    @property
    def sign(self) -> int:
        """A score times this is higher the better it is."""
        return sign_of(self.job.evaluation.objective)

    @property
    def metric(self) -> str:
        return score_metric(self.job.evaluation.objective)

    @property
    def first_params(self) -> Params:
        return {path: dimension.extremes[0] for path, dimension in self.search.items()}

    def job_with(self, params: Params) -> dict[str, Any]:
        """A trial's job spec, without a seed."""
        settings = self.job.as_submitted()
        settings.pop("seed", None)
        for dotted, value in params.items():
            assign(settings, split_path(dotted), copy.deepcopy(value))
        return settings

    def spelled_out(self) -> dict[str, Any]:
        """Every setting of the study in force, so that no later default can change it."""
        settings = {
            "name": self.name or self.job.name,
            "job": self.job.as_submitted(),
            "seeds": list(self.seed_list),
            "max_concurrent_jobs": self.concurrency,
        }
        if not self.search:
            return settings
        return settings | {
            "search": {
                path: dimension.model_dump(mode="json", exclude_defaults=True)
                for path, dimension in self.search.items()
            },
            "trials": self.trial_count,
            "sampler": self.sampler.model_dump(),
            "pruner": self.pruner.model_dump(),
            "confirmation_seeds": list(self.confirmation_seed_list),
        }


def _count_up(first: int, count: int, avoid: tuple[int, ...]) -> tuple[int, ...]:
    candidates = ((first + offset) % SEED_RANGE for offset in range(count + len(avoid)))
    return tuple(seed for seed in candidates if seed not in avoid)[:count]
