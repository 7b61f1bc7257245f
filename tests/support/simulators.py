"""Environments with the habits of real simulators: licensed, entangled, slow, fragile, batched."""

import ctypes
import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv


def events(journal):
    """What `Journaled` copies have written, as (copy, event, *details)."""
    with suppress(FileNotFoundError):
        return [tuple(line.split()) for line in Path(journal).read_text().splitlines()]
    return []


def most_alive(journal):
    changes = [{"made": 1, "closed": -1}.get(event, 0) for _, event, *_ in events(journal)]
    return max(np.cumsum(changes))


def still_open(journal):
    return {c for c, e, *_ in events(journal) if e == "made"} - {
        c for c, e, *_ in events(journal) if e == "closed"
    }


class Journaled(gym.Env):
    """Episodes of `length` steps that pay their action. It notes its life in a file."""

    observation_space, action_space = Box(0, 1000, (1,)), Discrete(2)

    def __init__(self, journal=None, length=5, seats=None, start=0, wait=0, render_mode=None):
        self.journal, self.length, self.wait, self.t = journal, length, wait, None
        self.name = f"{os.getpid()}-{os.urandom(4).hex()}"
        if seats and len(still_open(journal)) >= seats:
            raise RuntimeError("no licence is free")
        self.note("made", time.monotonic())
        time.sleep(start)
        self.note("ready", time.monotonic())

    def note(self, *words):
        if self.journal:
            with Path(self.journal).open("a") as file:
                file.write(" ".join(map(str, (self.name, *words))) + "\n")

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.note("reset", self.t)
        self.t = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        assert self.t < self.length, "stepped after its ending"
        time.sleep(self.wait)
        self.t += 1
        return np.float32([self.t]), float(action), self.t == self.length, False, {"t": self.t}

    def render(self):
        return np.zeros((8, 8, 3), np.uint8)

    def close(self):
        self.note("closed")


class Saved(Journaled):
    def get_state(self):
        return self.t

    def set_state(self, state):
        self.t = state


class Fragile(Saved):
    """Breaks at its `at`-th step, with a reward of 1,000 that must never be seen."""

    def __init__(self, fault, at=12, solver=None, variables=None, **options):
        super().__init__(**options)
        self.fault, self.left = fault, at
        if solver:  # As a simulator's own program is started: in a session of its own.
            self.solver = subprocess.Popen(
                ["/bin/sleep", "600"], start_new_session=True, env=variables
            )
            with Path(solver).open("a") as file:
                print(self.solver.pid, file=file)

    def step(self, action):
        observation, reward, *rest = super().step(action)
        self.left -= 1
        if self.left:
            return observation, reward, *rest
        self.note("fault")
        if self.fault == "raise":
            raise ValueError(f"the solver diverged in {self.name}")
        if self.fault == "crash":
            ctypes.string_at(0)
        if self.fault == "sleep":
            time.sleep(600)
        if self.fault == "hang":
            wait_for_the_solver()
        return observation * np.nan, 1000.0, *rest

    def close(self):
        super().close()
        if hasattr(self, "solver"):
            self.solver.kill()


def wait_for_the_solver():
    ctypes.PyDLL(None).sleep(600)  # Holds the interpreter's lock.


class Lane(gym.Env):
    """Walk to a goal 2 steps to either side, at a cost of 1 a step. The best return is -2.

    `shared` names what all copies in a process have in common, and `noise` where jitter comes from.
    """

    observation_space, action_space = Box(-20, 20, (3,)), Discrete(2)
    place = goal = clock = 0

    def __init__(self, shared=None, noise=None):
        self.shared, self.noise = shared, noise

    def holder(self, name):
        return Lane if name == self.shared else self

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.holder("place").place = self.holder("clock").clock = 0
        self.holder("goal").goal = self.np_random.choice([-2, 2])
        return self.observe(), {}

    def step(self, action):
        self.holder("place").place += 2 * action - 1
        self.holder("clock").clock += 1
        return self.observe(), -1.0, self.place == self.goal, self.clock >= 12, {}

    def observe(self):
        jitter = {
            None: lambda: 0,
            "global": np.random.random,
            "unseeded": np.random.default_rng().random,
            "rare": lambda: np.random.default_rng().random() < 0.1,
        }[self.noise]()
        return np.float32([np.clip(self.place, -20, 20), self.goal, jitter])


