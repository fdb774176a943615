"""Parses a part of the standard library and writes it out again, in deep recursion."""

import ast
from pathlib import Path

sources = sorted(Path(ast.__file__).parent.glob("[a-p]*.py"))
print(sum(len(ast.unparse(ast.parse(source.read_bytes()))) for source in sources))
