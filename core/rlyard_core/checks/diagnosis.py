"""Whether a finished run has learned, and if not, the likeliest cause that its metrics support."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from rlyard_core.checks.scores import Scores, beats
from rlyard_core.window import Totals
from rlyard_schemas.metrics import Metric
from rlyard_schemas.spec.evaluated import differs_from_training
from rlyard_schemas.spec.job import JobSpec
from rlyard_schemas.spec.objective import sign_of
from rlyard_schemas.spec.schedules import is_always_zero

_ERRORS = 2  # Standard errors, for a difference to be more than chance.
_FAR = 0.5  # Of the best policy's lead over random actions.
_MEMORY = 0.8  # How much of a smoothed metric outlasts a window.
_FEW_STEPS = {"sac": 5000, "a2c": 30_000, "a3c": 30_000, "ppo": 30_000}
_LARGE_KL, _LARGE_RATE, _HUGE_Q = 0.1, 0.01, 1000
_LOST_ENTROPY, _POOR_CRITIC = 0.05, 0.1

# Whether it applies, and what to say.
_Cause = tuple[object, str]


@dataclass
class History:
    """Each training metric's first value, range and smoothed recent value, over all windows."""

    first: dict[str, float] = field(default_factory=dict)
    lowest: dict[str, float] = field(default_factory=dict)
    highest: dict[str, float] = field(default_factory=dict)
    recent: dict[str, float] = field(default_factory=dict)

    def add(self, totals: Totals) -> None:
        for name, (total, count) in totals.items():
            value = self.first.setdefault(name := str(name), total / count)
            self.lowest[name] = min(self.lowest.get(name, value), total / count)
            self.highest[name] = max(self.highest.get(name, value), total / count)
            self.recent[name] = (
                _MEMORY * self.recent.get(name, value) + (1 - _MEMORY) * total / count
            )


def diagnose(
    spec: JobSpec, step: int, scores: Scores, history: History, merits: Scores | None = None
) -> Iterator[tuple[str, str]]:
    """A warning's code and message, if one is due.

    `scores` are returns. With `evaluation.objective`, the run is judged by its `merits` instead.
    """
    merits = merits or scores
    if step <= spec.warm_up_steps:
        cause = "Give it a larger budget, or lower algorithm.learning_starts."
        yield "did_not_learn", f"It ended before its first update. {cause}"
    elif is_always_zero(spec.algorithm.learning_rate):
        yield "did_not_learn", "The policy never changed, since algorithm.learning_rate is 0."
    elif merits.random and merits.last:
        yield from _against_random(spec, step, scores, merits, history)


def _against_random(
    spec: JobSpec, step: int, scores: Scores, merits: Scores, history: History
) -> Iterator[tuple[str, str]]:
    objective = spec.evaluation.objective
    random, best, last = (float(np.nanmean(x)) for x in (merits.random, merits.best, merits.last))

    def shown(merit: float) -> str:
        return f"{sign_of(objective) * merit + 0.0:,.4g}"

    found = f"The last policy scores {shown(last)}" + (f" in {objective.key}" if objective else "")
    had_learned = beats(merits.best, merits.random, _ERRORS + 1)  # The best of many is also lucky.
    if (
        had_learned
        and best - last > _FAR * (best - random)
        and beats(merits.best, merits.last, _ERRORS)
    ):
        causes = [
            *_on_reward(spec, not beats(scores.best, scores.last, _ERRORS)),
            *_on_instability(spec, history),
            *_on_sampling(spec, scores, history),
            (True, "Training swings. A lower algorithm.learning_rate may steady it."),
        ]
        found += f", far {'below' if sign_of(objective) > 0 else 'above'} the best, {shown(best)}"
        yield "fell_from_best", f"{found}, so use the best checkpoint. {_first(causes)}"
    elif not beats(merits.last, merits.random, _ERRORS):
        causes = [
            *_on_flat_objective(spec, merits),
            *_on_reward(spec, last <= random and beats(scores.last, scores.random, _ERRORS)),
            *_on_signal(scores, history),
            *_on_instability(spec, history),
            *_on_sampling(spec, scores, history),
            *_on_the_rest(spec, step, last > random, history),
        ]
        found += f", and random actions {shown(random)}"
        yield "did_not_learn", f"{found}: it is not clearly better. {_first(causes)}"


