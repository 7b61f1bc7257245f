"""Environments as they were written for each version of the old `gym`."""

import gym
import numpy as np


class Walk21(gym.Env):
    """A random walk that pays 1 a step, until a limit of its own or a fall."""

    metadata = {"render.modes": ["rgb_array"], "video.frames_per_second": 7}  # noqa: RUF012

    def __init__(self, limit=None, fall_at=None):
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (1,), np.float32)
        self.action_space = gym.spaces.Discrete(3)
        self.limit, self.fall_at, self.drawn, self.is_closed = limit, fall_at, 0, False
        self.np_random = np.random.RandomState()

    def seed(self, seed=None):
        self.np_random = np.random.RandomState(seed)

    def reset(self):
        self.place, self.steps = self.np_random.normal(), 0
        return np.float32([self.place])

    def step(self, action):
        self.place += action - 1 + self.np_random.normal()
        self.steps += 1
        info = {"TimeLimit.truncated": True} if self.steps == self.limit else {}
        return np.float32([self.place]), 1.0, self.steps in (self.limit, self.fall_at), info

    def render(self, mode="human"):
        self.drawn += 1
        return np.full((16, 16, 3), 200, np.uint8) if mode == "rgb_array" else None

    def close(self):
        self.is_closed = True


class Walk23(Walk21):
    seed = None

    def reset(self, *, seed=None, return_info=False, options=None):
        if seed is not None:
            self.np_random = np.random.default_rng(seed)
        return (super().reset(), {"fresh": 1}) if return_info else super().reset()


class Walk26(Walk21):
    seed = None

    def __init__(self, render_mode=None, **settings):
        super().__init__(**settings)
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        gym.Env.reset(self, seed=seed)
        return super().reset(), {"fresh": 1}

    def step(self, action):
        observation, reward, _, _ = super().step(action)
        return observation, reward, self.steps == self.fall_at, self.steps == self.limit, {}

    def render(self):
        return super().render(self.render_mode)


class Unseedable(Walk21):
    """It leans on the generator of its base class."""

    seed = None

    def __init__(self):
        super().__init__()
        self.np_random = np.random.default_rng()


class TakesAnything(Walk21):
    seed = None

    def reset(self, **kwargs):
        self.np_random = np.random.RandomState(kwargs.get("seed"))
        return super().reset()


class Paired(Walk21):
    def __init__(self):
        super().__init__()
        rest = gym.spaces.Dict({"steps": gym.spaces.Discrete(9)})
        self.observation_space = gym.spaces.Tuple([self.observation_space, rest])

    def reset(self):
        return super().reset(), {"steps": 0}


class Masked(Walk21):
    def action_masks(self):
        return [self.steps % 3 == each for each in range(3)]

    def step(self, action):
        assert self.action_masks()[action]
        return super().step(action)


class Saving:
    def get_state(self):
        return self.place, self.steps

    def set_state(self, state):
        self.place, self.steps = state


class Saved21(Saving, Walk21):
    pass


class Saved26(Saving, Walk26):
    pass


class Doubled(gym.Wrapper):
    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        return observation, 2 * reward, *rest


def doubled(**settings):
    return Doubled(Saved21(**settings))


def by_gym_make():
    return gym.make("OldWalk21-v0")


def wrapped_cart_pole():
    return Doubled(gym.make("CartPole-v1"))


class HoldsCartPole(Walk26):
    def reset(self, *, seed=None, options=None):
        (inner := gym.make("CartPole-v1")).reset()
        inner.step(0)


class DrawsIntegers(Unseedable):
    def reset(self):
        self.np_random.randint(3)


class DrawsAtOnce(Unseedable):
    def __init__(self):
        super().__init__()
        self.np_random.rand()


class HasABug(Walk21):
    def reset(self):
        self.place, self.steps = np.zeros(3)


def with_observation_wrapper():
    return gym.wrappers.TransformObservation(Walk21(), abs)


def with_reward_wrapper():
    return gym.wrappers.TransformReward(Walk21(), abs)


def wrapped_gym_make():
    return Doubled(by_gym_make())


def batch():
    return gym.vector.SyncVectorEnv([Walk26])


gym.register("OldWalk21-v0", entry_point="old_gym_envs:Saved21", max_episode_steps=7)
gym.register("OldWalk26-v0", entry_point=Saved26, max_episode_steps=7)
gym.register("OldFalling-v0", entry_point=Walk21, kwargs={"fall_at": 2})
