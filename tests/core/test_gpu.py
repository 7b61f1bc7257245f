"""Without a GPU, what would be captured on one runs on the CPU and on the `meta` device."""

from functools import partial

import pytest
import torch

from rlyard_core import Trainer, TrainingError, machine
from rlyard_core.accelerators.choice import CUDA_GRAPH
from rlyard_core.accelerators.graphs import capture
from rlyard_core.accelerators.graphs import replay as device_replay
from rlyard_core.errors import fault_of
from rlyard_core.training import preparation
from rlyard_schemas.spec.validation import check_spec
from training import Run, broken_and_unbroken, quick, saved_agent, slow

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

# A large epsilon keeps an optimiser from blowing rounding in a zero gradient up to a full step.
MOVING = {
    "learning_rate": {"start": 1e-2, "end": 0},
    "max_grad_norm": 0.5,
    "optimizer": {"name": "adam", "eps": 1e-2},
}
A2C = {"name": "a2c", "rollout_steps": 4, "entropy_coef": {"start": 0.1, "end": 0}, **MOVING}
# Its minibatches have two sizes, and its KL stops some epochs.
PPO = A2C | {"name": "ppo", "rollout_steps": 5, "batch_size": 8, "epochs": 3, "target_kl": 0.002}
PPO["clip_range"] = {"start": 0.1, "end": 0.01}
SAC = {
    "name": "sac",
    "batch_size": 8,
    "buffer_size": 21,
    "learning_starts": 30,
    "n_step": 2,
    "actor_every": 2,
    **MOVING,
}
PENDULUM = {"id": "Pendulum-v1", "normalize_observations": True, "max_episode_steps": 7}
LAMP = {"entry_point": "feature_envs:Lamp", "kwargs": {"layout": "dict", "length": 3}}
DOORS = {"entry_point": "feature_envs:Doors"}


def job(algorithm, env, **network):
    return quick(
        algorithm, env | {"num_envs": 3}, network={"hidden": [8, 8], **network}, total_steps=72
    )


JOBS = {
    "a2c": job(A2C | {"optimizer": "rmsprop_tf"}, PENDULUM),
    "a2c-pixels": job(A2C, LAMP),
    "a2c-masks": job(A2C, DOORS | {"kwargs": {"choices": 2}}),
    "ppo": job(PPO, PENDULUM),
    "ppo-pixels": job(PPO, LAMP),
    "ppo-masks": job(PPO, DOORS),
    "sac": job(SAC, PENDULUM),
    "sac-noise": job(SAC | {"sde": True}, PENDULUM, layer_norm=True),
    "sac-pixels": job(SAC, LAMP),
    "sac-masks": job(SAC, DOORS),
}


def on(spec, **resources):
    return spec | {"resources": resources}


def assert_trains_as_eager_does(folder, spec, resources, tolerance, prepare=lambda: None):
    expected = Run(on(spec, device="cpu", backend="eager"), folder=folder / "eager")
    prepare()
    found = Run(on(spec, **resources), folder=folder / "found")
    torch.testing.assert_close(
        (saved_agent(folder / "found"), found.repeatable_curves),
        (saved_agent(folder / "eager"), expected.repeatable_curves),
        rtol=10 * tolerance,
        atol=tolerance,
    )
    return found.trainer.backend


@pytest.fixture
def capturing(monkeypatch):
    def use(record):
        monkeypatch.setattr(preparation, "choose_backend", lambda *_: CUDA_GRAPH)
        monkeypatch.setattr(capture, "record_on_gpu", record)

    return use


@pytest.mark.parametrize("name", [slow(name) if "-" in name else name for name in JOBS])
def test_the_captured_functions_equal_the_definition(tmp_path, capturing, name):
    backend = assert_trains_as_eager_does(
        tmp_path, JOBS[name], {"device": "cpu"}, 1e-4, lambda: capturing(lambda run: run)
    )
    assert backend == "cuda_graph"


def fail(run):
    run()
    raise RuntimeError("operation not permitted when stream is capturing")


def fail_twice(run):
    try:
        fail(run)
    finally:
        raise RuntimeError("operation failed due to a previous error during capture")


def forget_the_step(run):
    output = run()
    return lambda: output


@pytest.mark.parametrize(
    ("record", "words"),
    [(fail, "not permitted"), (fail_twice, "not permitted"), (forget_the_step, "differs")],
)
def test_a_bad_capture_falls_back_and_leaves_no_trace(tmp_path, capturing, caplog, record, words):
    backend = assert_trains_as_eager_does(
        tmp_path, JOBS["sac"], {"device": "cpu"}, 1e-4, lambda: capturing(record)
    )
    assert backend == "eager"
    assert words in caplog.text


