"""What a job says of how its copies depend on each other, and on what they played before."""

from collections.abc import Iterator

from rlyard_core.checks.trial import Trial
from rlyard_schemas.spec.copies import are_borrowed
from rlyard_schemas.spec.job import JobSpec

SHARED_STATE = "shared_state"


def on_copies(trial: Trial, spec: JobSpec) -> Iterator[tuple[str, str]]:
    """Each warning's code and message. `spec` is resolved."""
    if outcome := _of_sharing(trial, spec):
        found = "Copies of the environment share state: stepping one changed what another did."
        yield SHARED_STATE, f"{found} {outcome}"
    if spec.evaluation.enabled and not trial.follows_seed and (outcome := _of_walking(trial, spec)):
        found = "A second reset with one seed gave another episode."
        yield "unequal_evaluations", f"{found} {outcome}"


def _of_sharing(trial: Trial, spec: JobSpec) -> str | None:
    if trial.shares_beyond_process:
        return (
            "They do so even in separate processes, perhaps through a file or a server. Scores "
            "will be wrong unless each gets its own, or you set env.max_copies to 1."
        )
    if not trial.shares_state:
        return None
    if not spec.env.isolate:
        return "Scores will be wrong unless you set env.isolate to true."
    if trial.spaces.batch:
        return (
            "So each batch gets its own process. If the copies within one share it too, scores "
            "will be wrong unless the batch gives each a process, as AsyncVectorEnv does."
        )
    return "So each gets its own process, as with env.isolate: true."


def _of_walking(trial: Trial, spec: JobSpec) -> str | None:
    if are_borrowed(spec) and spec.evaluation.kwargs and not trial.facts.has_own_state:
        return (
            "Training's copies are made anew after each evaluation, since env.max_copies leaves "
            "no room for held-out ones. If it walks through a data set, give it get_state() and "
            "set_state(state), or training will play the same first records again."
        )
    if are_borrowed(spec) and not spec.evaluation.kwargs:
        return (
            "Evaluations go on from where training is, since env.max_copies leaves them no copy, "
            "so their episodes differ."
        )
    if spec.evaluation.side_by_side > 1 and not trial.spaces.batch:
        return (
            "If it walks through a data set, set evaluation.copies to 1, or each copy will play "
            "the same first records."
        )
    return None
