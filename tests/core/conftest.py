import pytest

from rlyard_core.runtime.numerics import training_numerics


@pytest.fixture(autouse=True)
def _one_thread():
    """Outside a `Trainer`, torch's threads and those of BLAS would spin against each other."""
    with training_numerics(threads=1):
        yield
