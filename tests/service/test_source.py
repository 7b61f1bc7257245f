"""What of a notebook travels with a class or function, and what is refused."""

import runpy
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import gymnasium
import pytest
from gymnasium.envs.registration import EnvSpec
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import rlyard
from rlyard.source.staging import Stage

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def notebook(tmp_path, monkeypatch):
    """Runs cells in a real IPython shell, and gives the value of `made`."""
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # The shell takes it.
    monkeypatch.syspath_prepend(tmp_path)
    shell = InteractiveShell(config=Config(HistoryManager={"enabled": False}))

    def run(*cells):
        for cell in cells:
            shell.run_cell(dedent(cell), store_history=True)
        return shell.user_ns["made"]

    yield run
    shell.cleanup()
    for name in [name for name in sys.modules if name.startswith("own_")]:
        del sys.modules[name]


def send(made, code=None):
    stage = Stage()
    return stage.name_code_in({"env": made})["env"]["entry_point"], stage.folder(code)


def result_elsewhere(made, code=None):
    """What calling it gives in a new interpreter that has only what was sent."""
    return result_of(*send(made, code))


def result_of(entry_point, folder):
    program = f"import pkgutil; print(repr(pkgutil.resolve_name({entry_point!r})()))"
    done = subprocess.run([sys.executable, "-B", "-c", program], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().strip()


TRAVELS = {
    "imports": [
        """
        import os.path, json as j, xml.dom.minidom
        from math import *
        from collections import OrderedDict as Ordered
        from random import seed, random
        %config InteractiveShell.ast_node_interactivity = 'last_expr'
        def made():
            seed(1)
            document = xml.dom.minidom.parseString("<a/>").toxml()
            return j.dumps(floor(pi)), os.path.sep, Ordered(a=1), random(), document
        """
    ],
    "constants at their current values": [
        "from pathlib import Path; import logging; N, TABLE = 1, {}",
        "def made(): return N, TABLE, OTHERS",
        "N = 2; TABLE['a'] = [(1,), {2}, frozenset(), float('-inf'), 1j, b'x', None, range(3)]",
        "OTHERS = Path('a/b'), logging.getLogger('mine'), float, len",
    ],
    "type aliases": [
        "import numpy as np; from numpy.typing import NDArray; from typing import Optional",
        "Seen, Done = NDArray[np.float32], dict[str, int | None]; Maybe = Optional[Done]",
        "def made(seen: Seen = None, done: Done = None) -> Maybe: return 1",
    ],
    "arrays": [
        "import numpy as np",
        "A = [np.float32([[0.1, np.nan]]), np.int8(3), np.zeros((0, 2)), np.float32]",
        "def made(): return A",
    ],
    "bases, and classes that name each other": [
        """
        class Base:
            def __repr__(self):
                return f"{Child.size} {type(self).__name__}"
        """,
        "class Child(Base):\n    size = 3",
        "made = Base",
    ],
    "decorators": [
        """
        import functools
        FACTOR, KINDS = 2, {}
        def bare(function):
            return lambda: FACTOR * function()
        def polite(function):
            @functools.wraps(function)
            def wrapper():
                return function() + 1
            return wrapper
        def registered(cls):
            KINDS[cls.__name__] = cls
            return cls
        @registered
        class Kind: pass
        @bare
        def one(): return 1
        @functools.cache
        @polite
        def two(): return 2
        @polite
        def made(): return one() + two() + len(Kind.__name__) + len(KINDS)
        """
    ],
    "dataclasses, enums and named tuples": [
        """
        from __future__ import annotations
        import collections, enum
        from dataclasses import dataclass, field
        from typing import ClassVar, NamedTuple
        class Side(enum.Enum):
            LEFT = 1
        Pair = collections.namedtuple("Pair", "a b", defaults=[2])
        class Point(NamedTuple):
            x: int = 4
        START = Side.LEFT
        """,
        """
        @dataclass
        class made:
            count: ClassVar[int] = 1
            later: Unknown = None
            parts: list = field(default_factory=lambda: [START, Pair(1), Point()])
        """,
    ],
    "a cell that is run again": [
        *(f"class made:\n    def __repr__(self): return '{n}'" for n in (1, 2, 1, 3))
    ],
    "a class with no method that is run again, and then fails to": [
        "from dataclasses import dataclass",
        *(f"@dataclass\nclass made:\n    size: int = {n}" for n in (1, 2, 1)),
        "1 / 0\n@dataclass\nclass made:\n    size: int = 5",
    ],
    "what has changed since the definition": [
        """
        N = 1
        class made:
            N, size = N, 1
            def __init__(self, n=N): self.n = n
            def show(self): return "old"
            def __repr__(self): return f"{self.N} {self.size} {self.n} {self.more} {self.show()}"
        """,
        "def show(self): return 'new'",
        "N, made.size, made.more, made.show = 2, 3, 4, show",
    ],
    "private, special, decorated, nested and deleted members": [
        """
        class Base:
            gone = "base"
        class made(Base):
            gone = "own"
            class Config:
                gain = 1
            @staticmethod
            def rule(): return 1
            @property
            def size(self): return 1
            def _reward(self): return self.n + 1
            def __repr__(self):
                parts = self.gone, self.Config.gain, self.rule(), self.size, self._limit
                return repr((parts, self._reward()))
        """,
        """
        def start(self): self.n = 5
        def two(): return two.scale
        two.scale, made.Config.gain, made._limit = 2, 4, 50
        made.__init__, made._reward = start, lambda self: self.n - 1
        made.rule, made.size = staticmethod(two), property(lambda self: 3)
        del made.gone
        """,
    ],
    "defaults whose global has changed": [
        """
        import functools, typing
        from dataclasses import dataclass, field, fields
        G = 1
        @dataclass
        class Config:
            gain: int = G
            rows: list = field(default_factory=list)
        class Point(typing.NamedTuple):
            x: int = G
        @functools.cache
        def cached(g=G, kind=float, *, h=G): return g, h
        def made(): return Config(), fields(Config)[0].default, Point(), cached()
        """,
        "G = 5",
    ],
    "spaces": [
        """
        import numpy as np
        from gymnasium.spaces import *
        N = 2
        ALL = Dict([
            ("z", Box(0, 255, (210, 160, 3), np.uint8)),
            ("a", Tuple([Box(np.float32([0, -np.inf]), 1), MultiDiscrete([2, 3]), MultiBinary(2)])),
        ])
        class made:
            counted, replaced, sampled = Discrete(N), Discrete(2), Text(3)
            def __repr__(self): return repr((ALL, self.counted, self.replaced, self.sampled))
        """,
        "N, made.replaced = 7, Discrete(5, start=1); made.sampled.sample(); ALL.sample()",
    ],
    "instances of dataclasses, and partials": [
        """
        import dataclasses, functools, types
        @dataclasses.dataclass
        class Config:
            gain: float = 1
            def __post_init__(self): self.gain *= 2
        @dataclasses.dataclass(frozen=True, slots=True)
        class Frozen:
            size: int
        FROZEN, ARGS = Frozen(3), types.SimpleNamespace(rate=1)
        class Env:
            config = Config()
            def __init__(self, a, b): self.given = a, b
            def __repr__(self): return repr((self.config, FROZEN, ARGS, self.given))
        """,
        "Env.config.gain = 9; made = functools.partial(Env, 1, b=Config(4))",
    ],
    "a class that has been tried": [
        """
        import enum, functools, random, threading, numpy as np
        @functools.singledispatch
        def draw(rng): return rng.random()
        class Flags(enum.Flag):
            A, B = 1, 2
        class made:
            count, weights, coin = 0, np.random.rand(2), random.random() < 0.5
            table, lock, rng = np.ones(200_000), threading.Lock(), np.random.default_rng()
            def __init__(self): made.count += 1; draw(self.rng); Flags.A | Flags.B
            def __repr__(self): return repr((self.weights, self.coin, self.table.sum()))
        made()
        """
    ],
    "two names for one object": [
        "P = Q = {}\nclass Env:\n    p = P",
        "def made():\n    P['a'] = 1\n    return Q, Env.p",
    ],
    "lambdas": ["RULES = [lambda: 1, lambda: lambda: 2]; made = lambda: RULES[0]() + RULES[1]()()"],
    "a class method": [
        """
        class Outer:
            class Inner:
                text = '''a
        b'''
            @classmethod
            def make(cls): return ALIAS.text
        ALIAS, made = Outer.Inner, Outer.make
        """
    ],
    "a class inside a function": [
        """
        def main():
            class Local:
                def __repr__(self): return Local.__name__ + '''
                '''.replace("\\n", "|") + "."
            return Local
        made = main()
        """
    ],
    "a global that it sets itself": [
        "def made():\n    global cache\n    cache = 1\n    return cache"
    ],
}


@pytest.mark.parametrize("cells", TRAVELS.values(), ids=TRAVELS)
@pytest.mark.slow
def test_it_behaves_elsewhere_as_in_the_notebook(notebook, cells):
    made = notebook("print('top level'); unused = open", *cells)
    assert result_elsewhere(made) == repr(made())


@pytest.mark.parametrize(
    ("body", "seen"),
    [
        ("coin = toss()", "coin"),
        ("count, coin = 0, toss()", "coin"),
        ("if toss(): coin = True\n    else: coin = False", "coin"),
        ("tosses = array.array('b', [toss()]); coin = tosses[0] > 0", "coin"),
        ("class Inner: coin = toss()", "Inner.coin"),
        ("def play(coin=toss()): return coin", "play()"),
        ("def play(*, coin=toss()): return coin", "play()"),
    ],
)
@pytest.mark.slow
def test_a_draw_travels_even_if_the_rehearsal_draws_the_same(notebook, tmp_path, body, seen):
    (heads := tmp_path / "heads").touch()
    toss = f"import array, os\ndef toss(): return os.path.exists({str(heads)!r})"
    made = notebook(toss, f"class Game:\n    {body}", f"def made(): return Game.{seen}")
    sent = send(made)
    heads.unlink()
    assert result_of(*sent) == "True"


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        ("import io; log = io.StringIO()\ndef made(): log", "made uses log, which holds an inst"),
        ("rows = [object()]\ndef read(): rows\ndef made(): read", "read uses rows, which holds"),
        ("rows = [0] * 10**6\ndef made(): rows", "rows, which holds a list of more than 100,000"),
        ("rows = []; rows.append(rows)\ndef made(): rows", "rows, which holds a list that holds"),
        ("def made(): typo", "made uses typo, which is not defined"),
        ("def outer(size):\n    return lambda: size\nmade = outer(1)", "uses size from the func"),
        ("def f(B):\n    class C(B): pass\n    return C\nmade = f(dict)", "uses B from the func"),
        ("rule = eval('lambda: 1')\ndef made(): rule", "The source of rule cannot be found"),
        ("made = type('Odd', (), {})", "The source of made cannot be found"),
        ("import functools\ndef f(): 1\nf = functools.cache(f)\ndef made(): f", "made uses f, "),
        ("class A: pass\nclass made(A): pass\nclass A: pass", "Two different things called A"),
        ("class made: pass\nmade.model = object()", "made.model is not what its source"),
        ("class made: rows = [0]\nmade.rows = [1] * 200_000", "made.rows is not.*code="),
        ("class C: pass\nclass made: c = C()\nmade.c.gain = 9", "made.c is not.*__init__"),
        ("import enum\nN = 1\nclass made(enum.Enum): A = N\nN = 2", "made.A is not"),
        ("%%time\nclass made:\n    def step(self): 1", "made was defined under %%time"),
        ("class E:\n    step = reset = 1\nmade = E()", "instance of E.*Give the class itself"),
        ("import functools; made = functools.partial(dict, a=object())", "instance of object"),
    ],
)
def test_what_cannot_travel_is_refused_by_name(notebook, cell, words):
    with pytest.raises(rlyard.InvalidRequestError, match=f"^env: .*{words}"):
        send(notebook(cell))


