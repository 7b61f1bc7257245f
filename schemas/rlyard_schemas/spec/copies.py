"""How many copies of its environment a job makes, and in how many processes."""

import math
from collections.abc import Iterator

from rlyard_schemas.errors import FieldProblem
from rlyard_schemas.spec.algorithms import A3CSpec, PPOSpec, SACSpec
from rlyard_schemas.spec.costs import env_count
from rlyard_schemas.spec.job import EnvSpec, JobSpec
from rlyard_schemas.spec.presets import Settings, overlay
from rlyard_schemas.spec.traits import EnvTraits

_MOST_WAITING = 32  # Processes for each CPU, as `max_processes_per_cpu` allows by default.
_SLOW_SECONDS = 5e-4  # A step that takes longer outweighs a round trip to another process.
_VERY_SLOW_SECONDS = 5e-3  # It outweighs acting, so copies gain nothing by sharing a process.
_DEAR_START_SECONDS, SLOW_START_SECONDS = 0.25, 1.0
_SHORTEST_ROLLOUT, _MINIBATCHES, _MOST_GRADIENT_STEPS = 16, 32, 64


def would_isolate(env: EnvSpec) -> bool:
    """Whether copies that are slow to start may each get a process, to start side by side."""
    is_left_open = env.isolate == "auto" and "processes" not in env.model_fields_set
    return is_left_open and env.num_envs <= _MOST_WAITING


def are_borrowed(spec: JobSpec) -> bool:
    """Whether a resolved job has no room for evaluation to have copies of its own."""
    return spec.evaluation.enabled and _alive(spec) > (spec.env.max_copies or math.inf)


def have_room_for_video(spec: JobSpec) -> bool:
    """It leaves room for as many as an evaluation plays, since a batch is made whole."""
    return _alive(spec) + spec.evaluation.side_by_side <= (spec.env.max_copies or math.inf)


def excesses(spec: JobSpec, is_batch: bool) -> Iterator[FieldProblem]:
    """Of a resolved job. One batch is the least that can be made, however large it is."""
    most, training = spec.env.max_copies or math.inf, env_count(spec)
    has_others = isinstance(spec.algorithm, A3CSpec) or spec.resources.learners > 1
    if training > max(most, spec.env.num_envs if is_batch else 0):
        detail = f"is {most:,}, and training alone needs {training:,}; lower env.num_envs"
    elif are_borrowed(spec) and has_others:
        detail = "leaves none for evaluation, which cannot borrow from actors or other learners"
    elif are_borrowed(spec) and spec.evaluation.side_by_side > training:
        detail = f"leaves no room for evaluation.copies, {spec.evaluation.side_by_side:,}"
    else:
        return
    yield FieldProblem.at(["env", "max_copies"], detail)


def to_copies(spec: JobSpec, settings: Settings, traits: EnvTraits) -> Settings:
    """Training's copies, which a batch or `max_copies` may decide, and what follows from them."""
    learners, most = spec.resources.learners, spec.env.max_copies
    usual = math.ceil(settings.get("env", {}).get("num_envs", 1) / learners) * learners
    changes: Settings = {"env": {"num_envs": traits.batch or usual}, "algorithm": {}}
    if most:
        room, actors = max(most - spec.evaluation.enabled, 1), 1
        if isinstance(spec.algorithm, A3CSpec):
            actors = spec.algorithm.actors
            if "actors" not in spec.algorithm.model_fields_set:
                each = traits.batch or spec.env.num_envs
                actors = changes["algorithm"]["actors"] = max(min(actors, room // each), 1)
        fitting = max(room // actors // learners, 1) * learners
        changes["env"]["num_envs"] = traits.batch or min(usual, fitting)
    envs = changes["env"]["num_envs"]
    is_asked_for = "num_envs" in spec.env.model_fields_set and not traits.batch
    if envs != usual and not is_asked_for:
        changes["algorithm"] |= _same_learning(spec, settings["algorithm"], usual, envs)
    return changes


def to_processes(spec: JobSpec, settings: Settings, traits: EnvTraits) -> Settings:
    """Where training's copies live, and how many evaluation has."""
    given = overlay(settings, spec.as_submitted())
    envs, useful = given["env"]["num_envs"], _useful_processes(spec, traits)
    actors = given["algorithm"].get("actors", getattr(spec.algorithm, "actors", 1))
    isolate = spec.env.isolate
    if isolate == "auto":
        isolate = traits.needs_own_process or spec.env.is_guarded
    is_alone = spec.resources.learners == 1 and not isinstance(spec.algorithm, A3CSpec)
    copies = _evaluation_copies(spec, traits, useful, envs * actors)
    side_by_side = spec.evaluation.copies or copies or spec.evaluation.side_by_side
    return {
        "env": {"isolate": isolate, "processes": min(useful, envs) if is_alone else 1},
        "evaluation": {"copies": copies, "processes": min(useful, side_by_side)},
    }


def _useful_processes(spec: JobSpec, traits: EnvTraits) -> int:
    if traits.batch:
        return 1
    if "processes" in spec.env.model_fields_set:
        return spec.env.processes
    if traits.waits_to_step and traits.step_seconds > _VERY_SLOW_SECONDS:
        return _MOST_WAITING * spec.resources.cpus
    is_slow = traits.step_seconds > _SLOW_SECONDS or traits.start_seconds > SLOW_START_SECONDS
    return spec.resources.cpus if is_slow else 1


def _evaluation_copies(spec: JobSpec, traits: EnvTraits, useful: int, training: int) -> int | None:
    """None if it is the usual number."""
    if traits.batch:
        return traits.batch
    copies = usual = spec.evaluation.side_by_side
    is_very_slow = traits.step_seconds > _VERY_SLOW_SECONDS
    if is_very_slow or traits.start_seconds > _DEAR_START_SECONDS:
        copies = min(useful, copies)
    # One copy is right for a data set and for chance, so take it unless it is dear and needless.
    if not traits.follows_seed and (traits.repeats or not is_very_slow):
        copies = 1
    if not (most := spec.env.max_copies):
        return None if copies == usual else copies
    spare = most - training if spec.evaluation.enabled else most
    return min(copies, spare if spare > 0 else training)


def _alive(spec: JobSpec) -> int:
    """Were evaluation to have its own. For a batch, `copies` is its size."""
    return env_count(spec) + (spec.evaluation.copies or spec.evaluation.side_by_side)


def _same_learning(spec: JobSpec, preset: Settings, usual: int, envs: int) -> Settings:
    """With more or fewer copies than a preset is for, keep its updates as large and as frequent."""
    if isinstance(spec.algorithm, SACSpec):
        return {"gradient_steps": min(envs, _MOST_GRADIENT_STEPS)}
    usual_steps = preset["rollout_steps"]
    steps = max(usual_steps * usual // envs, min(usual_steps, _SHORTEST_ROLLOUT))
    if not isinstance(spec.algorithm, PPOSpec):
        return {"rollout_steps": steps}
    size = max(preset["batch_size"], steps * envs // _MINIBATCHES)
    return {"rollout_steps": steps, "batch_size": size}
