"""Filling in what a spec leaves out: a pure function of the spec and the environment's traits."""

import math
import secrets

from rlyard_schemas.spec import presets
from rlyard_schemas.spec.algorithms import ActorCriticSpec, PPOSpec, SACSpec
from rlyard_schemas.spec.auto import candidates, choose_algorithm
from rlyard_schemas.spec.budget import to_budget, to_dear_steps
from rlyard_schemas.spec.copies import to_copies, to_processes
from rlyard_schemas.spec.job import JobSpec
from rlyard_schemas.spec.objective import with_objective_listed
from rlyard_schemas.spec.presets import PRESETS, Settings, overlay
from rlyard_schemas.spec.schedules import Ramp, pin
from rlyard_schemas.spec.traits import TYPICAL, EnvKind, EnvTraits

_BRIEF_EPISODE_STEPS = 100
_REPLAY_BYTES = 2 * 10**9
_DISCRETE_ENTROPY_SHARE, _LOWER_ENTROPY_SHARE = 0.89, 0.3


def resolve(spec: JobSpec, traits: EnvTraits) -> JobSpec:
    """Fill in every omitted setting. Resolving the result again changes nothing."""
    if is_auto := spec.algorithm.name == "auto":
        spec = with_algorithm(spec, choose_algorithm(spec, traits).name)
    merged = _complete(with_objective_listed(spec), traits, is_auto)
    seed = secrets.randbelow(2**32) if merged.seed is None else merged.seed
    algorithm = {
        key: pin(value, merged.total_steps) if isinstance(value, Ramp) else value
        for key, value in merged.algorithm
    }
    if algorithm["critic_learning_rate"] is None:
        algorithm["critic_learning_rate"] = algorithm["learning_rate"]
    if algorithm.get("target_entropy") == "auto":
        algorithm["target_entropy"] = (
            _DISCRETE_ENTROPY_SHARE * math.log(traits.options)
            if traits.options
            else -traits.continuous_actions
        )
    algorithm["optimizer"] = merged.algorithm.optimizer.model_dump()
    curriculum = [each.pinned(merged.total_steps).model_dump() for each in merged.env.curriculum]
    settings = overlay(merged.model_dump(), {"env": {"curriculum": curriculum}})
    return JobSpec.model_validate(settings | {"algorithm": algorithm, "seed": seed})


def possible_completions(spec: JobSpec) -> list[JobSpec]:
    """The spec under each preset that its environment might bring."""
    # Each completion checks the spec anew, so leave out what can be long and has no bearing.
    lists = dict.fromkeys(("wrappers", "info_metrics", "curriculum"), ())
    env = spec.env.model_copy(update={"kwargs": {}, **lists})
    evaluation = spec.evaluation.model_copy(update={"kwargs": {}})
    spec = spec.model_copy(update={"env": env, "evaluation": evaluation, "labels": {}})
    kinds = [kind for kind in EnvKind if kind != EnvKind.ATARI or spec.env.is_atari]
    named = [with_algorithm(spec, name) for name in candidates(spec)]
    return [_complete(each, TYPICAL[kind]) for each in named for kind in kinds]


def with_algorithm(spec: JobSpec, name: str) -> JobSpec:
    return JobSpec.model_validate(overlay(spec.as_submitted(), {"algorithm": {"name": name}}))


def _complete(spec: JobSpec, traits: EnvTraits, is_auto: bool = False) -> JobSpec:
    settings = PRESETS[spec.algorithm.name][traits.kind(spec)]
    rules = [_to_episodes, _to_sac, _to_features, to_budget, to_copies, _to_learners, _to_rollout]
    for adjust in (*rules, *([to_dear_steps] if is_auto else []), to_processes):
        settings = overlay(settings, adjust(spec, settings, traits))
    isolation = {"env": {"isolate": settings["env"]["isolate"]}}  # Even if `auto` was spelled out.
    return JobSpec.model_validate(overlay(overlay(settings, spec.as_submitted()), isolation))


def _to_episodes(spec: JobSpec, settings: Settings, traits: EnvTraits) -> Settings:
    """The discount looks about a quarter of an episode ahead."""
    follows = isinstance(spec.algorithm, PPOSpec | SACSpec) and not spec.env.is_atari
    if not (follows and traits.episode_steps):
        return {}
    lowest = 0.98 if isinstance(spec.algorithm, SACSpec) else 0.99
    return {"algorithm": {"gamma": round(min(max(1 - 4 / traits.episode_steps, lowest), 0.995), 4)}}


