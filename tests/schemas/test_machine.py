"""Tags, variables and secrets, as people type them."""

import pytest

from rlyard_schemas.errors import SpecError
from rlyard_schemas.spec.validation import check_spec, read_spec


def test_they_are_kept_in_one_spelling_that_can_be_submitted_again():
    spec = read_spec(
        """
        env:
          id: Any-v0
          variables: {PORT: 27000, STEP: 0.5, FAST: true, MODE: off, V: 1.10, NONE: "", A: " b "}
          secrets: TOKEN
        resources: {tags: [MATLAB, 2024, matlab, os=linux]}
        """
    )
    assert list(spec.env.variables.values()) == ["27000", "0.5", "true", "off", "1.10", "", " b "]
    assert (spec.env.secrets, spec.resources.tags) == (("TOKEN",), ("matlab", "2024", "os=linux"))
    assert check_spec(spec.as_submitted()) == spec


@pytest.mark.parametrize(
    ("env", "tags", "problem"),
    [
        ({}, "a, b", "resources.tags.0: must be one word"),
        ({}, [""], "resources.tags.0: must be one word"),
        ({"variables": {"A=B": "c"}}, [], "env.variables.A=B: must be a variable's name"),
        ({"variables": {"A": None}}, [], "env.variables.A: must be text, a number"),
        ({"variables": {"A": ["b"]}}, [], "env.variables.A: must be text"),
        ({"variables": {"A": "b\0"}}, [], "env.variables.A: must not contain a null"),
        ({"variables": ["A=b"]}, [], "env.variables: must be a mapping"),
        ({"variables": {"CUDA_VISIBLE_DEVICES": 0}}, [], "resources.device"),
        ({"variables": {"TMPDIR": "/a"}}, [], "deleted with it"),
        ({"variables": {"PATH": "$MATLAB/bin:$PATH"}}, [], "must spell out $MATLAB in PATH"),
        ({"variables": {"PYTHONPATH": "a:${PATH}"}}, [], "spell out ${PATH} in PYTHONPATH"),
        ({"variables": {"PATH": "$HOME_2"}}, [], "must spell out $HOME_2 in PATH"),
        ({"variables": {"PATH": "~ann/bin"}}, [], "must spell out ~ann in PATH"),
        ({"secrets": ["RLYARD_DATABASE_URL"]}, [], "the service's own"),
        ({"secrets": {"TOKEN": "value"}}, [], "env.secrets.0: must be a variable's name"),
        ({"secrets": ["A"], "variables": {"A": "b"}}, [], "env.variables does not set too"),
    ],
)
def test_a_mistake_is_named(env, tags, problem):
    with pytest.raises(SpecError) as refusal:
        check_spec({"env": {"id": "Any-v0", **env}, "resources": {"tags": tags}})
    assert problem in str(refusal.value)
