"""Allocates inside a sub-interpreter, and again after it has gone."""

try:
    import _interpreters as interpreters
except ImportError:
    import _xxsubinterpreters as interpreters


def outer():
    number = interpreters.create()
    interpreters.run_string(number, "def inner():\n    bytes(1_001_000)\ninner()")
    interpreters.destroy(number)
    bytes(1_002_000)


outer()
