"""A job file as people type it gives the same job as a clean one."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlyard_schemas.errors import RefusalError
from rlyard_schemas.spec.documents import read_document, read_setting
from rlyard_schemas.spec.validation import read_spec

CLEAN = {
    "algorithm": {"name": "sac", "learning_rate": 0.0003},
    "env": {"id": "Pendulum-v1"},
    "total_steps": 1000000,
}
TYPED = "algorithm: {name: sac, learning_rate: 0.0003}\nenv: Pendulum-v1\ntotal_steps: 1000000\n"

SAME = {
    "as it is": TYPED,
    "3e-4": TYPED.replace("0.0003", "3e-4"),
    "3.0E-04": TYPED.replace("0.0003", "3.0E-04"),
    ".0003": TYPED.replace("0.0003", ".0003"),
    "quoted rate": TYPED.replace("0.0003", "'3e-4'"),
    "1e6": TYPED.replace("1000000", "1e6"),
    "quoted 1e6": TYPED.replace("1000000", '"1e6"'),
    "tagged 1e6": TYPED.replace("1000000", "!!float 1e6"),
    "underscores": TYPED.replace("1000000", "1_000_000"),
    "whole float": TYPED.replace("1000000", "1000000.0"),
    "capitals": TYPED.replace("sac", "SAC"),
    "byte-order mark": TYPED.encode("utf-8-sig"),
    "UTF-16": TYPED.encode("utf-16"),
    "UTF-16, big-endian": f"\ufeff{TYPED}".encode("utf-16-be"),
    "a mark in text": f"\ufeff{json.dumps(CLEAN)}",
    "CRLF": TYPED.replace("\n", "\r\n"),
    "comments": "# café\n" + TYPED.replace("\n", "  # why\n"),
    "document markers": f"---\n{TYPED}---\n",
    "indented": "".join(f"  {line}\n" for line in TYPED.splitlines()),
    "empty blocks": TYPED + "network:\n  # hidden: [8]\nlabels:\n",
    "merge key": TYPED.replace("name: sac", "<<: {name: sac, learning_rate: 1}"),
    "merged list": TYPED.replace("name: sac", "<<: [{name: sac}, {name: a2c, learning_rate: 1}]"),
    "an anchor twice": TYPED.replace("sac", "&a sac").replace("Pendulum", "&a Pendulum"),
    "no-break spaces": TYPED.replace(": ", ":\xa0"),
    "JSON with comments": "// a\n" + json.dumps(CLEAN).replace(",", ', /* b */ // "c\n'),
    "JSON": json.dumps(CLEAN),
    "JSON with tabs": json.dumps(CLEAN, indent="\t").encode("utf-8-sig"),
    "JSON with comments, in UTF-16": f"/* é */{json.dumps(CLEAN)}".encode("utf-16"),
    "JSON with a last comma": json.dumps(CLEAN)[:-1] + ",}",
}


@pytest.mark.parametrize("source", SAME.values(), ids=SAME)
def test_gives_the_clean_job(source):
    assert json.dumps(read_spec(source).as_submitted()) == json.dumps(CLEAN)


def test_names_and_labels_keep_their_spelling():
    spec = read_spec(
        TYPED + "name: 007\nlabels: {version: 1.10, day: 2026-01-02, gpu: no, 1: true}"
    )
    assert spec.name == "007"
    assert spec.labels == {"version": "1.10", "day": "2026-01-02", "gpu": "no", "1": "true"}


def test_a_rate_may_be_written_with_three_zeros():
    assert read_spec("algorithm: {name: a2c, gamma: 1.000}\nenv: X").algorithm.gamma == 1


def test_env_arguments_keep_their_types():
    spec = read_spec(
        "algorithm: a2c\nenv: {id: X, kwargs: {a: 8, b: 8.0, c: 1e-3, d: off, e: '8'}}"
    )
    assert json.dumps(spec.env.kwargs) == '{"a": 8, "b": 8.0, "c": 0.001, "d": "off", "e": "8"}'


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("[64,128,256]", [64, 128, 256]),
        ("[1, 024]", [1, 24]),
        ("[001,002]", [1, 2]),
        ("[(, ), f(x), '(a', b]", ["(", ")", "f(x)", "(a", "b"]),
        ("{verbose, 1: , a=b: }", {"verbose": None, "1": None, "a=b": None}),
        ("[2026-01-02, 0b1, !!str 007, !!int '7']", ["2026-01-02", "0b1", "007", 7]),
    ],
)
def test_what_is_plain_in_brackets_is_read_as_it_stands(typed, value):
    assert read_document(f"kwargs: {typed}") == {"kwargs": value}


def test_a_typeset_minus_is_a_minus():
    assert read_spec(TYPED + "stop: {eval_return: \u2212200}").stop.eval_return == -200


def test_a_value_on_the_command_line_is_no_comment():
    assert read_setting("#ff0000", ("env", "kwargs", "colour")) == "#ff0000"


@pytest.mark.parametrize(("word", "value"), [("yes", True), ("Off", False), ("TRUE", True)])
def test_a_switch_takes_the_usual_words(word, value):
    assert read_spec(f"algorithm: a2c\nenv: X\nnetwork: {{shared: {word}}}").network.shared is value


def refusal(source):
    with pytest.raises(RefusalError) as caught:
        read_spec(source)
    return caught.value


@pytest.mark.parametrize(
    ("settings", "pointer", "words"),
    [
        ("total_step: 5", "/total_step", "did you mean total_steps?"),
        ("learning_rate: 1", "/learning_rate", "did you mean algorithm.learning_rate?"),
        ("network: {hiden: [8]}", "/network/hiden", "did you mean hidden?"),
        ("network: {net_arch: [8]}", "/network/net_arch", "did you mean hidden?"),
        (
            "network: {zzz: 1}",
            "/network/zzz",
            "choose from hidden, critic_hidden, activation, layer_norm",
        ),
        ("network: {activation: rleu}", "/network/activation", "did you mean relu?"),
        ("network: {hidden: [64, 0]}", "/network/hidden/1", "greater than or equal to 1, not 0"),
        ("network: {hidden: 64}", "/network/hidden", "must be a list"),
        ("network: {hidden: [1,024]}", "/network/hidden", "split at the comma of 1,024"),
        ("network: {hidden: [64, 2,048]}", "/network/hidden", "split at the comma of 2,048"),
        ("network: {kwargs: {rates: [0,01]}}", "/network/kwargs/rates", "comma of 0,01"),
        ("network: {kwargs: {size: (4, 4)}}", "/network/kwargs", "square brackets"),
        ("network: {kwargs: {n: 1,000}}", "/network/kwargs", "comma of 1,000"),
        ("network: {kwargs: {g: 9,81}}", "/network/kwargs", "gives no value to 81"),
        ("network: {kwargs: {g:9.81}}", "/network/kwargs", "a space after the colon"),
        ("network: {kwargs: {g=9.81}}", "/network/kwargs", "gives no value to g=9.81"),
        ("seed: 1\nseed: 2", "/seed", "given twice"),
        ("stop: {seconds: 1, seconds: 1}", "/stop/seconds", "given twice"),
        ("total_steps: 1000.5", "/total_steps", "must be a whole number, not 1000.5"),
        ("total_steps: 0", "/total_steps", "greater than or equal to 1"),
        ("total_steps: true", "/total_steps", "must be a number"),
        ("total_steps: 1,000", "/total_steps", "1_000_000"),
        ("total_steps: 100.000", "/total_steps", "write 100_000 or 100"),
        ("total_steps: 1e300", "/total_steps", "too large"),
        ("seed: 4294967296", "/seed", "less than 4294967296"),
        ("stop: {seconds: .inf}", "/stop/seconds", "finite"),
        ("stop: {eval_return: nan}", "/stop/eval_return", "finite"),
        ("labels: {a/b=: c}", "/labels/a~1b=", "must not contain ="),
        ('name: "a\\nb"', "/name", "one line"),
        ('name: "a\\0b"', "/name", "null character"),
        ("network: {entry_point: net.py}", "/network/entry_point", "must be module:name"),
        ("network: {kwargs: {a: 1}}", "/network/kwargs", "needs network.entry_point"),
    ],
)
def test_a_bad_setting_is_refused_with_its_path(settings, pointer, words):
    [problem] = refusal(f"algorithm: a2c\nenv: CartPole-v1\n{settings}").errors
    assert problem.pointer == pointer
    assert words in problem.detail


@pytest.mark.parametrize(
    ("algorithm", "pointer", "words"),
    [
        ("sax", "/algorithm/name", "did you mean sac?"),
        ("dqn", "/algorithm/name", "one of auto, a2c, a3c, ppo, sac"),
        ("{tau: 0.9}", "/algorithm/tau", "set algorithm.name to sac"),
        ("{name: a2c, lr: 1}", "/algorithm/lr", "did you mean learning_rate?"),
        ("{name: a2c, tau: 1}", "/algorithm/tau", "belongs to sac"),
        ("{name: a2c, gamma: 1.5}", "/algorithm/gamma", "less than or equal to 1, not 1.5"),
        ("{name: a3c, actors: 1.5}", "/algorithm/actors", "whole number"),
        ("{name: sac, alpha: aut}", "/algorithm/alpha", "auto or a number"),
        ("{name: sac, alpha: -1}", "/algorithm/alpha", "greater than or equal to 0"),
        ("{name: sac, optimizer: {name: adam, ep: 1}}", "/algorithm/optimizer/ep", "mean eps?"),
        ("{name: sac, learning_rate: {start: 1}}", "/algorithm/learning_rate/end", "is required"),
        ("{name: sac, learning_rate: [[5, 1], [5, 2]]}", "/algorithm/learning_rate", "rising"),
        ("{name: a2c, use_critic: no, gae_lambda: 0.9}", "/algorithm/gae_lambda", "needs a critic"),
        ("{name: sac, learning_rate: [1, 2]}", "/algorithm/learning_rate", "{start: x, end: y}"),
        ("{name: sac, buffer_size: 10}", "/algorithm/buffer_size", "one batch, of 256"),
        ("a3c\nresources: {device: cuda}", "/resources/device", "auto or cpu for a3c"),
        ("sac\nnetwork: {shared: true}", "/network/shared", "not sac"),
    ],
)
def test_a_bad_algorithm_is_refused_with_its_path(algorithm, pointer, words):
    [problem] = refusal(f"env: CartPole-v1\nalgorithm: {algorithm}").errors
    assert problem.pointer == pointer
    assert words in problem.detail


def test_a_key_repeated_in_json_is_refused():
    [problem] = refusal('{"algorithm": "a2c", "env": {"id": "A", "id": "B"}}').errors
    assert str(problem) == "env.id: is given twice; keep one"


def test_every_problem_is_listed_at_once():
    problems = refusal("algorithm: {name: a2c, gamma: 2}\nseeed: 1").errors
    assert {problem.pointer for problem in problems} == {"/algorithm/gamma", "/env", "/seeed"}


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("", "must be a mapping"),
        ("- a2c", "must be a mapping"),
        ("env:\n\tid: X", "line 2, column 1"),
        ("a: 1\n---\nb: 2", "2 YAML documents"),
        ("a: !!python/object:os.system ls", "tag python/object:os.system is not supported"),
        ("a: &a [*a]", "nests deeper"),
        ("a: *b", "undefined alias 'b'"),
        (b"a: 1\nname: caf\xe9", "line 2 is not valid text"),
        ("[" * 50_000, "nests deeper"),
        ("a: " + "[" * 50_000, "nests deeper"),
        (BOMB, "at most 10,000 values"),
        (f"a: &a {'x' * 20_000}\nb: [{'*a, ' * 60}]", "aliases that expand"),
        ("&a {<<: *a}", "nests deeper"),
        ("#" * 70_000, "at most 65,536 bytes"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_file_that_is_no_job_is_refused(source, words):
    assert words in refusal(source).detail


JSON_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**70), 2**70)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(st.characters(min_codepoint=1, codec="utf-8")),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("abc<", max_size=3), inner),
    max_leaves=10,
)


@given(JSON_VALUES)
def test_json_is_read_exactly(value):
    for source in (json.dumps(value), json.dumps(value, ensure_ascii=False).encode("utf-16")):
        assert json.dumps(read_document(source)) == json.dumps(value)


@given(st.text("algorithm:env sac\n\t-[]{},&*!?|>'\"\\%#1e._\x00\ufeffuU", max_size=40))
def test_any_text_is_refused_cleanly(text):
    assert refusal(text).detail