def test_of_a_scripts_two_classes_of_one_name_the_one_that_ran_travels(tmp_path):
    branches = [f"    class made:\n        def __repr__(self): return '{n}'\n" for n in (1, 2)]
    (script := tmp_path / "script.py").write_text("if True:\n{}else:\n{}".format(*branches))
    assert result_elsewhere(runpy.run_path(str(script), run_name="__main__")["made"]) == "1"


@pytest.mark.parametrize("cell", ["from own_env import made", "def made(): return own_env.made()"])
def test_the_users_own_modules_travel_with_those_that_they_import(notebook, tmp_path, cell):
    (tmp_path / "own_env.py").write_text(
        "def made():\n    import own_kit.a\n    return own_kit.a.A"
    )
    (tmp_path / "own_kit").mkdir()
    (tmp_path / "own_kit/a.py").write_text("import json; A = 7")
    (tmp_path / "unrelated.py").touch()
    made = notebook("import own_env", cell)
    assert result_elsewhere(made) == "7"
    sent = {path.name for path in Path(send(made)[1]).rglob("*.py")}
    assert sent - {"submitted.py"} == {"own_env.py", "a.py"}


OWN = """
from sys import stdout
GAIN, CONFIG = 1, {"a": 1}
class Env:
    k, count = 1, 0
    def step(self):
        Env.count += 1
        return GAIN + CONFIG.get("a")
"""


