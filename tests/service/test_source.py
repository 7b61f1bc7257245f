"""What of a notebook travels with a class or function, and what is refused."""

import runpy
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import rlyard
from rlyard.source.staging import Stage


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
    entry_point, folder = send(made, code)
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
def test_it_behaves_elsewhere_as_in_the_notebook(notebook, cells):
    made = notebook("print('top level'); unused = open", *cells)
    assert result_elsewhere(made) == repr(made())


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
        ("class made: pass\nmade.model = object()", "made has model, which holds an instance"),
        ("class E:\n    step = reset = 1\nmade = E()", "instance of E.*Give the class itself"),
        ("import functools; made = functools.partial(dict, a=1)", "partial.*arguments in kwargs"),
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
