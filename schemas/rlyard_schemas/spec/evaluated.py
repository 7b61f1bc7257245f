"""How the environment of a job's evaluations differs from training's."""

from typing import Any

from rlyard_schemas.spec.job import EnvSpec, EvaluationSpec


def evaluated_env(env: EnvSpec, evaluation: EvaluationSpec) -> EnvSpec:
    return env.model_copy(update={"kwargs": env.kwargs | evaluation.kwargs})


def evaluated_attributes(env: EnvSpec, evaluation: EvaluationSpec) -> dict[str, Any]:
    """The values that evaluations give to the attributes of a resolved curriculum."""
    held_out = evaluation.kwargs
    return {c.attribute: held_out.get(c.attribute, c.last_value) for c in env.curriculum}


def differs_from_training(env: EnvSpec, evaluation: EvaluationSpec) -> bool:
    return bool(evaluation.kwargs or env.curriculum)