class Records(gym.Env):
    """Each reset moves on to the next of `count` records, whatever the seed. Record n pays n."""

    observation_space, action_space = Box(0, 100, (1,)), Discrete(2)

    def __init__(self, count=10, length=1, is_noisy=False):
        self.count, self.length, self.is_noisy, self.record = count, length, is_noisy, -1

    def reset(self, *, seed=None, options=None):
        self.record = (self.record + 1) % self.count
        self.t = 0
        return self.observe(), {}

    def step(self, action):
        self.t += 1
        is_over = self.t == self.length
        return self.observe(), float(self.record * is_over), is_over, False, {}

    def observe(self):
        """In a longer episode, the record shows only in the last reward."""
        noise = self.is_noisy * np.random.default_rng().random() / 1000
        return np.float32([self.record * (self.length == 1) + noise])


class Scratch(Lane):
    """Keeps its goal in a file of a fixed name."""

    def __init__(self, file):
        super().__init__()
        self.file = Path(file)

    def reset(self, **options):
        answer = super().reset(**options)
        self.file.write_text(str(self.goal))
        return answer

    def step(self, action):
        self.goal = int(self.file.read_text())
        return super().step(action)


class Climb(gym.Env):
    """Shows its step, pays 1 for each, and is cut after `length`. Only one action is legal."""

    observation_space, action_space = Box(0, 100, (1,)), Discrete(3)

    def __init__(self, length=3, masks=None):
        self.length, self.masks = length, masks
        if masks == "method":
            self.action_masks = self.legal

    def legal(self):
        return np.arange(3) == self.t % 3

    def info(self):
        return {"t": self.t} | ({"action_mask": self.legal()} if self.masks == "info" else {})

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return np.float32([0]), self.info()

    def step(self, action):
        assert not self.masks or self.legal()[action]
        self.t += 1
        return np.float32([self.t]), 1.0, False, self.t == self.length, self.info()


def batched(kind, env=Climb, size=2, **options):
    """`kind` is an autoreset mode or `sb3`. A `Climb` gets a different length in each copy."""
    makers = [
        lambda n=n: env(**({"length": 3 + n} if env is Climb else {}) | options)
        for n in range(size)
    ]
    if kind != "sb3":
        return SyncVectorEnv(makers, autoreset_mode=AutoresetMode(kind), copy=False)
    from stable_baselines3.common.vec_env import DummyVecEnv

    return DummyVecEnv(makers)


class Guesses(VectorEnv):
    """A batch in NumPy. A step pays for naming a sign, and episodes are cut after four."""

    single_observation_space, single_action_space = Box(-1, 1, (1,)), Discrete(2)

    def __init__(self, size=16, fail_at=None):
        self.num_envs, self.left = size, fail_at or -1
        self.metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.draw(), {}

    def draw(self):
        self.signs = self.np_random.choice([-1.0, 1.0], self.num_envs)
        return self.signs[:, None]

    def step(self, actions):
        self.left -= 1
        if not self.left:
            raise ValueError("the batch broke")
        rewards, self.t = actions == (self.signs > 0), (self.t + 1) % 4
        never = np.zeros(self.num_envs, bool)
        return self.draw(), rewards, never, never | (self.t == 0), {}

    def get_state(self):
        return self.t, self.signs, self.np_random.bit_generator.state

    def set_state(self, state):
        self.t, self.signs, self.np_random.bit_generator.state = state
