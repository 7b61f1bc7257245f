"""Workers, and what a job needs of one."""

import re
from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

from rlyard_schemas.spec.job import ATARI_GAME, EnvSpec, JobSpec

COMPILING = "Compiling the kernels"  # How a line in the log of an install's first job begins.

# From an extra to the module that it installs, and the Gymnasium ids that need it.
EXTRAS: dict[str, tuple[str, str | None]] = {
    "mujoco": (
        "mujoco",
        "Ant|HalfCheetah|Hopper|Humanoid|HumanoidStandup|InvertedDoublePendulum|InvertedPendulum"
        "|Pusher|Reacher|Swimmer|Walker2d",
    ),
    "box2d": ("Box2D", "BipedalWalker|BipedalWalkerHardcore|CarRacing|LunarLander(Continuous)?"),
    "atari": ("ale_py", ATARI_GAME),
    "fmu": ("fmpy", None),
    "gym": ("shimmy", None),
    "pettingzoo": ("pettingzoo", None),
    "video": ("imageio_ffmpeg", None),
}


def extra_for(spec: JobSpec) -> str | None:
    return extra_of(spec.env, spec.bundle)


def extra_of(env: EnvSpec, bundle: str | None) -> str | None:
    """A bundle may bring what it needs in its own requirements."""
    env_id = "" if bundle else env.id or ""
    needed = (
        name
        for name, (_, ids) in EXTRAS.items()
        if ids and re.fullmatch(rf"({ids})(-v\d+)?", env_id)
    )
    return next(needed, None)


def how_to_install(extra: str) -> str:
    return f'In rlyard\'s checkout, run: pip install ".[{extra}]"'


class WorkerStatus(StrEnum):
    """Whether a worker takes jobs.

    `dedicated`: only those of the command that started it. `resting`: none, since it is stopping or
    has had a fault. `silent`: it has not been heard from for half a lease, and may be dead.
    """

    READY = "ready"
    DEDICATED = "dedicated"
    RESTING = "resting"
    SILENT = "silent"


class Worker(BaseModel):
    id: str
    name: str = Field(description="Its host and process id.")
    slots: int
    cpus: int
    gpus: int
    extras: list[str]
    version: str
    job_ids: list[str] = Field(description="What it runs, of the jobs that the caller may see.")
    started_at: datetime
    seen_at: datetime
    status: WorkerStatus = WorkerStatus.READY
    slots_in_use: int = Field(0, description="By the jobs of every project.")
    cpus_in_use: int = Field(0, description="By the jobs of every project.")
    tags: list[str] = Field([], description="Those that a job's `resources.tags` may ask for.")
    secrets: list[str] = Field([], description="The names that a job's `env.secrets` may ask for.")
    evaluation_ids: list[str] = Field([], description="The evaluations that it runs, likewise.")
    memory_gb: float | None = Field(None, description="What it shares out among its jobs.")
    memory_gb_in_use: Annotated[float, AfterValidator(lambda gb: round(gb, 2))] = Field(
        0, description="Reserved by the jobs of every project, as stated or as estimated."
    )


class WorkerList(BaseModel):
    workers: list[Worker]