@pytest.mark.parametrize(("name", "graphs"), [("a2c", 2), ("ppo", 4), ("sac", 3)])
def test_a_job_is_eager_if_its_last_capture_fails(capturing, name, graphs):
    records = iter([*[lambda run: run] * (graphs - 1), fail])
    capturing(lambda run: next(records)(run))
    with Trainer(on(JOBS[name], device="cpu")) as trainer:
        assert trainer.backend == "eager"


@pytest.mark.parametrize("name", ["a2c", "ppo", "sac"])
def test_a_users_frozen_weights_stay_frozen(tmp_path, capturing, name):
    def frozen(space):
        return torch.nn.Linear(3, 4).requires_grad_(False)

    capturing(lambda run: run)
    with Trainer(on(JOBS[name], device="cpu"), encoder=frozen) as trainer:
        weights = trainer._learner.arrays()["optimizers"]["actor"]["weights"]
        before = {key: each.copy() for key, each in weights.items()}
        trainer.train()
    unmoved = {key for key in weights if (weights[key] == before[key]).all()}
    assert unmoved == {"reader.senses.module.weight", "reader.senses.module.bias"}


def test_a_replay_that_leaves_out_ppos_step_is_noticed(capturing, caplog):
    records = iter([lambda run: run, lambda run: run, forget_the_step])
    capturing(lambda run: next(records)(run))
    with Trainer(on(JOBS["ppo"], device="cpu")) as trainer:
        assert trainer.backend == "eager"
    assert "differs" in caplog.text


@pytest.mark.parametrize("name", JOBS)
def test_nothing_captured_waits_for_the_device_or_takes_data_from_the_host(monkeypatch, name):
    """`meta` tensors hold no values, so `.item()` raises, as does mixing them with the CPU's."""
    graphs = []
    monkeypatch.setattr(machine, "choose_device", lambda *_: "meta")
    monkeypatch.setattr(capture.Graph, "capture", lambda graph, changed: graphs.append(graph))
    Trainer(on(JOBS[name], device="cuda")).close()
    for maker in ("tensor", "as_tensor", "from_numpy"):
        monkeypatch.setattr(torch, maker, None)
    count = {"a2c": 2, "ppo": 4, "sac": 3}[name[:3]]
    assert [graph.run().device.type for graph in graphs] == ["meta"] * count


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a2c-pixels", "ppo-pixels", "sac-masks"])
def test_every_tensor_of_an_eager_update_is_on_the_chosen_device(tmp_path, monkeypatch, name):
    item, cpu = torch.Tensor.item, torch.Tensor.cpu
    monkeypatch.setattr(machine, "choose_device", lambda *_: "meta")
    for method in ("item", "__float__"):
        monkeypatch.setattr(torch.Tensor, method, lambda t: 1.0 if t.is_meta else item(t))
    monkeypatch.setattr(
        torch.Tensor, "cpu", lambda t: torch.zeros_like(t, device="cpu") if t.is_meta else cpu(t)
    )
    spec = on(JOBS[name], device="cuda") | {"network": {"recurrent": "lstm", "memory_size": 2}}
    spec["env"] = spec["env"] | {"entry_point": "feature_envs:Lamp", "kwargs": {"layout": "dict"}}
    if spec["algorithm"]["name"] == "ppo":
        spec["algorithm"] = spec["algorithm"] | {"batch_size": 10, "target_kl": None}
    if spec["algorithm"]["name"] == "sac":
        spec["algorithm"] = spec["algorithm"] | {
            "n_step": 1,
            "sequence_steps": 2,
            "burn_in_steps": 1,
        }
    Run(spec | {"total_steps": 33}, folder=tmp_path)
    run = Run(spec | {"total_steps": 39}, resume=tmp_path)
    assert (run.trainer.device, run.trainer.backend, run.finished) == ("meta", "eager", True)


@pytest.mark.parametrize(
    ("algorithm", "has_images", "resources", "device"),
    [
        ("a2c", False, {}, "cpu"),
        ("a2c", True, {}, "cuda"),
        ("ppo", False, {}, "cpu"),
        ("ppo", True, {}, "cuda"),
        ("a3c", True, {}, "cpu"),
        ("sac", False, {}, "cuda"),
        ("sac", False, {"backend": "fused"}, "cpu"),
        ("sac", False, {"learners": 2}, "cpu"),
    ],
)
def test_auto_takes_a_gpu_where_it_helps(monkeypatch, algorithm, has_images, resources, device):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", lambda *_, device: torch.zeros(1))
    spec = check_spec({"algorithm": algorithm, "env": "Any", "resources": resources})
    assert machine.choose_device(spec, has_images) == device


def test_a_gpu_that_torch_cannot_use_is_passed_over_or_named(monkeypatch, caplog):
    def too_old(*_, device):
        raise RuntimeError("CUDA error: no kernel image is available\nCompile with...")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", too_old)
    assert machine.choose_device(check_spec(on(JOBS["sac"], device="auto")), False) == "cpu"
    assert "no kernel image is available)." in caplog.text
    with pytest.raises(TrainingError, match="no kernel image") as caught:
        machine.choose_device(check_spec(on(JOBS["sac"], device="cuda")), False)
    assert caught.value.fault.code == "no_device"


