"""What a job says of how its copies depend on each other, and on what they played before."""

from collections.abc import Iterator

from rlyard_core.checks.trial import Trial
from rlyard_schemas.spec.copies import are_borrowed
from rlyard_schemas.spec.job import JobSpec

SHARED_STATE = "shared_state"


def on_copies(trial: Trial, spec: JobSpec) -> Iterator[tuple[str, str]]:
    """Each warning's code and message. `spec` is resolved."""
    if trial.shares_state:
        found = "Copies of the environment share state: stepping one changed what another did."
        if spec.env.isolate:
            yield SHARED_STATE, f"{found} So each gets its own process, as with env.isolate: true."
        else:
            yield SHARED_STATE, f"{found} Scores will be wrong unless you set env.isolate to true."
    if not (trial.repeats and spec.evaluation.enabled) or trial.follows_seed:
        return
    found = "A second reset with one seed gave another episode, as in a walk through records."
    if are_borrowed(spec):
        cause = "Evaluations go on from where training is, since env.max_copies leaves them no copy"
        yield "unequal_evaluations", f"{found} {cause}, so their episodes differ."
    elif spec.evaluation.side_by_side > 1 and not trial.spaces.batch:
        remedy = "Set evaluation.copies to 1, or each copy plays the same first few."
        yield "unequal_evaluations", f"{found} {remedy}"