def _to_sac(spec: JobSpec, settings: Settings, traits: EnvTraits) -> Settings:
    """Settings that were chosen together give way together, so that a classic SAC stays one."""
    algorithm, network = spec.algorithm, spec.network
    if not isinstance(algorithm, SACSpec):
        return {}
    changes: Settings = {"algorithm": {}, "env": {}, "network": {}}
    if (spec.stop.seconds or 0) >= presets.LONG_SECONDS and not traits.has_images:
        changes = overlay(changes, presets.SAC_FOR_LONG)
    if (traits.episode_steps or math.inf) <= _BRIEF_EPISODE_STEPS:
        changes["algorithm"]["n_step"] = 1  # Values have not far to travel, and more adds bias.
    if traits.float_pixels or (traits.quantities and not traits.has_images):
        size = 8 * traits.quantities + 4 * traits.float_pixels  # A frame is kept only once.
        most = settings["algorithm"].get("buffer_size", algorithm.buffer_size)
        fitting = max(_REPLAY_BYTES // size, algorithm.batch_size)
        changes["algorithm"]["buffer_size"] = min(most, fitting)
    if algorithm.alpha != "auto":  # A fixed temperature is in the reward's own units.
        changes["env"]["normalize_rewards"] = False
    if algorithm.model_fields_set & {"train_every", "gradient_steps"}:
        changes["algorithm"]["actor_every"] = 1
    if "hidden" in network.model_fields_set:
        changes["network"] |= {"critic_hidden": None, "layer_norm": False}
    if not traits.has_images:
        entropy = (
            _LOWER_ENTROPY_SHARE * math.log(traits.options)
            if traits.options
            else -traits.continuous_actions / 2
        )
        changes["algorithm"]["target_entropy"] = entropy
    return changes


def _to_features(spec: JobSpec, settings: Settings, traits: EnvTraits) -> Settings:
    algorithm = spec.algorithm
    changes: Settings = {"algorithm": {}, "env": {}, "network": {}}
    if spec.env.from_pixels and not spec.network.recurrent:  # One picture shows no movement.
        changes["env"]["frame_stack"] = settings.get("env", {}).get("frame_stack", 3)
    if spec.network.layer_norm and settings.get("network", {}).get("hidden") == []:
        changes["network"]["hidden"] = [256]
    if spec.network.critic_hidden is not None:
        changes["network"]["shared"] = False
    if algorithm.sde:
        changes["algorithm"]["initial_log_std"] = -2.0
    if isinstance(algorithm, SACSpec) and spec.network.recurrent:
        changes["algorithm"]["n_step"] = 1
    if not isinstance(algorithm, ActorCriticSpec):
        return changes
    is_own_rate = "learning_rate" in algorithm.model_fields_set
    if isinstance(algorithm, PPOSpec) and not (is_own_rate or traits.has_images):
        changes["algorithm"]["critic_learning_rate"] = presets.PPO_CRITIC_RATE
    if spec.network.recurrent:  # Gradients reach back only to the start of the rollout.
        changes["algorithm"]["rollout_steps"] = 32
    if algorithm.use_critic:
        return changes
    changes = overlay(changes, presets.WITHOUT_CRITIC)
    return changes if isinstance(algorithm, PPOSpec) else overlay(changes, presets.REINFORCE)


def _to_learners(spec: JobSpec, settings: Settings, traits: EnvTraits) -> Settings:
    if not isinstance(spec.algorithm, SACSpec):
        return {}
    size, learners = settings["algorithm"].get("batch_size", 256), spec.resources.learners
    return {"algorithm": {"batch_size": math.ceil(size / learners) * learners}}


def _to_rollout(spec: JobSpec, settings: Settings, traits: EnvTraits) -> Settings:
    """PPO's batch fits in the rollout, and gives each learner whole steps or whole sequences."""
    if not isinstance(spec.algorithm, PPOSpec):
        return {}
    given = overlay(settings, spec.as_submitted())
    steps, envs = given["algorithm"]["rollout_steps"], given["env"]["num_envs"]
    unit = spec.resources.learners * (steps if spec.network.recurrent else 1)
    size = min(settings["algorithm"]["batch_size"], steps * envs)
    return {"algorithm": {"batch_size": max(size // unit, 1) * unit}}
