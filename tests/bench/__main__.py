"""Finds the modules in figures/, runs the chosen ones and prints their rows as Markdown."""

import argparse
import importlib
import os
import pkgutil
import platform
import re
import shlex
import sys
import tempfile
from collections.abc import Iterator
from types import ModuleType

from . import figures
from .measure import RINGPROF, SOURCE, Failure, run
from .profilers import PROFILERS
from .programs import PROGRAMS
from .results import Options, Row, Table


def parse_arguments(modules: dict[str, ModuleType]) -> tuple[list[str], Options]:
    summaries = (f"  {name:12} {(module.__doc__ or '').splitlines()[0]}" for name, module in modules.items())
    parser = argparse.ArgumentParser(
        prog="./bootstrap bench", formatter_class=argparse.RawDescriptionHelpFormatter,
        description="Prints Markdown on stdout and progress on stderr. Exits with 1 if a goal is missed.",
        epilog="names:\n" + "\n".join(summaries))
    parser.add_argument("names", nargs="*", metavar="NAME", help="the groups of figures to measure (default: all)")
    parser.add_argument("-r", "--rounds", type=int, default=3, help="timed runs of each command (default: 3)")
    parser.add_argument("-p", "--program", action="append", default=[], choices=PROGRAMS, metavar="PROGRAM",
                        help="compare on this program only; may be repeated: " + ", ".join(PROGRAMS))
    parser.add_argument("-w", "--with", action="append", default=[], choices=PROFILERS, metavar="PROFILER",
                        dest="profilers", help="compare only this; may be repeated: " + ", ".join(PROFILERS))
    parser.add_argument("--no-peers", action="store_true", help="leave the other profilers out of the comparison")
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in modules:
            parser.error(f"there are no figures named {name!r}; choose from {', '.join(modules)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be 1 or more")
    profilers = [name for name in arguments.profilers or PROFILERS if not (arguments.no_peers and PROFILERS[name].peer)]
    return arguments.names or list(modules), Options(arguments.rounds, arguments.program, profilers)


def machine() -> str:
    processor = re.search(r"Model name: *(.*)", run(["lscpu"], {"LC_ALL": "C"}).stdout)
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (f"{processor[1] if processor else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
            f"{memory_gib:.0f} GiB, {platform.freedesktop_os_release()['PRETTY_NAME']}, Linux {platform.release()}")


def results_of(name: str, module: ModuleType, options: Options) -> Iterator[Row | Table]:
    with tempfile.TemporaryDirectory(prefix="ringprof-bench-") as folder:
        os.chdir(folder)
        try:
            yield from module.rows(options)
        except (Failure, OSError) as failure:
            yield Row(name, f"failed: {failure}", met=False)
        finally:
            os.chdir(SOURCE)


def main() -> int:
    modules = {found.name: importlib.import_module(f"{figures.__name__}.{found.name}")
               for found in pkgutil.iter_modules(figures.__path__)}
    names, options = parse_arguments(modules)
    for variable in list(os.environ):
        # Symbols from the network would be timed, and heaptrack opens its window where there is a display.
        if variable.startswith(("RINGPROF_", "DEBUGINFOD_")) or variable.endswith("DISPLAY"):
            del os.environ[variable]

    rows, tables = [], []
    for name in names:
        for result in results_of(name, modules[name], options):
            if isinstance(result, Row):
                print(f"{name}: {result.what}: {result.measured}", file=sys.stderr)
                rows.append(result)
            else:
                tables.append(result)

    version = run([RINGPROF, "--version"]).stdout.strip()
    caption = f"`{shlex.join(['./bootstrap', 'bench', *sys.argv[1:]])}`: {version} on {machine()}."
    figures_table = Table(caption, ["what", "measured", "goal", "met"], [row.cells() for row in rows])
    print("\n".join(table.markdown() for table in [figures_table, *tables]), end="")
    return 1 if any(row.met is False for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
