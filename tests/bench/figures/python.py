"""Python's frames and objects, beside py-spy and memray (five minutes)"""

import json
import os
import statistics
from collections import namedtuple
from collections.abc import Iterator
from pathlib import Path

from ..measure import PROFILE, RINGPROF, SOURCE, Command, in_turns, printed, recorded, run, wall_s
from ..programs import INPUTS
from ..results import Options, Row, Table, at_most, number, size

PREFIX = SOURCE / "build/pythons/peers"
PYTHON = PREFIX / "bin/python3"
JOBS = {"pandas": "tables.py", "json": "objects.py", "ast": "syntax.py"}


def ms(seconds: float) -> str:
    return f"{number(1000 * seconds)} ms"


def contenders(script: Path) -> dict[str, Command]:
    job: Command = [PYTHON, script]
    return {
        "bare": job,
        "time": recorded(job, "time"),
        # It exits with 1 when it finds that its child has been waited for.
        "py-spy": ["sh", "-c", '"$@"; test -s spy.txt', "sh", PREFIX / "bin/py-spy", "record", "--native", "-r", 1000,
                   "-f", "raw", "-o", "spy.txt", "--", *job],
        "sampled": recorded(job, "allocations", "--sample-bytes", "512k"),
        "allocations": recorded(job, "allocations"),
        "memray": [PYTHON, "-m", "memray", "run", "-q", "-f", "--native", "--trace-python-allocators", "-o",
                   "memray.bin", script],
    }


def handler(options: Options) -> Row:
    """A copy of the interpreter that does not export its evaluator is not recognised."""
    stranger = Path("stranger")
    stranger.write_bytes(PYTHON.read_bytes().replace(b"_PyEval_EvalFrameDefault\0", b"_PyEval_EvalFrameUnknown\0"))
    stranger.chmod(0o755)
    commands = {name: recorded(["env", f"PYTHONHOME={PREFIX}", python, INPUTS / "gaps.py"], "time")
                for name, python in {"with": PYTHON, "without": stranger.resolve()}.items()}
    ns = in_turns(options.rounds, commands, printed)
    return at_most("Python: 45 frames in each sample at 1,000 Hz add", (ns["with"] - ns["without"]) / 1e4, 1, "points",
                   f"{number(ns['with'] / 1000)} against {number(ns['without'] / 1000)} µs")


def merged(name: str, command: Command) -> Row:
    """Of the time in Python's evaluator, how much has a whole stack with a Python frame before each call of it."""
    run(recorded(command, "time", "-F", "5000"))
    document = json.loads(run([RINGPROF, "export", "-f", "json", "--raw", PROFILE]).stdout)
    functions, nodes = document["functions"], document["metrics"][0]["nodes"]
    Place = namedtuple("Place", "evaluations gaps is_cut is_python")
    places = [Place(0, 0, False, False)]
    for parent, function in list(zip(nodes["parent"], map(functions.__getitem__, nodes["function"])))[1:]:
        outer, evaluates = places[parent], function["name"] == "_PyEval_EvalFrameDefault"
        places.append(Place(outer.evaluations + evaluates, outer.gaps + (evaluates and not outer.is_python),
                            outer.is_cut or function["name"] == "[truncated]", function["module"] == "[python]"))
    ns = [0, 0]
    for group in document["metrics"][0]["costs"]:
        for place, value in zip(map(places.__getitem__, group["nodes"]), group["values"]):
            # The innermost may be just beginning or ending.
            ns[place.is_cut or place.gaps > (place.evaluations > 1)] += value * (place.is_cut or place.evaluations > 0)
    share = 100 * ns[0] / sum(ns)
    return Row(f"Python: whole, merged stacks in {name}", f"{share:.2f}%", "99.9%", share >= 99.9)


def rows(options: Options) -> Iterator[Row | Table]:
    run([SOURCE / "packaging/conda.sh", PREFIX, "python=3.12", "pandas", "py-spy", "memray"])
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    yield handler(options)
    for name, script in {**JOBS, "asyncio": "tasks.py", "multiprocessing": "pools.py"}.items():
        run([PYTHON, INPUTS / script])
        yield merged(name, [PYTHON, INPUTS / script])
    yield merged("compiling the standard library", [
        PYTHON, "-X", "pycache_prefix=compiled", "-m", "compileall", "-fq", "-x", "site-packages",
        PREFIX / "lib/python3.12"])
    lines, ratios = [], []
    for name, script in JOBS.items():
        s = in_turns(options.rounds, contenders(INPUTS / script), wall_s)
        added = {key: value - s["bare"] for key, value in s.items()}
        files = [Path(file).stat().st_size for file in (PROFILE, "memray.bin")]
        reports = in_turns(1, {"ours": [RINGPROF, "report", "--metric", "peak", PROFILE],
                               "theirs": [PYTHON, "-m", "memray", "summary", "memray.bin"]}, wall_s)
        ratios.append([added["time"] / added["py-spy"], added["allocations"] / added["memray"], files[0] / files[1],
                       reports["ours"] / reports["theirs"]])
        lines.append([name, ms(s["bare"]), *map(ms, list(added.values())[1:]),
                      ", ".join(map(size, files)), ", ".join(map(ms, reports.values()))])
    goals = {"`time` over py-spy, time added": 0.05, "`allocations` over memray, time added": 0.1,
             "the same, file": 0.05, "the same, time to report": 0.05}
    for (what, goal), values in zip(goals.items(), zip(*ratios)):
        yield at_most(f"Python: {what}, at worst", max(values), goal, "", f"median {number(statistics.median(values))}")
    yield Table("Wall time that each adds to a Python job; then ringprof's and memray's files and reports.",
                ["job", *contenders(Path()), "file", "report"], lines)
