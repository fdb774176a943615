"""Python's frames and objects, beside py-spy and memray (five minutes)"""

import os
import statistics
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


def rows(options: Options) -> Iterator[Row | Table]:
    run([SOURCE / "packaging/conda.sh", PREFIX, "python=3.12", "pandas", "py-spy", "memray"])
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    yield handler(options)
    lines, ratios = [], []
    for name, script in JOBS.items():
        run([PYTHON, INPUTS / script])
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
