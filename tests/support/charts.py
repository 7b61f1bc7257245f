"""Running helm on the chart, away from the user's own cluster and settings."""

import json
import os
import subprocess
from pathlib import Path

import yaml

from processes import need_program

CHART = Path(__file__).parents[2] / "docker" / "chart"
REQUIRED = {"image": {"repository": "registry.example.com/rlyard"}, "storageUrl": "s3://rlyard/k8s"}


def helm(folder, *arguments, values=None, kubeconfig=os.devnull):
    """`values` are given beside those that are required."""
    command = [need_program("helm"), *map(str, arguments), f"--kubeconfig={kubeconfig}"]
    if values is not None:
        (folder / "values.json").write_text(json.dumps(REQUIRED | values))
        command.append(f"--values={folder / 'values.json'}")
    return subprocess.run(
        command, env={"HOME": str(folder)}, capture_output=True, text=True, check=False
    )


def render(folder, values):
    """The objects for a cluster that has KEDA, each under its kind and name."""
    options = ["--api-versions=keda.sh/v1alpha1"]
    result = helm(folder, "template", "rlyard", CHART, *options, values=values)
    assert result.returncode == 0, result.stderr
    objects = filter(None, yaml.safe_load_all(result.stdout))
    return {(each["kind"], each["metadata"]["name"]): each for each in objects}


def pool(cpu=4, gpus=0, **settings):
    limits = {"cpu": cpu, "memory": "8Gi"} | ({"nvidia.com/gpu": gpus} if gpus else {})
    return {"resources": {"limits": limits}, **settings}


def pod_of(workload):
    return workload["spec"]["template"]["spec"]


def container_of(workload):
    (container,) = pod_of(workload)["containers"]
    return container
