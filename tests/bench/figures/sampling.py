"""what `time` adds to runs of over a second, beside gperftools (two minutes)"""

import statistics
from collections.abc import Iterator

from ..measure import Command, in_turns, recorded, wall_s
from ..programs import INPUTS, text
from ..results import Options, Row, at_most, number


def added(command: Command, options: Options) -> dict[str, float]:
    seconds = in_turns(options.rounds, {
        "bare": command,
        "default": recorded(command, "time"),
        "250": recorded(command, "time", "-F", "250"),
        "gperftools": ["env", "LD_PRELOAD=libprofiler.so.0", "CPUPROFILE=cpu.prof", "CPUPROFILE_FREQUENCY=250",
                       *command],
    }, wall_s)
    return {name: 100 * (each / seconds["bare"] - 1) for name, each in seconds.items()}


def rows(options: Options) -> Iterator[Row]:
    results = {"xz": added(["xz", "-T1", "--keep", "--force", text(60_000)], options),
               "gawk": added(["gawk", "-f", INPUTS / "pairs.awk", text(200_000)], options),
               "bash": added(["bash", INPUTS / "words.bash", text(40_000)], options)}
    mean = {name: statistics.mean(each[name] for each in results.values()) for name in results["xz"]}
    detail = {name: ", ".join(f"{program} {number(each[name])}" for program, each in results.items()) for name in mean}
    yield at_most("wall time that `time` adds, in the mean", mean["default"], 3, "%", detail["default"])
    yield at_most("the same at 250 Hz, against gperftools", mean["250"], mean["gperftools"], "%",
                  f"{detail['250']}; against {detail['gperftools']}")
