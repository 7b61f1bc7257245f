"""Train PPO, A2C, A3C and SAC on an rlyard service, and use the policies that it gives back.

job = rlyard.Client().submit(algorithm="sac", env="Pendulum-v1").wait()
policy = rlyard.load_policy(job.download_policy("pendulum.safetensors"))
"""

from importlib import import_module

TYPE_CHECKING = False  # Not from `typing`, which is slow to import.
if TYPE_CHECKING:
    from rlyard.public import *  # noqa: F403
    from rlyard.public import __version__ as __version__
else:
    # Loaded at first use, so that the command can take over Ctrl-C before any slow import.

    def __getattr__(name: str) -> object:
        public = vars(import_module("rlyard.public"))
        globals().update({n: public[n] for n in ("__all__", "__version__", *public["__all__"])})
        if name not in globals():
            raise AttributeError(f"module 'rlyard' has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*__getattr__("__all__"), *globals()})