@pytest.mark.parametrize("made", ["made = own_env.Env", "class made(own_env.Env): pass"])
@pytest.mark.parametrize(
    ("change", "name"),
    [
        ("own_env.GAIN = 7", "GAIN"),
        ("own_env.CONFIG['a'] = 5", "CONFIG"),
        ("own_env.Env.k = 3", "Env.k"),
        ("file.write_text(file.read_text().replace('GAIN +', 'GAIN  -'))", "Env.step"),
    ],
)
def test_a_change_to_the_users_own_module_is_refused(notebook, tmp_path, made, change, name):
    (tmp_path / "own_env.py").write_text(OWN)
    made = notebook("import own_env, pathlib; file = pathlib.Path(own_env.__file__)", made, change)
    with pytest.raises(rlyard.InvalidRequestError, match=f"^env: own_env.{name} is not.*reload"):
        send(made)


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        ("from own_env import Env as made; made().step()", "own_env.Env.count has changed here"),
        (
            "class made:\n    def __init__(self): made.last = self\nmade()",
            "made.last has changed here",
        ),
        (
            "import collections, os\nclass made: noise = collections.deque(os.urandom(16))",
            "made.noise differs each time",
        ),
        ("def made(): return globals().get('rule')", "only what it names travels"),
        ("N = 1\nclass made: size = 1 / N\nN = 0", "failed to load it. ZeroDivisionError"),
    ],
)
def test_what_may_be_harmless_travels_with_a_warning(notebook, tmp_path, cell, words):
    (tmp_path / "own_env.py").write_text(OWN)
    with pytest.warns(UserWarning, match=words):
        send(notebook(cell))