def _on_flat_objective(spec: JobSpec, merits: Scores) -> Iterator[_Cause]:
    if objective := spec.evaluation.objective:
        yield (
            merits.is_flat,
            f"Every episode had the same {objective.key}, so the return picked the best policy.",
        )


def _on_reward(spec: JobSpec, is_return_good: bool) -> Iterator[_Cause]:
    if objective := spec.evaluation.objective:
        yield (
            is_return_good,
            f"Its return is good, and training follows only the reward. Make that pay for a "
            f"{'lower' if objective.goal == 'min' else 'higher'} {objective.key}.",
        )


def _first(causes: list[_Cause]) -> str:
    return next(words for applies, words in causes if applies)


def _on_signal(scores: Scores, history: History) -> Iterator[_Cause]:
    trained = [each.get(Metric.EPISODE_RETURN) for each in (history.lowest, history.highest)]
    seen = [*scores.random, *scores.best, *scores.last, *(x for x in trained if x is not None)]
    yield (
        np.nanmax(seen) - np.nanmin(seen) <= 1e-9 * abs(np.nanmax(seen)),
        "Every episode had the same return, so there was nothing to learn from. Check that actions "
        "change the reward, and if success is rare, also reward progress towards it.",
    )


def _on_instability(spec: JobSpec, history: History) -> Iterator[_Cause]:
    recent, lower = history.recent, "Lower algorithm.learning_rate."
    kl, rate = recent.get(Metric.KL, 0), history.highest.get(Metric.LEARNING_RATE, 0)
    yield kl > _LARGE_KL, f"Updates move the policy too far: policy/kl is {kl:.2g}. {lower}"
    yield rate > _LARGE_RATE, f"A rate of {rate:g} is very high. {lower}"
    q = recent.get(Metric.Q_MEAN, 0)
    yield (
        spec.env.normalize_rewards and abs(q) > _HUGE_Q,
        f"The critics have diverged: value/q_mean is {q:,.3g}. {lower}",
    )
    start, now = history.first.get(Metric.ENTROPY, 0), recent.get(Metric.ENTROPY, 0)
    remedy = "target_entropy" if spec.algorithm.name == "sac" else "entropy_coef"
    yield (
        history.lowest.get(Metric.ENTROPY, 0) >= 0 and now < _LOST_ENTROPY * start,
        f"It stopped exploring: policy/entropy fell from {start:.2g} to {now:.2g}. Raise "
        f"algorithm.{remedy}.",
    )


def _on_sampling(spec: JobSpec, scores: Scores, history: History) -> Iterator[_Cause]:
    trained = history.recent.get(Metric.EPISODE_RETURN)
    if trained is None or not spec.evaluation.deterministic or spec.env.max_training_episode_steps:
        return
    everywhere = [trained] * len(scores.last)
    yield (
        beats(everywhere, scores.last, _ERRORS) and beats(everywhere, scores.random, _ERRORS),
        f"Training's return is {trained:,.4g}, but evaluations play other settings. "
        "Train on settings that cover those."
        if differs_from_training(spec.env, spec.evaluation)
        else f"Training's episodes, which sample their actions, earn {trained:,.4g}. Try "
        "evaluation.deterministic: false.",
    )


def _on_the_rest(spec: JobSpec, step: int, is_ahead: bool, history: History) -> Iterator[_Cause]:
    name, rate = spec.algorithm.name, history.highest.get(Metric.LEARNING_RATE, 0)
    yield rate < 1e-5, f"A rate of {rate:g} is very low. Raise algorithm.learning_rate."
    yield step < _FEW_STEPS[name], f"{step:,} steps are few for {name}. Give it more."
    for kind in ("observations", "rewards"):
        yield (
            not getattr(spec.env, f"normalize_{kind}") and not spec.env.is_atari,
            f"Its {kind} are not normalised, so their units matter. Set env.normalize_{kind}.",
        )
    yield (
        history.recent.get(Metric.EXPLAINED_VARIANCE, 1) < _POOR_CRITIC,
        "Its critic cannot predict returns. Check that the observation shows what the reward "
        "depends on. If that lies in the past, set env.frame_stack or network.recurrent.",
    )
    yield is_ahead, "Its lead may be chance. Raise evaluation.episodes to tell, or train longer."
    yield True, "No metric shows why. Train longer, or check that actions change the reward."
