"""varied_work.py SEED SECONDS: keeps CPython busy with a mix of jobs and inputs that the seed picks."""
import ast
import collections
import copy
import difflib
import io
import json
import marshal
import pathlib
import pickle
import random
import re
import sys
import textwrap
import time
import tokenize
from collections.abc import Callable

JOBS: list[Callable[[str], object]] = [
    lambda text: pickle.loads(pickle.dumps(ast.parse(text))),
    lambda text: marshal.loads(marshal.dumps(compile(text, "source", "exec"))),
    lambda text: ast.unparse(ast.parse(text)),
    lambda text: copy.deepcopy(ast.parse(text).body[:10]),
    lambda text: list(tokenize.generate_tokens(io.StringIO(text).readline)),
    lambda text: json.loads(json.dumps([line.split() for line in text.splitlines()], indent=1)),
    lambda text: collections.Counter(re.findall(r"\w+", text)).most_common(),
    lambda text: list(difflib.unified_diff(text.splitlines(), sorted(text.splitlines()))),
    lambda text: textwrap.fill(text),
]

rng = random.Random(int(sys.argv[1]))
jobs = rng.sample(JOBS, 4)
paths = sorted(pathlib.Path(ast.__file__).parent.glob("*.py"))
while time.process_time() < float(sys.argv[2]):
    rng.choice(jobs)(rng.choice(paths).read_text(encoding="utf-8"))
