"""Settings that are each valid, and cannot go together."""

from collections.abc import Iterator

from rlyard_schemas.errors import FieldProblem
from rlyard_schemas.spec import support
from rlyard_schemas.spec.algorithms import A2CSpec, ActorCriticSpec, PPOSpec, SACSpec
from rlyard_schemas.spec.copies import excesses
from rlyard_schemas.spec.job import MAX_INFO_METRICS, JobSpec
from rlyard_schemas.spec.objective import measure_objective
from rlyard_schemas.spec.resolution import possible_completions
from rlyard_schemas.spec.schedules import is_always_zero

# The path of a setting, whether it is at fault, and why it would be.
Rule = tuple[str, object, str]


def conflicts(spec: JobSpec) -> Iterator[FieldProblem]:
    algorithm = spec.algorithm
    own = [
        *(_sac(spec, algorithm) if isinstance(algorithm, SACSpec) else ()),
        *(_actor_critic(spec, algorithm) if isinstance(algorithm, ActorCriticSpec) else ()),
    ]
    checks = (_sources, _evaluation, _objective, _resources, _learners)
    general = [rule for check in checks for rule in check(spec)]
    for path, is_broken, detail in (*general, *own):
        if is_broken:
            yield FieldProblem.at(path.split("."), detail)
    if spec.env.max_copies:
        yield from excesses(possible_completions(spec)[0], is_batch=spec.env.may_have_agents)
    if isinstance(algorithm, PPOSpec) and "batch_size" in algorithm.model_fields_set:
        agents = None if spec.env.may_have_agents else 1
        found = [[*conflicts_when_resolved(each, agents)] for each in possible_completions(spec)]
        if all(found):  # Whatever kind of environment it turns out to be.
            yield from found[-1 if spec.env.is_atari or spec.env.from_pixels else 0]


def conflicts_when_resolved(spec: JobSpec, agents: int | None) -> Iterator[FieldProblem]:
    """Those that depend on presets, and on the environment's number of agents if that is known."""
    algorithm, learners = spec.algorithm, spec.resources.learners
    if not isinstance(algorithm, PPOSpec):
        return
    steps, envs, size = algorithm.rollout_steps, spec.env.num_envs, algorithm.batch_size
    if agents and size > (most := steps * envs * agents):
        parts = f"rollout_steps {steps:,} x env.num_envs {envs:,}"
        parts += f" x {agents:,} agents" if agents > 1 else ""
        detail = f"must not exceed the rollout of {most:,} steps ({parts})"
    elif spec.network.recurrent and size % (unit := steps * learners):
        parts = "rollout_steps" + (" x resources.learners" if learners > 1 else "")
        detail = f"must be a multiple of {unit:,} ({parts}) with network.recurrent"
    else:
        return
    yield FieldProblem.at(["algorithm", "batch_size"], f"{detail}, and is {size:,}")


def _sources(spec: JobSpec) -> Iterator[Rule]:
    env, network = spec.env, spec.network
    is_missing = not (env.id or env.entry_point or env.fmu)
    yield "env.id", is_missing, "is required, unless entry_point or fmu is given"
    is_second = env.fmu and (env.id or env.entry_point)
    yield "env.fmu", is_second, "stands instead of id or entry_point; give only one"
    yield "env.entry_point", env.id and env.entry_point, "stands instead of id; give only one"
    yield "network.kwargs", network.kwargs and not network.entry_point, "needs network.entry_point"
    is_idle = network.layer_norm and not network.hidden
    yield "network.layer_norm", is_idle, "needs a layer in network.hidden to normalise"
    is_doubled = network.shared and network.critic_hidden is not None
    yield "network.critic_hidden", is_doubled, "cannot go with network.shared"
    is_repeated = len(env.named_info_metrics) < len(env.info_metrics)
    yield "env.info_metrics", is_repeated, "must name each key once for each way to reduce it"
    is_repeated = len({each.attribute for each in env.curriculum}) < len(env.curriculum)
    yield "env.curriculum", is_repeated, "must name each attribute once"


def _evaluation(spec: JobSpec) -> Iterator[Rule]:
    if not spec.evaluation.enabled:
        detail = "needs evaluations, but evaluation.enabled is false"
        yield "stop.eval_return", spec.stop.eval_return is not None, detail
        yield "stop.patience", spec.stop.patience, detail
        yield "evaluation.video", spec.evaluation.video, detail
        yield "evaluation.kwargs", spec.evaluation.kwargs, detail
        yield "evaluation.objective", spec.evaluation.objective, detail
        has_stages = any(each.stages for each in spec.env.curriculum)
        yield "env.curriculum", has_stages, f"with stages {detail}"


