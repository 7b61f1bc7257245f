"""PettingZoo's parallel environments."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from rlyard_core.envs.answers import as_reward
from rlyard_core.envs.batch import Episode
from rlyard_core.envs.flags import LATE_REWARD
from rlyard_core.envs.sources.slot import EnvSlot
from rlyard_core.errors import USER_FAULTS, unsupported
from rlyard_core.spaces import MaskSource
from rlyard_core.spaces.tree import MASK_KEY


class PettingZooSlot(EnvSlot):
    """One game, with a row for each possible agent. Its return is the mean over them."""

    _has_paid_late = False

    @staticmethod
    def accepts(env: Any) -> bool:
        library = sys.modules.get("pettingzoo")
        return library is not None and isinstance(env, library.ParallelEnv)

    def step(self, actions: Sequence[Any]) -> bool:
        self.length += 1
        rows, agents = self.rows, self.env.possible_agents
        acting = rows.present.nonzero()[0].tolist()
        rows.rewards.fill(0)
        rows.ended[~rows.present] = rows.terminated[~rows.present] = True
        is_late = self.length == self._spec.max_episode_steps or self.length >= self.cut_at
        try:
            chosen = {agents[row]: actions[self._first + row] for row in acting}
            observations, rewards, terminations, truncations, infos = self.env.step(chosen)
            for row in acting:
                agent = agents[row]
                with _naming(agent):
                    rows.rewards[row] = reward = as_reward(rewards.get(agent, 0.0))
                self.total += reward / len(agents)
                self.tallies[row].add((infos or {}).get(agent))
                is_lost = agent not in observations or agent not in self.env.agents
                is_cut = truncations.get(agent) or (is_late and not is_lost)
                rows.terminated[row] = bool(terminations.get(agent) or (is_lost and not is_cut))
                rows.ended[row] = rows.terminated[row] or bool(is_cut)
            if len(acting) < len(agents):
                self._pay_the_absent(rewards)
            self._write_agents(observations, infos or {})
        except USER_FAULTS as error:
            raise self._failure(error) from error
        return is_late or not rows.present.any()

    def report(self) -> Episode:
        return super().report() | ({LATE_REWARD: 1.0} if self._has_paid_late else {})

    @staticmethod
    def _space(env: Any, name: str) -> Any:
        space, (first, *others) = EnvSlot._space(env, name), env.possible_agents
        for agent in others:
            if space(agent) != space(first):
                raise unsupported(
                    f"The agents share one policy, so they need one {name}, and {first} has "
                    f"{space(first)} where {agent} has {space(agent)}. Pad them alike with "
                    "SuperSuit's pad_observations_v0 and pad_action_space_v0, in env.wrappers."
                )
        return space(first)

    @staticmethod
    def _agent_count(env: Any) -> int:
        return len(env.possible_agents)

    @staticmethod
    def _mask_source(env: Any, info: Mapping[Any, Any]) -> MaskSource | None:
        if any(isinstance(each, Mapping) and MASK_KEY in each for each in info.values()):
            return MaskSource.INFO
        return MaskSource.METHOD if callable(getattr(env, "action_masks", None)) else None

    def _pay_the_absent(self, rewards: Any) -> None:
        """A team's reward may come after some of its agents have left."""
        agents = self.env.possible_agents
        for row in (~self.rows.present).nonzero()[0].tolist():
            with suppress(ValueError):  # None or NaN may fill the place of an absent agent.
                if agents[row] in rewards and (reward := as_reward(rewards[agents[row]])):
                    self.rows.rewards[row], self._has_paid_late = reward, True
                    self.total += reward / len(agents)

    def _begin(self, observation: Any, info: Any) -> None:
        self.rows.present.fill(False)
        self._write_agents(observation, info)
        if not self.rows.present.any():
            raise ValueError("it gave no agent an observation")

    def _check_numbers(self) -> None:
        for agent, row in zip(self.env.possible_agents, self.rows.successors, strict=True):
            with _naming(agent):
                self._spaces.observations.check_finite(row)

    def _write_agents(self, observations: Any, infos: Any) -> None:
        """Write what each agent sees, and note who has left or joined."""
        rows = self.rows
        for row, agent in enumerate(self.env.possible_agents):
            was_present, is_shown = rows.present[row], agent in observations
            has_left = was_present and rows.ended[row]
            rows.present[row] = is_shown and not has_left and agent in self.env.agents
            rows.starts[row] = rows.present[row] and not was_present
            if is_shown and (was_present or rows.present[row]):
                with _naming(agent):
                    self._writers[row](shown := observations[agent])
                    if self._spaces.masks:
                        self._write_mask(rows.successors[row], shown, infos.get(agent), has_left)


@contextmanager
def _naming(agent: object) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"for {agent}, {error}") from None
