"""What a job costs, worked out from a spec that presets have completed."""

from itertools import pairwise

from rlyard_schemas.spec.algorithms import A3CSpec, ActorCriticSpec, SACSpec
from rlyard_schemas.spec.job import JobSpec, NetworkSpec

_GATES = {"lstm": 4, "gru": 3, None: 0}


def network_weights(network: NetworkSpec, inputs: int = 0) -> int:
    """Weights and biases of one network's memory and hidden layers, given its input's width."""
    memory = network.memory_size if network.recurrent else 0
    recurrent = _GATES[network.recurrent] * memory * (inputs + memory + 2)
    widths = (inputs + memory, *network.hidden)  # The memory's output is joined to its input.
    return recurrent + sum((before + 1) * after for before, after in pairwise(widths))


def network_units(network: NetworkSpec) -> int:
    """The activations that one network computes for one step."""
    return _GATES[network.recurrent] * network.memory_size + sum(network.hidden)


def env_count(spec: JobSpec) -> int:
    actors = spec.algorithm.actors if isinstance(spec.algorithm, A3CSpec) else 1
    return spec.env.num_envs * actors


def update_steps(spec: JobSpec) -> int:
    """The steps that pass through a network in one update, over all actors and learners."""
    algorithm = spec.algorithm
    if isinstance(algorithm, ActorCriticSpec):
        return algorithm.rollout_steps * env_count(spec)
    assert isinstance(algorithm, SACSpec)
    if not spec.network.recurrent:
        return algorithm.batch_size
    sequences = max(algorithm.batch_size // algorithm.sequence_steps, spec.resources.learners)
    return sequences * (algorithm.burn_in_steps + algorithm.sequence_steps)


def process_counts(spec: JobSpec) -> dict[str, int]:
    """The processes that a job starts, by the setting that asks for them."""
    return {
        "env.isolate": env_count(spec) if spec.env.isolate is True else 1,
        "evaluation.processes": min(spec.evaluation.processes, spec.evaluation.side_by_side),
        "env.processes": min(spec.env.processes, spec.env.num_envs),
        "algorithm.actors": spec.algorithm.actors if isinstance(spec.algorithm, A3CSpec) else 1,
        "resources.learners": spec.resources.learners,
    }