def _objective(spec: JobSpec) -> Iterator[Rule]:
    env, objective = spec.env, spec.evaluation.objective
    if not objective:
        detail = "needs evaluation.objective; for the return, set stop.eval_return"
        yield "stop.objective", spec.stop.objective is not None, detail
        return
    is_unclear = not objective.reduce and sum(m.key == objective.key for m in env.info_metrics) > 1
    detail = "is required, since env.info_metrics reduces that key in several ways"
    yield "evaluation.objective.reduce", is_unclear, detail
    is_full = len(measure_objective(env, objective).info_metrics) > MAX_INFO_METRICS
    detail = f"must have at most {MAX_INFO_METRICS} items, with evaluation.objective"
    yield "env.info_metrics", is_full, detail


def _resources(spec: JobSpec) -> Iterator[Rule]:
    resources, is_a3c = spec.resources, spec.algorithm.name == "a3c"
    yield "resources.device", is_a3c and resources.device == "cuda", "must be auto or cpu for a3c"
    obstacle = resources.backend == "fused" and support.FUSED.obstacle(spec)
    yield "resources.backend", obstacle, f"fused does not cover {obstacle}; use auto"
    if resources.backend == "cuda_graph":
        yield "resources.backend", resources.device != "cuda", "cuda_graph needs device: cuda"
        obstacle = support.CUDA_GRAPH.obstacle(spec)
        yield "resources.backend", obstacle, f"cuda_graph does not cover {obstacle}; use auto"
    is_stranded = resources.precision == "fp16" and resources.device != "cuda"
    yield "resources.precision", is_stranded, "fp16 needs device: cuda; on a CPU, use bf16"
    is_split = spec.env.processes > 1 and (is_a3c or resources.learners > 1)
    yield "env.processes", is_split, "must be 1, since each actor or learner is a process already"


def _learners(spec: JobSpec) -> Iterator[Rule]:
    count, algorithm = spec.resources.learners, spec.algorithm
    yield (
        "resources.learners",
        count > 1 and algorithm.name == "a3c",
        "is for a2c, ppo and sac; a3c has actors",
    )
    is_uneven = count > 1 and spec.env.max_restarts
    yield "env.max_restarts", is_uneven, "needs resources.learners to be 1"
    detail = f"must be a multiple of resources.learners, {count}"
    yield (
        "env.num_envs",
        "num_envs" in spec.env.model_fields_set and spec.env.num_envs % count,
        detail,
    )
    if isinstance(algorithm, PPOSpec | SACSpec) and "batch_size" in algorithm.model_fields_set:
        yield "algorithm.batch_size", algorithm.batch_size % count, detail


def _sac(spec: JobSpec, algorithm: SACSpec) -> Iterator[Rule]:
    yield "network.shared", spec.network.shared, "is for a2c, a3c and ppo, not sac"
    is_tiny = algorithm.buffer_size < algorithm.batch_size
    yield (
        "algorithm.buffer_size",
        is_tiny,
        f"must hold at least one batch, of {algorithm.batch_size:,}",
    )
    is_far = spec.network.recurrent and algorithm.n_step > 1
    yield "algorithm.n_step", is_far, "must be 1 with network.recurrent"


def _actor_critic(spec: JobSpec, algorithm: ActorCriticSpec) -> Iterator[Rule]:
    is_batched = isinstance(algorithm, A2CSpec) and algorithm.critic_batch_size
    detail = "shuffles steps, so it cannot go with network.recurrent"
    yield "algorithm.critic_batch_size", is_batched and spec.network.recurrent, detail
    is_frozen = isinstance(algorithm, PPOSpec) and is_always_zero(algorithm.clip_range)
    yield "algorithm.clip_range", is_frozen, "must be above 0, such as 0.2"
    if not algorithm.use_critic:
        needs_critic = "needs a critic, but use_critic is false"
        yield "network.shared", spec.network.shared, needs_critic
        yield "algorithm.critic_batch_size", is_batched, needs_critic
        is_traced = "gae_lambda" in algorithm.model_fields_set and algorithm.gae_lambda != 1
        yield "algorithm.gae_lambda", is_traced, f"below 1 {needs_critic}"
