"""Checking a spec, and saying where and why it is wrong."""

import json
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from typing import Any, TypeVar, get_args, get_origin

from pydantic import ValidationError

from rlyard_schemas.errors import FieldProblem, SpecError, invalid_request
from rlyard_schemas.limits import DEFAULT_LIMITS, Limits
from rlyard_schemas.spec.algorithms import ALGORITHMS, AutoSpec, LearnerSpec
from rlyard_schemas.spec.combinations import conflicts
from rlyard_schemas.spec.documents import as_mapping, read_document
from rlyard_schemas.spec.fields import Block
from rlyard_schemas.spec.job import JobSpec

AnyBlock = TypeVar("AnyBlock", bound=Block)

_MOST_PROBLEMS = 20

# What other libraries call our settings, where the spelling alone would not lead there.
_SYNONYMS = {
    "algo": "algorithm",
    "activation_fn": "activation",
    "discount": "gamma",
    "ent_coef": "entropy_coef",
    "env_id": "env",
    "environment": "env",
    "lambda": "gae_lambda",
    "lr": "learning_rate",
    "n_envs": "num_envs",
    "n_steps": "rollout_steps",
    "n_timesteps": "total_steps",
    "net_arch": "hidden",
    "steps": "total_steps",
    "train_freq": "train_every",
    "use_sde": "sde",
    "sde_sample_freq": "sde_steps",
    "log_std_init": "initial_log_std",
    "vf_coef": "value_coef",
    "grad_clip": "max_grad_norm",
    "ortho_init": "orthogonal_init",
    "norm_adv": "normalize_advantage",
    **dict.fromkeys(("clip_coef", "clip_param"), "clip_range"),
    **dict.fromkeys(("minibatch_size", "sgd_minibatch_size"), "batch_size"),
    **dict.fromkeys(("n_epochs", "num_epochs", "num_sgd_iter", "update_epochs"), "epochs"),
    **dict.fromkeys(("num_steps", "rollout_fragment_length"), "rollout_steps"),
}

# Their settings that have no equal here, where the nearest spelling would mislead.
_NO_EQUAL = {
    **dict.fromkeys(("clip_range_vf", "clip_vloss", "vf_clip_param"), "values are never clipped"),
    **dict.fromkeys(("kl_coeff", "kl_target"), "there is no KL penalty; target_kl stops early"),
    "anneal_lr": "write learning_rate as {start: 3e-4, end: 0}",
    "num_minibatches": "give the size of each as batch_size",
    "train_batch_size": "a rollout is rollout_steps x env.num_envs, and an update batch_size",
}

_WORDING = {
    "missing": "is required",
    "int_from_float": "must be a whole number",
    "int_type": "must be a whole number",
    "int_parsing_size": "is too large",
    "float_type": "must be a number",
    "bool_parsing": "must be true or false",
    "bool_type": "must be true or false",
    "string_type": "must be text",
    "tuple_type": "must be a list",
    "dict_type": "must be a mapping of names to values",
    "model_type": "must be a mapping of settings",
    "model_attributes_type": "must be a name, or a mapping of settings",
}


def read_spec(source: bytes | str, limits: Limits = DEFAULT_LIMITS) -> JobSpec:
    """Check the text of a job file."""
    return check_spec(read_document(source, limits))


def parse_spec(settings: Any) -> JobSpec:
    """Check each setting alone."""
    try:
        return JobSpec.model_validate(as_mapping(settings))
    except ValidationError as error:
        raise SpecError(*_explain(error, JobSpec)) from None


def check_spec(settings: Any) -> JobSpec:
    """Check plain data. A `SpecError` lists all that is wrong with it."""
    spec = parse_spec(settings)
    if problems := list(conflicts(spec)):
        raise SpecError(*problems)
    return spec


def read_request(source: bytes, model: type[AnyBlock], limits: Limits) -> AnyBlock:
    """Check the body of any other request, by the same rules. An empty one sets nothing."""
    try:
        settings = read_document(source, limits)
    except SpecError as error:
        raise invalid_request(*error.errors) from None
    return check_request({} if settings is None else settings, model)


def check_request(settings: Any, model: type[AnyBlock]) -> AnyBlock:
    try:
        return model.model_validate(settings)
    except ValidationError as error:
        raise invalid_request(*_explain(error, model)) from None


