"""Warnings of what does not stop a job, but may make its results mislead."""

import logging
import math
from collections.abc import Collection, Iterator
from dataclasses import asdict
from difflib import get_close_matches
from statistics import fmean

from rlyard_core.arrays import State
from rlyard_core.checks.diagnosis import History, diagnose
from rlyard_core.checks.isolation import SHARED_STATE
from rlyard_core.checks.objective import missing_objective
from rlyard_core.checks.scores import Scores
from rlyard_core.envs.batch import Episode
from rlyard_core.envs.flags import (
    CUT,
    FLAG_PREFIX,
    HIDDEN_ENDING,
    LATE_REWARD,
    LOST,
    TIMED_OUT,
    found_flag,
)
from rlyard_core.evaluation import completed, has_score, returns_of
from rlyard_core.window import Totals
from rlyard_schemas.metrics import Metric
from rlyard_schemas.records.jobs import JobWarning
from rlyard_schemas.spec.evaluated import differs_from_training
from rlyard_schemas.spec.job import JobSpec
from rlyard_schemas.spec.objective import measure_objective

log = logging.getLogger(__name__)

_RETURN, _LENGTH = Metric.EPISODE_RETURN, Metric.EPISODE_LENGTH

Finding = tuple[str, str]  # A warning's code and message.

_LOSSES = "evaluation_lost_episodes"
_OUT_OF_TIME = (
    "evaluation_out_of_time",
    "stop.seconds ran out during the last evaluation, so the final policy has no score. Lower "
    "evaluation.episodes or evaluation.max_episode_steps.",
)
_HIDDEN_ENDING = (
    "hidden_last_observation",
    "The batch reset a copy at its time limit without giving the last observation, so the one "
    "before it stands in, and values near the limit are slightly off. Put it in "
    'info["final_obs"], or for Stable-Baselines3 in "terminal_observation".',
)


def warn(code: str, messages: list[str]) -> list[Finding]:
    """Log what a job's start has shown, and return it for the `Monitor`."""
    for message in messages:
        log.warning("%s", message)
    return [(code, message) for message in messages]


