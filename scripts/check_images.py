"""Build the api and cpu images with buildah, and train in them on PostgreSQL, Redis and S3.

The builds are lent pip's PIP_INDEX_URL, PIP_FIND_LINKS and PIP_CERT, if they are set. buildah reads
STORAGE_DRIVER and BUILDAH_ISOLATION.
"""

import argparse
import json
import re
import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import imageio_ffmpeg
import onnx

import rlyard
from containers import ROOT, WRITABLE, Buildah, Container
from rlyard_schemas.records.workers import COMPILING
from servers import Postgres, Redis, Seaweed, free_ports, new_deployment

BASE, RELEASE = re.search(
    r"ARG BASE=(\S+-(\w+))", (ROOT / "docker" / "Dockerfile").read_text()
).groups()
STAND_IN = f"localhost/python-stand-in:{RELEASE}"
FILMED = {
    "algorithm": "a2c",
    "total_steps": 256,
    "evaluation": {"every_steps": 10**6, "episodes": 1, "max_episode_steps": 20, "video": True},
    "max_retries": 0,
}
SIMULATORS = {"Atari": "ALE/Pong-v5", "Box2D": "LunarLander-v3", "MuJoCo": "Hopper-v5"}
PATIENCE_SECONDS = 600
NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1"}


def check(holds, claim, evidence=""):
    if not holds:
        sys.exit(f"FAILED  {claim}\n{evidence}")
    print(f"ok      {claim}", flush=True)


def choose_base(buildah, wants_stand_in):
    if not wants_stand_in and buildah.succeeds("pull", BASE):
        return BASE
    print(f"{BASE} was not pulled, so the base is a stand-in made by mmdebstrap.", flush=True)
    if not buildah.succeeds("inspect", "--type=image", STAND_IN):
        buildah.make_base(STAND_IN, RELEASE)
    return STAND_IN


def check_contents(api, worker):
    for each in (api, worker):
        check(each.run("id", "-u") == "10001", f"{each.image.name} runs as user 10001")
        lent = each.run("sh", "-c", "find /run/pip /etc/pip.conf -type f -size +0 2>&-; true")
        check(not lent, f"{each.image.name} keeps none of this machine's pip settings", lent)
    installed = {each["name"] for each in json.loads(api.run("pip", "list", "--format=json"))}
    heavy = installed & {"torch", "gymnasium", "numba"}
    check(not heavy, "the API has no torch, Gymnasium or Numba", heavy)
    worker.run("pip", "check")


def log_of(job):
    return "\n".join(line.text for line in job.logs())


def train(client, name, spec):
    job = client.submit(spec).wait(PATIENCE_SECONDS, check=False)
    check(job.state == "succeeded", f"{name} trains", f"{job.error}\n{log_of(job)}")
    return job


def check_kernels(client):
    """This must be the worker's first job, or an earlier one could have compiled them."""
    spec = FILMED | {"algorithm": "ppo", "env": "CartPole-v1", "resources": {"backend": "fused"}}
    job = train(client, "CartPole on the fused back end", spec)
    check(COMPILING not in log_of(job), "its job compiled nothing", log_of(job))
    return job


def check_video(job, name, folder):
    check(job.videos(), f"{name} is filmed", log_of(job))
    _, first, *rest = imageio_ffmpeg.read_frames(job.download_video(folder))
    check(len(set(first)) > 2 and any(each != first for each in rest), "and the picture moves")


def check_serving(job, folder):
    onnx.checker.check_model(job.download_policy(folder, format="onnx"))
    observations = [[0.0, 0.0, angle, angle] for angle in (-0.2, -0.1, 0.1, 0.2)]
    expected, _ = job.policy().predict(observations)
    actions = job.act(observations).actions
    check(actions == expected.tolist(), "/act runs the ONNX export as the policy does", actions)


def check_writes(container):
    owned = container.run("sh", "-c", "find / -xdev -user 10001 2>&-; true").splitlines()
    strays = [path for path in owned if not path.startswith(WRITABLE)]
    check(not strays, f"{container.image.name} wrote only to {' and '.join(WRITABLE)}", strays)
    kernels = container.run("find", *WRITABLE, "-name", "*.nbc")
    check(not kernels, "and stored no kernels there", kernels)


def check_backups(api):
    api.rlyard("backup", "/tmp/backup.tar")
    in_the_home = {f"RLYARD_{name}_URL": "" for name in ("DATABASE", "BROKER", "STORAGE")}
    api.rlyard("restore", "/tmp/backup.tar", **in_the_home)
    there, here = (json.loads(api.rlyard("verify", "--json", **each)) for each in ({}, in_the_home))
    check(there["files"] == here["files"] > 0, "the API's image backs up, restores and verifies")


def start_api(container, command, key):
    """Returns a client."""
    port = free_ports(2)
    container.start(command, f"--port={port}", f"--grpc-port={port + 1}", ready="gRPC is at")
    return rlyard.Client(f"http://127.0.0.1:{port}", api_key=key)


def check_deployment(api_image, worker_image, folder):
    with ExitStack() as stack:
        servers = [stack.enter_context(each()) for each in (Postgres, Redis, Seaweed)]
        variables = new_deployment(*servers) | NO_TELEMETRY
        api = stack.enter_context(Container(api_image, folder, variables))
        worker = stack.enter_context(Container(worker_image, folder, variables))
        check_contents(api, worker)
        api.rlyard("migrate")
        key = json.loads(api.rlyard("keys", "create", "check", "--scope=admin", "--json"))
        client = stack.enter_context(start_api(api, "api", key["key"]))
        worker.start("worker", "--slots=1", ready="Working")

        job = check_kernels(client)
        check_video(job, "CartPole", folder)
        check_serving(job, folder)
        for name, env in SIMULATORS.items():
            job = train(client, name, FILMED | {"env": {"id": env, "num_envs": 2}})
            check_video(job, name, folder)
        check_backups(api)
        check_writes(api)
        check_writes(worker)


def check_alone(image, folder):
    with (
        Container(image, folder, NO_TELEMETRY) as container,
        start_api(container, "serve", None) as client,
    ):
        train(client, "With no other server, `rlyard serve`", FILMED | {"env": "CartPole-v1"})


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--stand-in", action="store_true", help=f"make a base with mmdebstrap, and pull no {BASE}"
    )
    parser.add_argument(
        "--torch-index", help="where torch's CPU build is. Empty, as with a stand-in, means pip's"
    )
    parser.add_argument("--keep", type=Path, help="a folder to keep layers in, for the next run")
    return parser.parse_args()


def main():
    options = parse_options()
    if not shutil.which("buildah"):
        sys.exit("This needs buildah, which Debian and Ubuntu have as a package.")
    folder = Path(tempfile.mkdtemp(prefix="rlyard-images-"))
    buildah = Buildah(options.keep.absolute() if options.keep else folder)
    try:
        base = choose_base(buildah, options.stand_in)
        # A machine that reaches no registry is unlikely to reach PyTorch's index.
        index = {"TORCH_INDEX": ""} if base == STAND_IN else {}
        if options.torch_index is not None:
            index = {"TORCH_INDEX": options.torch_index}
        images = [
            buildah.build("api", {"BASE": base}),
            buildah.build("cpu", {"BASE": base} | index),
        ]
        check_deployment(*images, folder)
        check_alone(images[1], folder)
    finally:
        buildah.remove(folder)
    for image in images:
        print(f"{image.name} works, and takes {image.size}.")
    print(f"The base was {base}. The cuda image was not built.")


if __name__ == "__main__":
    main()
