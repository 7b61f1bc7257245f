"""Starting a new run from what another has learned."""

from copy import deepcopy
from pathlib import Path
from textwrap import shorten

from rlyard_core.arrays import FINE_TUNING, State, copy_into
from rlyard_core.errors import TrainingError
from rlyard_core.files import POLICY, TRAINING_STATE
from rlyard_core.policies.normalization import Standardizer
from rlyard_core.spaces import Spaces
from rlyard_core.spaces.observations import ObservationCodec
from rlyard_schemas.checkpoints import POLICY_FILE, STATE_FILE
from rlyard_schemas.errors import FaultCode, SpecError
from rlyard_schemas.spec.algorithms import SACSpec
from rlyard_schemas.spec.job import JobSpec
from rlyard_schemas.spec.presets import overlay
from rlyard_schemas.spec.resolution import with_algorithm
from rlyard_schemas.spec.validation import check_spec

# How many observations a policy file's statistics count as. With far fewer, they would drift faster
# than its actor can follow.
_SAMPLES = 200_000


class WarmStart:
    """What a new run inherits from a folder. Optimisers and replay are never part of it.

    The policy file gives the actor and its observation statistics. A training state, if the folder
    has one, adds the critics, the temperature and the statistics of rewards. The learners then
    replace statistics that no longer fit, and let a critic catch up before the actor moves.
    """

    def __init__(self, folder: Path) -> None:
        policy = POLICY.read(folder / POLICY_FILE)
        self._is_sac = policy["algorithm"] == "sac"
        shaping = ("normalize_observations", "normalize_rewards", "frame_stack", "float_images")
        env = {"float_images": False} | policy["env"]  # Older policies flatten them.
        self._inherited = {
            "algorithm": {"sde": policy["distribution"].endswith("sde")},
            "network": {"critic_hidden": None} | policy["network"],
            "env": {name: env[name] for name in shaping},
        }
        self._spaces = Spaces.from_description(policy["spaces"])
        self.origin = self._spaces.observations.origin
        if (state := folder / STATE_FILE).exists():
            self._learned = TRAINING_STATE.read(state)["learner"]["agent"]
        else:
            self._learned = _learned_by(policy, self._spaces.observations)
            del self._inherited["env"]["normalize_rewards"]  # Only a critic depends on it.

    def adapt(self, spec: JobSpec) -> JobSpec:
        """Take the settings that the weights depend on from the checkpoint, and refuse others."""
        if spec.algorithm.name == "auto":
            spec = with_algorithm(spec, "sac" if self._is_sac else "ppo")
        if self._is_sac != (spec.algorithm.name == "sac"):
            raise _misfit("sac and the other algorithms cannot start from each other's weights")
        blocks = deepcopy(self._inherited)
        if isinstance(spec.algorithm, SACSpec) and spec.algorithm.alpha != "auto":
            blocks["env"].pop("normalize_rewards", None)  # A fixed alpha is in the reward's units.
        settings = overlay(blocks, spec.as_submitted())
        for block, inherited in blocks.items():
            for name, value in inherited.items():
                if settings[block][name] != value:
                    raise _misfit(f"it has {block}.{name}: {value}; leave that setting out")
        try:
            return check_spec(settings)
        except SpecError as error:
            raise _misfit(f"with its network, {error}") from None

    def check(self, spaces: Spaces) -> None:
        """Weights of the right shapes may still be for another kind of action."""
        ours, theirs = spaces.actions, self._spaces.actions
        if (ours.continuous, ours.choices) != (theirs.continuous, theirs.choices):
            raise self._other_spaces()

    def apply(self, arrays: State) -> None:
        """Overwrite a new learner's arrays with what it inherits."""
        try:
            copy_into(_carried(arrays, self._learned), self._learned)
        except ValueError:
            raise self._other_spaces() from None
        if FINE_TUNING in arrays:
            has, inherits = ("critic" in each["optimizers"] for each in (arrays, self._learned))
            arrays[FINE_TUNING]["critic_is_behind"][0] = has and not inherits

    def _other_spaces(self) -> TrainingError:
        spaces = f"{self._spaces.observations.space} and {self._spaces.actions.space}"
        return _misfit(f"its environment has other observations or actions: {shorten(spaces, 400)}")


def is_fine_tuning(saved: State) -> bool:
    """Whether a training state is of a run that began from another's weights."""
    return FINE_TUNING in saved["learner"]["agent"]["normalizers"]


def _learned_by(policy: State, codec: ObservationCodec) -> State:
    """The content of a policy file, laid out as a learner's arrays are."""
    actor = policy["actor"]
    groups = {"actor": actor}
    if policy["network"]["shared"]:
        head = {k.removeprefix("head."): v for k, v in actor.items() if k.startswith("head.")}
        groups = {"actor": head, "shared": actor}
    optimizers = {name: {"weights": each, "constants": each} for name, each in groups.items()}
    if not (statistics := policy["observation_statistics"]):
        return {"optimizers": optimizers}
    moments = Standardizer.from_description(statistics, codec).moments(codec, _SAMPLES)
    return {"optimizers": optimizers, "normalizers": {"observations": moments.arrays()}}


def _carried(live: State, saved: State) -> State:
    """The part of `live` that both runs have, such as a critic, less the optimisers' own state."""
    names = ["weights", "constants"] if "weights" in live else live
    return {
        name: live[name]
        if "weights" in live or not isinstance(live[name], dict)
        else _carried(live[name], saved[name])
        for name in names
        if name in saved and name != FINE_TUNING
    }


def _misfit(reason: str) -> TrainingError:
    message = f"The checkpoint in start_from does not fit this job: {reason}."
    return TrainingError.of(FaultCode.UNFIT_CHECKPOINT, message)
