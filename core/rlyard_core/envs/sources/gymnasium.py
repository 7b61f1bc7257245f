"""Gymnasium's environments."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym

from rlyard_core.arrays import State
from rlyard_core.envs.answers import LARGEST_REWARD, as_reward
from rlyard_core.envs.sources.slot import EnvSlot
from rlyard_core.envs.wrappers import FrameSkip, FrameStack, Rendered
from rlyard_core.errors import USER_FAULTS
from rlyard_core.spaces import MaskSource
from rlyard_schemas.spec.job import EnvSpec


class GymnasiumSlot(EnvSlot):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        spec, self._lives = self._spec, 0
        self._write = self._writers[0]
        self._reward: Any = self.rows.rewards.data
        self._reads_info = bool(spec.info_metrics or self._spaces.masks or spec.end_on_life_loss)
        if self.env.has_wrapper_attr("on_skipped_info"):
            self.env.set_wrapper_attr("on_skipped_info", self.tallies[0].add)
        self.env = _without_order_checks(self.env)

    @staticmethod
    def accepts(env: Any) -> bool:
        return isinstance(env, gym.Env)

    @staticmethod
    def limit_time(env: Any, steps: int) -> Any:
        # The wrapper's public `spec` is None for an environment that was not registered.
        has_it = isinstance(env, gym.wrappers.TimeLimit) and env._max_episode_steps == steps
        return env if has_it else gym.wrappers.TimeLimit(env, steps)

    @staticmethod
    def preprocess(env: Any, spec: EnvSpec) -> Any:
        if spec.frame_skip > 1 and not spec.is_atari:
            env = FrameSkip(env, spec.frame_skip)
        if spec.from_pixels and not spec.is_atari:
            env = Rendered(env, spec.action_masks)
        return FrameStack(env, spec.frame_stack) if spec.frame_stack > 1 else env

    def step(self, actions: Sequence[Any]) -> bool:
        self.length += 1
        try:
            observation, reward, terminated, truncated, info = self.env.step(actions[self._first])
            self._write(observation)
            if not (isinstance(reward, float) and abs(reward) < LARGEST_REWARD):
                reward = as_reward(reward)
            self._reward[0] = reward
            self.total += reward
            is_over = bool(terminated or truncated or self.length >= self.cut_at)
            if is_over:
                self.rows.ended[0], self.rows.terminated[0] = True, bool(terminated)
            if self._reads_info:
                self._read_info(observation, info, is_over)
        except USER_FAULTS as error:
            raise self._failure(error) from error
        return is_over

    def state(self) -> State:
        return super().state() | {"lives": self._lives}

    def restore(self, saved: State) -> None:
        super().restore(saved)
        self._lives = saved["lives"]

    @staticmethod
    def _mask_source(env: Any, info: Mapping[Any, Any]) -> MaskSource | None:
        has_method = env.has_wrapper_attr("action_masks")
        return MaskSource.METHOD if has_method else EnvSlot._mask_source(env, info)

    def _begin(self, observation: Any, info: Any) -> None:
        self._write(observation)
        if self._spaces.masks:
            self._write_mask(self.rows.successors[0], observation, info, is_last=False)
        if self._spec.end_on_life_loss:
            self._lives = int(info.get("lives", 0))

    def _read_info(self, observation: Any, info: Any, is_over: bool) -> None:
        self.tallies[0].add(info)
        if self._spaces.masks:
            self._write_mask(self.rows.successors[0], observation, info, is_over)
        if self._spec.end_on_life_loss:
            before, self._lives = self._lives, int((info or {}).get("lives", 0))
            if self._lives < before:
                self.rows.ended[0] = self.rows.terminated[0] = True


def _without_order_checks(env: Any) -> Any:
    """That wrapper would do nothing but take time, since a slot always resets before it steps."""
    if type(env) is gym.wrappers.OrderEnforcing:
        return env.env
    if type(env) is gym.wrappers.TimeLimit:
        env.env = _without_order_checks(env.env)
    return env
