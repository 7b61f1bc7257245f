"""How far a job has come through `env.curriculum`."""

import logging
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from rlyard_core.algorithms.learner import Setup
from rlyard_core.arrays import State
from rlyard_core.checks.scores import Scores, mean_of
from rlyard_schemas.metrics import CURRICULUM_PREFIX
from rlyard_schemas.spec.curriculum import CurriculumSpec
from rlyard_schemas.spec.objective import sign_of

log = logging.getLogger(__name__)


class Curriculum:
    """Moves `setup.stages` on. The learners read those, and set the attributes themselves."""

    def __init__(self, setup: Setup) -> None:
        self._setup, self._specs, self._stages = setup, setup.spec.env.curriculum, setup.stages
        self._sign = sign_of(setup.spec.evaluation.objective)
        self._merits = Scores()  # Of the evaluations at the present stage.

    def stage_to_evaluate(self, step: int) -> dict[str, Any] | None:
        """Training's attributes, while a mark is left to pass."""
        return self._setup.attributes(step) if any(self._marks()) else None

    def review(self, merits: list[float], step: int) -> bool:
        """Take an evaluation at the present stage, if there was one, and pass the marks that it
        reaches. Returns whether the curriculum still advances, which keeps `stop.patience` off."""
        is_scheduled = any(step <= each.last_step for each in self._specs)
        if (merit := mean_of(merits)) is None:
            return is_scheduled
        if not (passed := [each for each, mark in self._marks() if merit >= self._sign * mark]):
            self._merits.add(merits)
            return is_scheduled or not self._merits.without_gain
        for each in passed:
            self._stages[each.attribute] = self._stage_of(each) + 1
            value = self._setup.attributes(step)[each.attribute]
            log.warning(
                "Step %s: the curriculum moves %s to %r.", f"{step:,}", each.attribute, value
            )
        self._merits = Scores()
        return True

    def metrics(self, step: int) -> dict[str, float]:
        """Each value, or the number of its stage from 1 if the values are not all numbers."""
        values = self._setup.attributes(step)
        return {
            CURRICULUM_PREFIX + each.attribute: float(
                values[each.attribute] if _has_numbers(each) else self._stage_of(each) + 1
            )
            for each in self._specs
        }

    def shortfalls(self, step: int) -> Iterator[str]:
        """A warning for each attribute that training has not brought to its last value."""
        values = self._setup.attributes(step)
        for each in self._specs:
            if (value := values[each.attribute]) != each.last_value:
                remedy = "ease that stage's until" if each.stages else "end the schedule sooner"
                yield (
                    f"Training ended with {each.attribute} at {value!r:.100}, short of the "
                    f"curriculum's last value, {each.last_value!r:.100}. Train longer, or {remedy}."
                )

    def state(self) -> State:
        return {"stages": dict(self._stages), "merits": asdict(self._merits)}

    def restore(self, saved: State) -> None:
        """A resume may have changed the curriculum."""
        self._merits = Scores(**saved["merits"])
        for each in self._specs:
            if each.stages and (stage := saved["stages"].get(each.attribute)):
                self._stages[each.attribute] = min(stage, len(each.stages) - 1)

    def _stage_of(self, spec: CurriculumSpec) -> int:
        return self._stages.get(spec.attribute, 0)

    def _marks(self) -> Iterator[tuple[CurriculumSpec, float]]:
        for each in self._specs:
            if each.stages and (mark := each.stages[self._stage_of(each)].until) is not None:
                yield each, mark


def _has_numbers(spec: CurriculumSpec) -> bool:
    values = (stage.value for stage in spec.stages or ())
    return all(isinstance(value, int | float) and abs(value) < 1e300 for value in values)
