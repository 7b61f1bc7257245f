"""What a job process is started with."""

import os
import sys
from collections.abc import Collection, Sequence
from pathlib import Path

from rlyard_schemas.spec.job import EnvSpec
from rlyard_schemas.spec.machine import HOME, SEARCH_PATHS, own_folders
from rlyard_workers import secrets

# -P keeps the working directory off the import path.
PYTHON = (sys.executable, "-P", "-m")

_SECRET_PREFIXES = (
    *("RLYARD_", "AWS_", "PG", "POSTGRES_", "REDIS", "CELERY_", "DATABASE_URL"),
    *("MLFLOW_", "DATABRICKS_"),
)
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_ALWAYS = {
    # glibc would hand a CNN's buffers back after each update, and fault them in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
    "ORT_DISABLE_TELEMETRY": "1",
    # On a GPU, torch would hand some products to Triton, which needs a C compiler.
    "TORCH_DISABLE_NATIVE_JIT": "1",
    "PYTHONFAULTHANDLER": "1",
    "PYTHONIOENCODING": "utf-8:replace",
    # These keep the log live, and whole after a crash. The first also covers C's stdio.
    "PYTHONUNBUFFERED": "1",
    "GFORTRAN_UNBUFFERED_PRECONNECTED": "y",
}


def hardware_variables(threads: int, gpus: Sequence[str] = ()) -> dict[str, str]:
    return dict.fromkeys(_THREAD_VARIABLES, str(threads)) | {"CUDA_VISIBLE_DEVICES": ",".join(gpus)}


def own_variables(env: EnvSpec, code: Path | None) -> dict[str, str]:
    """A job's `env.variables` and `env.secrets`. `code` is the folder of its bundle.

    Only the home folder is filled in, so that a value cannot read the worker's other variables.
    """
    given = {name: HOME.sub(lambda _: str(Path.home()), v) for name, v in env.variables.items()}
    paths = {
        name: _search_path(name, given[name], code or Path())
        for name in SEARCH_PATHS
        if name in given
    }
    return given | paths | secrets.values_of(env.secrets)


def _search_path(name: str, given: str, code: Path) -> str:
    """The job's folders go before the worker's, on which rlyard itself may depend."""
    own = [str(code / each) for each in own_folders(name, given)]
    workers = filter(None, os.environ.get(name, "").split(os.pathsep))
    return os.pathsep.join(map(os.path.abspath, [*own, *workers]))


def environment(variables: dict[str, str], withheld: Collection[str] = ()) -> dict[str, str]:
    """The worker's, less the service's credentials and the secrets that are `withheld`."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not (name.startswith(_SECRET_PREFIXES) or name in withheld)
    }
    if paths := inherited.get("PYTHONPATH"):  # A job with a bundle runs in another folder.
        inherited["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, paths.split(os.pathsep)))
    return inherited | _ALWAYS | variables
