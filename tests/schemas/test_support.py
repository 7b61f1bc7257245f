"""Accelerators opt in to settings, so none is silently ignored."""

from typing import get_args

import pytest
from pydantic import create_model

from rlyard_schemas.spec import support
from rlyard_schemas.spec.algorithms import ALGORITHMS, AdamSpec, RmspropSpec
from rlyard_schemas.spec.fields import Block
from rlyard_schemas.spec.job import JobSpec
from rlyard_schemas.spec.support import SpaceFeature, Support
from rlyard_schemas.spec.validation import check_spec

ACCELERATORS = {name: each for name, each in vars(support).items() if isinstance(each, Support)}
EACH = pytest.mark.parametrize("accelerator", ACCELERATORS.values(), ids=list(ACCELERATORS))
OPTIMIZERS = [AdamSpec(name="adam"), RmspropSpec(name="rmsprop")]
SPECS = [
    check_spec({"algorithm": {"name": name, "optimizer": optimizer.name}, "env": "Any-v0"})
    for name in ["auto", *ALGORITHMS]
    for optimizer in OPTIMIZERS
]


def blocks(block, path=()):
    yield path, block
    for name, value in block:
        if isinstance(value, Block):
            yield from blocks(value, (*path, name))


def replaced(block, path, value):
    if not path:
        return value
    return block.model_copy(update={path[0]: replaced(getattr(block, path[0]), path[1:], value)})


def is_listed(accelerator, path):
    return any(".".join(path[: n + 1]) in accelerator.settings for n in range(len(path)))


def served_by(accelerator):
    specs = [spec for spec in SPECS if not accelerator.obstacle(spec)]
    assert specs
    return [(spec, *each) for spec in specs for each in blocks(spec)]


@EACH
def test_each_setting_of_the_schema_is_listed_or_must_keep_its_default(accelerator):
    refused = set()
    for spec, path, block in served_by(accelerator):
        for name in (name for name, value in block if not isinstance(value, Block)):
            obstacle = accelerator.obstacle(replaced(spec, (*path, name), "unheard of"))
            if is_listed(accelerator, (*path, name)):
                assert obstacle is None
            else:
                assert obstacle.removesuffix(": unheard of") == ".".join((*path, name))
                refused.add(name)
    assert {"recurrent", "activation", "name"} <= refused


@EACH
def test_a_new_setting_means_no_once_it_is_used(accelerator):
    for spec, path, block in served_by(accelerator):
        if not is_listed(accelerator, path):
            later = create_model("Later", __base__=type(block), dropout=(float, 0.0))
            unused, used = (later.model_construct(**dict(block), dropout=x) for x in (0.0, 0.5))
            assert accelerator.obstacle(replaced(spec, path, unused)) is None
            assert accelerator.obstacle(replaced(spec, path, used)) == ".".join((*path, "dropout"))


@EACH
def test_only_settings_and_values_that_exist_are_listed(accelerator):
    def keywords(annotation):
        own = [annotation] if isinstance(annotation, str) else []
        return own + [word for each in get_args(annotation) for word in keywords(each)]

    known = {
        ".".join((*path, name)) + value
        for spec in SPECS
        for path, block in blocks(spec)
        for name, field in type(block).model_fields.items()
        for value in ["", *(f": {word}" for word in keywords(field.annotation))]
    }
    assert accelerator.settings <= known


def test_a_feature_of_the_spaces_must_be_listed_too():
    spec = JobSpec.model_validate({"algorithm": "a2c", "env": "Any-v0"})
    assert support.FUSED.obstacle(spec, [SpaceFeature.AGENTS]) is None
    assert support.CUDA_GRAPH.obstacle(spec, list(SpaceFeature)) == "several agents"


@pytest.mark.parametrize(
    ("settings", "supporters"),
    [
        ({}, "FUSED CUDA_GRAPH FEATURE_REUSE"),
        ({"algorithm": "ppo"}, "FUSED CUDA_GRAPH"),
        ({"algorithm": "a3c"}, "FUSED FEATURE_REUSE"),
        ({"algorithm": {"name": "a2c", "critic_batch_size": 4}}, "FUSED FEATURE_REUSE"),
        ({"algorithm": {"name": "a2c", "sde": True}}, "CUDA_GRAPH FEATURE_REUSE"),
        ({"network": {"layer_norm": True}}, "FUSED CUDA_GRAPH FEATURE_REUSE"),
        ({"network": {"entry_point": "my:Net"}}, "CUDA_GRAPH FEATURE_REUSE"),
        ({"network": {"recurrent": "gru"}}, ""),
        ({"resources": {"precision": "bf16"}}, "CUDA_GRAPH FEATURE_REUSE"),
        ({"resources": {"precision": "fp16", "device": "cuda"}}, "FEATURE_REUSE"),
        ({"resources": {"learners": 2}}, "FUSED FEATURE_REUSE"),
    ],
)
def test_who_supports_what(settings, supporters):
    spec = check_spec({"algorithm": "a2c", "env": "Any-v0"} | settings)
    found = [name for name, each in ACCELERATORS.items() if not each.obstacle(spec)]
    assert found == supporters.split()
