"""Print docs/settings.md, from the models that declare the settings."""

import inspect
import json
from collections.abc import Iterator
from typing import Any

from pydantic_core import to_jsonable_python

from rlyard_schemas.spec import algorithms, curriculum, fmu, job
from rlyard_schemas.spec.fields import Block

INTRODUCTION = """\
# Settings

<!-- `make reference` writes this page from schemas/rlyard_schemas/spec. -->

Every setting of a job spec. [Jobs](jobs.md) explains the file format and schedules. A default of
*preset* depends on the algorithm and the environment: see [Presets](#presets).
"""

PRESETS = """\
## Presets

A preset goes by the kind of environment: `atari` for those games, `pixels` for other images,
`discrete` for discrete actions, `small_continuous` for Box actions with at most 10 observed
numbers, and `continuous` for the rest. `GET /v1/algorithms` and
[`presets.py`](../schemas/rlyard_schemas/spec/presets.py) list the values, which these rules then
fit to a job. Its `resolved` has the result.

A run gets 20 evaluations over `total_steps`, at least 1,000 steps apart. Without it, they take a
fifth as many steps as training (SAC: half), or under `stop.seconds` about half of that. Each
interval has 10 metric points. SAC's warm-up takes at most a quarter of a run.
`checkpoints.every_steps` turns `every_seconds` off.

For episodes of `T` steps, PPO and SAC have a `gamma` of 1 - 4 / `T`, from 0.99 (SAC: 0.98) to
0.995. SAC's `n_step` is 1 if `T` is at most 100. Without `uint8` images, its replay stays under
2 GB, and its `target_entropy` is half of `auto`'s, or a third for a choice. From 600
`stop.seconds` it gets `layer_norm`, critics 128 wide and gentler updates.
Naming `network.hidden` drops the first two,
`train_every` or `gradient_steps` drops `actor_every`, and `learning_rate` drops the critic's own.

`use_critic: false` brings long rollouts, Adam and standardised advantages.
`network.recurrent` brings rollouts of 32 steps, `from_pixels` without it a stack of 3 frames, and
`sde` an `initial_log_std` of -2. `layer_norm` brings a hidden layer of 256 where there is none.
Environments and batches are rounded to suit `learners`, and PPO's batch to suit its rollout.
"""

SECTIONS: list[tuple[str, type[Block], type[Block] | None]] = [
    ("Top level", job.JobSpec, None),
    ("`algorithm`, for all, and all that `auto` takes", algorithms.LearnerSpec, None),
    ("`algorithm`, for `a2c`, `a3c` and `ppo`", algorithms.ActorCriticSpec, algorithms.LearnerSpec),
    ("`algorithm`, for `a2c`", algorithms.A2CSpec, algorithms.ActorCriticSpec),
    ("`algorithm`, for `a3c`", algorithms.A3CSpec, algorithms.ActorCriticSpec),
    ("`algorithm`, for `ppo`", algorithms.PPOSpec, algorithms.ActorCriticSpec),
    ("`algorithm`, for `sac`", algorithms.SACSpec, algorithms.LearnerSpec),
    ("`algorithm.optimizer`, for `adam`", algorithms.AdamSpec, None),
    ("`algorithm.optimizer`, for `rmsprop` and `rmsprop_tf`", algorithms.RmspropSpec, None),
]
BLOCKS = {
    name: field.annotation
    for name, field in job.JobSpec.model_fields.items()
    if isinstance(field.annotation, type) and issubclass(field.annotation, Block)
}
BLOCKS |= {
    "env.wrappers": job.WrapperSpec,
    "env.info_metrics": job.InfoMetricSpec,
    "env.curriculum": curriculum.CurriculumSpec,
    "env.curriculum.stages": curriculum.StageSpec,
    "env.fmu": fmu.FmuSpec,
    "evaluation.objective": job.ObjectiveSpec,
    "start_from": job.StartSpec,
}
SECTIONS += [(f"`{name}`", block, None) for name, block in BLOCKS.items()]

BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
TYPES = {"string": "text", "boolean": "true, false", "object": "mapping", "array": "list"}


def values(schema: dict[str, Any]) -> str:
    if options := schema.get("anyOf") or schema.get("oneOf"):
        if any("Ramp" in option.get("$ref", "") for option in options):
            return "schedule"
        return ", ".join(dict.fromkeys(map(values, options)))
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{word}`" for word in schema.get("enum") or [schema["const"]])
    kind = schema.get("type", "object" if "$ref" in schema else "any")
    if "minimum" in schema and "maximum" in schema:
        return f"{kind}, {schema['minimum']:,.13g} to {schema['maximum']:,.13g}"
    bounds = (f"{sign} {schema[key]:,.13g}" for key, sign in BOUNDS.items() if key in schema)
    return f"{TYPES.get(kind, kind)} {' and '.join(bounds)}".strip()


def spelled(value: Any) -> str:
    return f"`{json.dumps(to_jsonable_python(value))}`".replace('"', "")


def section(title: str, block: type[Block], base: type[Block] | None) -> Iterator[str]:
    yield f"## {title}\n"
    if not issubclass(block, algorithms.LearnerSpec):  # Algorithms have a page of their own.
        yield f"{inspect.getdoc(block)}\n"
    yield "| Setting | Values | Default | Meaning |\n|---|---|---|---|"
    properties = block.model_json_schema()["properties"]
    for name, field in block.model_fields.items():
        if field.description and not (base and name in base.model_fields):
            default = "*preset*" if field.default_factory else "required"
            if not (field.default_factory or field.is_required()):
                default = spelled(field.default)
            allowed = values(properties[name])
            allowed = allowed.removesuffix(", null") if default == "`null`" else allowed
            yield f"| `{name}` | {allowed} | {default} | {field.description} |"
    yield ""


lines = [INTRODUCTION, *(line for each in SECTIONS for line in section(*each))]
print("\n".join([*lines, PRESETS]).rstrip())