class Reading(torch.nn.Module):
    """Reads a vector as a sequence."""

    def __init__(self, space):
        super().__init__()
        self.lstm = torch.nn.LSTM(1, 4, batch_first=True)

    def forward(self, observations):
        assert not torch.backends.cudnn.enabled
        return self.lstm(observations[..., None])[0][:, -1]


class Calling(torch.nn.Module):
    def __init__(self, space, function):
        super().__init__()
        self.forward = function


def train_own(encoder, device):
    with Trainer(on(JOBS["sac"], device=device), encoder=encoder) as trainer:
        assert trainer.train()
        return trainer.backend


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_a_users_rnn_trains_without_cudnn(device):
    train_own(Reading, device)
    assert torch.backends.cudnn.enabled


def test_a_users_tensor_that_stays_on_the_cpu_is_explained(monkeypatch):
    monkeypatch.setattr(machine, "choose_device", lambda *_: "meta")
    scaling = partial(Calling, function=lambda observations: observations * torch.ones(3))
    with pytest.raises(TrainingError, match=r"or set resources\.device to cpu"):
        train_own(scaling, "cuda")


@pytest.mark.parametrize(
    "words", ["CUDA error: out of memory", "CUBLAS_STATUS_ALLOC_FAILED", "can't allocate memory"]
)
def test_any_librarys_lack_of_memory_is_named(words):
    def exhaust(observations):
        raise RuntimeError(words)

    with pytest.raises(RuntimeError) as caught:
        train_own(partial(Calling, function=exhaust), "cpu")
    assert fault_of(caught.value).code == "out_of_memory"


def test_a_resume_copies_replay_to_the_device_in_pieces(tmp_path, capturing, monkeypatch):
    capturing(lambda run: run)
    monkeypatch.setattr(device_replay, "_SLOTS_AT_ONCE", 4)
    assert broken_and_unbroken(tmp_path, on(JOBS["sac"], device="cpu"), [48]) == (True, None)
    with Trainer(on(JOBS["sac"], device="cpu")) as trainer:
        assert isinstance(trainer._learner._sampler, device_replay.DeviceSampler)


@needs_gpu
def test_a_network_that_waits_for_the_gpu_falls_back(caplog):
    waiting = partial(Calling, function=lambda seen: seen / (1 + seen.abs().max().item()))
    assert train_own(waiting, "cuda") == "eager"
    assert "the capture failed" in caplog.text
    assert torch.cuda.current_stream() == torch.cuda.default_stream()


@needs_gpu
@pytest.mark.parametrize("name", JOBS)
def test_replayed_graphs_equal_the_definition(tmp_path, name):
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        assert (
            assert_trains_as_eager_does(tmp_path, JOBS[name], {"device": "cuda"}, 1e-3)
            == "cuda_graph"
        )


@needs_gpu
@pytest.mark.parametrize("name", ["a2c", "ppo", "sac"])
def test_a_gpu_run_resumes_exactly_and_moves_to_the_cpu_and_back(tmp_path, name):
    on_gpu = on(JOBS[name], device="cuda")
    assert broken_and_unbroken(tmp_path, on_gpu, [48]) == (True, None)
    Run(on_gpu, folder=tmp_path, stop_at=36)
    Run(on(on_gpu, device="cpu"), resume=tmp_path, folder=tmp_path, stop_at=48)
    assert Run(on_gpu, resume=tmp_path).finished


@needs_gpu
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize("name", ["a2c", "ppo"])
def test_mixed_precision_learns_on_a_gpu(precision, name):
    spec = quick(
        {"name": name, "optimizer": "adam", "rollout_steps": 5},
        LAMP | {"kwargs": {}},
        total_steps=4000,
        evaluation={"episodes": 20},
    )
    assert Run(on(spec, device="cuda", precision=precision)).last("eval/return_mean") == 1


@needs_gpu
def test_running_out_of_gpu_memory_is_named():
    torch.cuda.set_per_process_memory_fraction(1e-3)
    try:
        with pytest.raises((TrainingError, torch.OutOfMemoryError)) as caught:
            Trainer(on(quick(SAC | {"buffer_size": 10**7}, "Pendulum-v1"), device="cuda"))
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert fault_of(caught.value).code == "out_of_memory"


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_learners_on_two_gpus_equal_one(tmp_path):
    spec = JOBS["a2c"] | {"env": PENDULUM | {"num_envs": 4}}
    Run(on(spec, device="cpu"), folder=tmp_path / "1")
    Run(on(spec, device="cuda", learners=2), folder=tmp_path / "2")
    torch.testing.assert_close(
        saved_agent(tmp_path / "2"), saved_agent(tmp_path / "1"), rtol=1e-2, atol=1e-3
    )