def test_checking_a_module_does_not_submit_its_job_again(notebook, tmp_path):
    (tmp_path / "own_env.py").write_text("import rlyard.source.staging as s; s.Stage()\nclass E: 1")
    with pytest.warns(UserWarning, match="It submits as it is imported"):
        send(notebook("from own_env import E as made"))


def test_a_variable_that_the_job_would_lack_is_warned_of(notebook, monkeypatch):
    monkeypatch.setenv("SIM_MODE", "fast")
    made = notebook("import os\ndef made(): return os.environ['SIM_MODE'], os.getenv('SIM_UNSET')")
    with pytest.warns(UserWarning, match="reads SIM_MODE from os.environ.*env.variables"):
        send(made)
    for given in ({"variables": {"SIM_MODE": "fast"}}, {"secrets": ["SIM_MODE"]}):
        stage = Stage()
        stage.name_code_in({"env": {"entry_point": made, **given}})
        stage.folder(None)


def test_an_id_that_was_registered_in_a_cell_is_refused(notebook, monkeypatch):
    monkeypatch.setitem(gymnasium.registry, "Mine-v0", EnvSpec("Mine-v0", "own_env:Env"))
    send(notebook("import gymnasium as gym\ndef made(): return gym.make('CartPole-v1')"))
    with pytest.raises(rlyard.InvalidRequestError, match=r"uses Mine-v0.*Register it"):
        send(notebook("def made(): return gym.make('Mine-v0')"))


def test_an_installed_class_is_only_named():
    assert send(Config) == ("traitlets.config.loader:Config", None)


def test_a_folder_travels_too_and_is_left_as_it_was(notebook, tmp_path):
    (code := tmp_path / "code").mkdir()
    for name, text in {"n.txt": "5", "large.bin": "", ".gitignore": "*.bin"}.items():
        (code / name).write_text(text)
    made = notebook(
        "import os\ndef made(): return open('n.txt').read(), os.path.exists('large.bin')"
    )
    assert result_elsewhere(made, code) == "('5', False)"
    assert len(list(code.iterdir())) == 3
    (code / "submitted.py").touch()
    with pytest.raises(rlyard.InvalidRequestError, match="Rename that"):
        send(made, code)


def test_every_entry_point_of_a_spec_takes_code(notebook):
    made, name = notebook("def made(): pass"), "submitted:made"

    def spec(code, wrapper):
        env = {"fmu": {"reward": code}, "wrappers": ["Autoreset", wrapper, {"name": code}]}
        return {"env": env, "network": {"entry_point": code, "hidden": [8]}}

    assert Stage().name_code_in(spec(made, made)) == spec(name, {"name": name})
