"""The environment that `env.fmu` describes."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec as Registration

from rlyard_core.arrays import Array, State
from rlyard_core.envs.attributes import Setter, unsettable
from rlyard_core.envs.sources.fmu import FmuError
from rlyard_core.envs.sources.fmu.archive import unpack
from rlyard_core.envs.sources.fmu.inputs import Inputs
from rlyard_core.envs.sources.fmu.instance import Instance
from rlyard_core.envs.sources.fmu.variables import Variable, Variables, start_drawer
from rlyard_core.envs.wrappers import Env, Step
from rlyard_core.user_code import NotFoundError, UserCode
from rlyard_schemas.spec.fmu import FmuSpec
from rlyard_schemas.spec.job import EnvSpec

_TIME = "time"


def make_fmu(fmu: FmuSpec, spec: EnvSpec, code: UserCode, kwargs: dict[str, Any]) -> Env:
    """`kwargs` are start values, over those of `fmu.start`."""
    start = fmu.start | kwargs
    if start.pop("render_mode", None):
        raise FmuError("An FMU draws no pictures.")
    charted = [metric.key for metric in spec.info_metrics]
    env = FmuEnv(fmu.model_copy(update={"start": start}), code, spec.max_episode_steps, charted)
    return gym.wrappers.TimeLimit(env, env.episode_steps) if env.episode_steps else env


class Values(Mapping[str, Any]):
    """All of the model's variables by name, each read only if it is asked for."""

    def __init__(self, names: Collection[str], read: Callable[[str], Any]) -> None:
        self._names, self._read = names, read

    def __getitem__(self, name: str) -> Any:
        return self._read(name)

    def get(self, name: str, default: Any = None) -> Any:
        """Not by catching the KeyError, whose search for a similar name is slow."""
        return self._read(name) if name in self._names else default

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class FmuEnv(gym.Env[Array, Any]):
    """Observes the outputs as one vector. `info` has them by name, the inputs, and `charted`.

    Each copy unpacks its own library, so copies do not share that library's global variables.
    """

    def __init__(
        self, spec: FmuSpec, code: UserCode, episode_steps: int | None, charted: list[str]
    ) -> None:
        # First, since this is refused where the user has not allowed code to run.
        self._reward = code.load(spec.reward)
        self._terminate = code.load(spec.terminate) if spec.terminate else None
        with ExitStack() as stack:
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="rlyard-fmu-")))
            description = unpack(_find(spec.path, code.folder), folder)
            self._choose_variables(Variables(description), spec, charted)
            self._set_clock(description.defaultExperiment, spec.step, episode_steps)
            self._instance = Instance(folder, description)
            stack.callback(self._instance.close)
            self._closing = stack.pop_all()

        abilities = description.coSimulation
        self.spec = Registration("FMU")  # A time limit is read from here.
        self.metadata = {
            "render_modes": [],
            "one_per_process": abilities.canBeInstantiatedOnlyOncePerProcess,
        }
        if abilities.canGetAndSetFMUstate and abilities.canSerializeFMUstate:
            self.get_state, self.set_state = self._get_state, self._set_state
        else:
            self.why_unsaved = (
                f"the model {spec.path} cannot serialise its state, which its tool may offer as "
                "an option of the export"
            )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        if options:
            raise FmuError("An FMU takes no reset options. Give start values as kwargs.")
        super().reset(seed=seed)
        self._steps = 0
        values = [(variable, draw(self.np_random)) for variable, draw in self._starts.values()]
        stop = self._time(self.episode_steps) if self.episode_steps else None
        self._instance.begin(values, self._start_time, stop, self._tolerance)
        return self._observe()

    def step(self, action: Any) -> Step:
        inputs = {}
        for variable, value in self._inputs.values(action):
            self._instance.set(variable, value)
            inputs[variable.name] = np.reshape(value, variable.shape) if variable.shape else value
        has_ended = self._instance.advance(self._time(self._steps), self._time(self._steps + 1))
        self._steps += 1
        observation, info = self._observe()
        reward = self._reward(self._values)
        # A model that ends at the stop time which it was given has only met the time limit.
        terminated = has_ended and self._steps != self.episode_steps
        terminated |= bool(self._terminate and self._terminate(self._values))
        return observation, reward, terminated, False, inputs | info

    def close(self) -> None:
        self._closing.close()

    def setter_for(self, name: str) -> Setter:
        """The model's attributes are its start values."""
        try:
            return partial(self._set_start, self._variables[name])
        except FmuError as error:
            raise unsettable(name, str(error)) from None

    def _choose_variables(self, variables: Variables, spec: FmuSpec, charted: list[str]) -> None:
        self._variables, self._outputs = variables, spec.outputs
        self._values = Values(dict.fromkeys([_TIME, *variables]), self._read)
        self._charted = [name for name in charted if name in variables]
        self._inputs = Inputs([variables.input(name) for name in spec.inputs], spec.bounds)
        self.action_space = self._inputs.space
        size = sum(
            1 if self._is_time(name) else variables.numeric(name).size for name in spec.outputs
        )
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (size,), np.float32)
        self._starts: dict[str, tuple[Variable, Callable[[np.random.Generator], Any]]] = {}
        for name, given in spec.start.items():
            self._set_start(variables[name], given)

    def _set_start(self, variable: Variable, given: Any) -> None:
        """A seed's draws must not depend on the order in which the values were given."""
        self._starts[variable.name] = variable, start_drawer(variable, given)
        self._starts = dict(sorted(self._starts.items()))

    def _set_clock(self, experiment: Any, step: float, episode_steps: int | None) -> None:
        """Without a time limit, an episode lasts as long as the model's default experiment."""
        start, stop, self._tolerance = (
            float(text) if (text := getattr(experiment, name, None)) else None
            for name in ("startTime", "stopTime", "tolerance")
        )
        self._start_time, self._step, self._steps = start or 0.0, step, 0
        if episode_steps is None and stop is not None and math.isfinite(stop):
            episode_steps = math.floor(round((stop - self._start_time) / step, 6))
            if episode_steps < 2:
                raise FmuError(
                    f"It stops at time {stop:g}, which leaves no room for steps of {step:g}. "
                    "Set env.max_episode_steps."
                )
        self.episode_steps = episode_steps

    def _time(self, steps: int) -> float:
        return self._start_time + steps * self._step

    def _is_time(self, name: str) -> bool:
        """Many models have no variable for it."""
        return name == _TIME and name not in self._variables

    def _read(self, name: str) -> Any:
        if self._is_time(name):
            return self._time(self._steps)
        return self._instance.get(self._variables[name])

    def _observe(self) -> tuple[Array, dict[str, Any]]:
        info = {name: self._read(name) for name in (*self._outputs, *self._charted)}
        observation = np.concatenate([info[name] for name in self._outputs], None, dtype=np.float32)
        if not np.isfinite(observation).all():
            for name in self._outputs:
                if not np.isfinite(info[name]).all():
                    raise FmuError(f"At time {self._time(self._steps):g}, {name} is {info[name]}.")
        return observation, info

    def _get_state(self) -> State:
        return {"model": self._instance.save(), "steps": self._steps}

    def _set_state(self, state: State) -> None:
        self._instance.restore(state["model"])
        self._steps = state["steps"]


def _find(name: str, folder: Path | None) -> Path:
    if (path := (folder or Path()) / name.replace("\\", "/")).exists():
        return path
    if folder is None:
        raise NotFoundError("There is no such file. Send its folder with --code.")
    known = sorted(str(each.relative_to(folder)) for each in folder.rglob("*.fmu"))
    hint = f"It has: {', '.join(known[:20])}." if known else "Does an ignore file leave it out?"
    raise NotFoundError(f"Your code has no such file. {hint}")
