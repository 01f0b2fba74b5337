"""Parses and pickles the same files each time, and prints the seconds that it took."""
import ast
import pathlib
import pickle
import time

sources = [path.read_bytes() for path in sorted(pathlib.Path(ast.__file__).parent.glob("*.py"))[:30]]
start = time.monotonic()
for source in sources:
    pickle.loads(pickle.dumps(ast.parse(source)))
print(time.monotonic() - start)