def _explain(error: ValidationError, root: type[Block]) -> list[FieldProblem]:
    problems = []
    for found in error.errors()[:_MOST_PROBLEMS]:
        path, block = _locate(found["loc"], root)
        if found["type"] == "extra_forbidden":
            problems.append(FieldProblem.at(path, _unknown_setting(str(path[-1]), block, root)))
        elif found["type"] == "union_tag_not_found":
            problems.append(FieldProblem.at([*path, "name"], _WORDING["missing"]))
        elif found["type"] == "union_tag_invalid":
            choices = found["ctx"]["expected_tags"]
            problems.append(FieldProblem.at([*path, "name"], _one_of(choices, found["ctx"]["tag"])))
        elif found["type"] in ("literal_error", "enum"):
            problems.append(
                FieldProblem.at(path, _one_of(found["ctx"]["expected"], found["input"]))
            )
        elif not (found["type"] == "too_short" and problems):  # An echo of a refused item.
            problems.append(FieldProblem.at(path, describe(found)))
    return problems


def describe(found: Mapping[str, Any]) -> str:
    """Word one of Pydantic's errors."""
    message: str = _WORDING.get(found["type"]) or (
        found["msg"].removeprefix("Value error, ").replace("Input should", "must")
    )
    if found["type"] == "string_pattern_mismatch":
        banned = found["ctx"]["pattern"].removeprefix("^[^").removesuffix("]*$")
        message = f"must not contain {banned if len(banned) == 1 else 'a null character'}"
    message = message.replace(" after validation", "").replace("Tuple", "List")
    if found["type"] == "missing" or isinstance(found["input"], dict | list):
        return message
    return f"{message}, not {_quote(found['input'])}"


def _quote(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, default=repr)
    return text if len(text) <= 60 else f"{text[:57]}..."


def _blocks_in(annotation: Any) -> Iterator[type[Block]]:
    if isinstance(annotation, type) and issubclass(annotation, Block):
        yield annotation
    for argument in get_args(annotation):
        yield from _blocks_in(argument)


def _locate(
    location: tuple[str | int, ...], root: type[Block]
) -> tuple[list[str | int], type[Block]]:
    """Drop the union tags from Pydantic's location, and find the last block on the way."""
    path: list[str | int] = []
    block, candidates = root, [root]
    for part in location:
        if len(candidates) > 1:
            candidates = [
                c for c in candidates if part in get_args(c.model_fields["name"].annotation)
            ]
        elif isinstance(part, int):  # An item of a list, which is of the same kind.
            path.append(part)
        elif part not in ("<number>", "<ramp>", "<points>", "<auto>", "[key]"):
            path.append(part)
            block = candidates[0] if candidates else block
            field = block.model_fields.get(str(part)) if candidates else None
            candidates = list(_blocks_in(field.annotation)) if field else []
    return path, block


def _nearest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    matches = get_close_matches(word[:100].lower(), list(choices), n=1, cutoff=cutoff)
    return matches[0] if matches else None


def _one_of(expected: str, given: Any) -> str:
    choices = expected.split("'")[1::2]
    listed = choices[0] if len(choices) == 1 else f"one of {', '.join(choices)}"
    if choices == ["auto"]:
        listed = "auto or a number"
    nearest = _nearest(str(given), choices)
    hint = f"; did you mean {nearest}?" if nearest else ""
    return f"must be {listed}, not {_quote(given)}{hint}"


def _unknown_setting(key: str, block: type[Block], root: type[Block]) -> str:
    word = key.strip().lower().replace("-", "_").rpartition(".")[2]
    word = word if word in block.model_fields else _SYNONYMS.get(word, word)
    if word not in block.model_fields:
        if word in _NO_EQUAL and issubclass(block, LearnerSpec):
            return f"is not a setting; {_NO_EQUAL[word]}"
        owners = [name for name, spec in ALGORITHMS.items() if word in spec.model_fields]
        if owners and block is AutoSpec:
            return f"is not a setting of auto; set algorithm.name to {' or '.join(owners)}"
        if owners and block in ALGORITHMS.values():
            return f"is not a setting of this algorithm; {word} belongs to {' and '.join(owners)}"
        if word != "name" and (home := _home_of(word, root)):
            return f"is not a setting here; did you mean {home}?"
    if nearest := _nearest(word, block.model_fields):
        return f"is not a setting; did you mean {nearest}?"
    return f"is not a setting; choose from {', '.join(block.model_fields)}"


def _home_of(setting: str, root: type[Block]) -> str | None:
    if setting in root.model_fields:
        return f"{setting} at the top level"
    homes = (
        f"{name}{'.NAME' if get_origin(field.annotation) is dict else ''}.{setting}"
        for name, field in root.model_fields.items()
        if any(setting in block.model_fields for block in _blocks_in(field.annotation))
    )
    return " or ".join(homes) or None