class Monitor:
    """Holds the warnings from a job's start and from its latest evaluation. It logs a code once.

    A warning goes when a later evaluation shows that it has stopped being true.
    """

    def __init__(self, spec: JobSpec, at_start: list[Finding]) -> None:
        self._spec = spec
        self._at_start = at_start
        self._of_score: list[Finding] = []
        self._of_run: list[Finding] = []
        self._at_end: list[Finding] = []
        self._history = History()
        self._flags: set[str] = set()  # Those that any episode has raised.
        self._training: Episode = {}  # The mean return and length of training's latest episodes.
        self._has_objective = False  # An episode of an evaluation has reported it.
        self._logged: set[str] = set()

    @property
    def warnings(self) -> list[JobWarning]:
        findings = self._at_start + self._of_score + self._of_run + self._at_end
        return [JobWarning(code=code, message=message) for code, message in findings]

    def state(self) -> State:
        return {
            "findings": [self._of_score, self._of_run],
            "lasting": [each for each in self._at_start if each[0] == SHARED_STATE],
            "flags": sorted(self._flags),
            "has_objective": self._has_objective,
            "training": self._training,
            "history": asdict(self._history),
        }

    def restore(self, saved: State) -> None:
        self._of_score, self._of_run = saved["findings"]
        is_found_again = any(code == SHARED_STATE for code, _ in self._at_start)
        if self._spec.env.isolate and not is_found_again:  # Isolation hides it from the trial.
            self._at_start += saved.get("lasting", [])
        self._flags, self._training = set(saved["flags"]), saved["training"]
        self._has_objective = saved.get("has_objective", False)
        self._history = History(**saved.get("history", {}))

    def note_training(self, totals: Totals) -> None:
        self._flags.update(name for name in totals if name.startswith(FLAG_PREFIX))
        if _RETURN in totals:
            self._training = {
                name: totals[name][0] / totals[name][1] for name in (_RETURN, _LENGTH)
            }

    def note_window(self, totals: Totals) -> None:
        self.note_training(totals)
        self._history.add(totals)

    def conclude(self, step: int, returns: Scores, merits: Scores, shortfalls: list[str]) -> None:
        """Judge a run that has ended. `shortfalls` are its curriculum's."""
        found = diagnose(self._spec, step, returns, self._history, merits)
        self._at_end = warn("curriculum_unfinished", shortfalls)
        self._at_end += [each for code, message in found for each in warn(code, [message])]

    def review_random(self, episodes: list[Episode], info_keys: Collection[str]) -> None:
        """Raises a TrainingError if episodes have ended without the objective."""
        self._require_objective(episodes, info_keys, [each for each in episodes if CUT not in each])

    def review(self, episodes: list[Episode], info_keys: Collection[str]) -> None:
        """Judge an evaluation. If it has no whole episode, the older score stands."""
        self._flags.update(n for episode in episodes for n in episode if n.startswith(FLAG_PREFIX))
        self._require_objective(episodes, info_keys, episodes)
        if whole := completed(episodes):
            checks = (self._on_cuts, self._on_sampling, self._on_objective)
            self._of_score = [finding for check in checks for finding in check(whole)]
        abandoned = [_OUT_OF_TIME] if self._spec.evaluation.enabled and not episodes else []
        losses = [*_on_losses(episodes), *(each for each in self._of_run if each[0] == _LOSSES)]
        self._of_run = [
            *abandoned,
            *losses[:1],  # It stays, since that evaluation may be the best.
            *self._on_info(info_keys),
            *self._on_agents(),
            *([_HIDDEN_ENDING] if HIDDEN_ENDING in self._flags else []),
        ]
        fresh = [each for each in self._of_score + self._of_run if each[0] not in self._logged]
        for code, message in fresh:
            log.warning("%s", message)
            self._logged.add(code)

    def _require_objective(
        self, episodes: list[Episode], info_keys: Collection[str], telling: list[Episode]
    ) -> None:
        """It is missing if no episode has had it, and some of them were `telling`."""
        if objective := self._spec.evaluation.objective:
            self._has_objective |= any(found_flag(objective.key) in each for each in episodes)
            if completed(telling) and not self._has_objective:
                raise missing_objective(objective.key, info_keys)

    def _on_objective(self, episodes: list[Episode]) -> Iterator[Finding]:
        if not (objective := self._spec.evaluation.objective):
            return
        name = measure_objective(self._spec.env, objective).name
        values = [episode[name] for episode in episodes if name in episode]
        if not all(map(math.isfinite, values)):
            message = f"{objective.key} was not finite, so an evaluation has no objective."
            yield "objective_incomplete", message
        elif len(values) < len(episodes):
            message = (
                f"Only {len(values):,} of {len(episodes):,} evaluation episodes reported "
                f"{objective.key}, so that evaluation has no objective. Report it in every "
                "episode, if only as False, or use reduce: sum, which counts a missing one as 0."
            )
            yield "objective_incomplete", message

    def _on_cuts(self, episodes: list[Episode]) -> Iterator[Finding]:
        if cut := sum(CUT in episode for episode in episodes):
            message = (
                f"{cut:,} of {len(episodes):,} evaluation episodes had not ended after "
                f"{self._spec.evaluation.max_episode_steps:,} steps, and were cut there by "
                "evaluation.max_episode_steps. The return counts only those steps."
            )
            yield "evaluation_cut", message

    def _on_sampling(self, episodes: list[Episode]) -> Iterator[Finding]:
        if differs_from_training(self._spec.env, self._spec.evaluation):
            return
        stuck = [episode for episode in episodes if TIMED_OUT in episode]
        if not (stuck and self._training and self._spec.evaluation.deterministic):
            return
        earned, length = (fmean(episode[name] for episode in stuck) for name in (_RETURN, _LENGTH))
        limit = min(length, self._spec.env.max_training_episode_steps or math.inf)
        score = fmean(returns_of(episodes))
        if self._training[_LENGTH] < limit / 2 and self._training[_RETURN] > max(earned, score):
            message = (
                f"{len(stuck):,} of {len(episodes):,} evaluation episodes ran into a time limit, "
                f"with a return of {earned:,.6g}. Training's, which sample their actions, end "
                f"after {self._training[_LENGTH]:,.1f} steps with {self._training[_RETURN]:,.4g}. "
                "If the likeliest action goes round in circles, set evaluation.deterministic to "
                "false, and use the policy with deterministic=False."
            )
            yield "deterministic_policy_stuck", message

    def _on_info(self, info_keys: Collection[str]) -> Iterator[Finding]:
        objective = self._spec.evaluation.objective
        for key in dict.fromkeys(each.key for each in self._spec.env.info_metrics):
            is_objective = objective and key == objective.key  # That has checks of its own.
            if found_flag(key) not in self._flags and not is_objective:
                nearest = get_close_matches(key, set(info_keys) - {key}, n=1)
                hint = f" Did you mean {nearest[0]}?" if nearest else ""
                message = f"env.info_metrics names {key}, and no info has had a number there.{hint}"
                yield "missing_info_key", message

    def _on_agents(self) -> Iterator[Finding]:
        if LATE_REWARD in self._flags:
            reach = "a stretch of replay" if self._spec.algorithm.name == "sac" else "one rollout"
            message = (
                "An agent was paid while it was not in env.agents. That counts in the return, but "
                f"its last action learns from it only if both fall within {reach}. Pay an agent "
                "as it leaves, or keep it in env.agents until it is paid."
            )
            yield "late_reward", message


def _on_losses(episodes: list[Episode]) -> Iterator[Finding]:
    if lost := sum(LOST in episode for episode in episodes):
        effect = "which its score leaves out" if has_score(episodes) else "so it has no score"
        message = (
            f"Faults cost an evaluation {lost:,} of its {len(episodes):,} episodes, {effect}. If "
            "the policy causes them, it is worse than it looks."
        )
        yield _LOSSES, message
