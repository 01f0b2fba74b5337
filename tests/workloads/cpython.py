"""Parses and pickles Python's own library for the given seconds of CPU time."""
import ast
import itertools
import pathlib
import pickle
import sys
import time

for path in itertools.cycle(sorted(pathlib.Path(ast.__file__).parent.glob("*.py"))):
    pickle.loads(pickle.dumps(ast.parse(path.read_bytes())))
    if time.process_time() > float(sys.argv[1]):
        break
