"""ringprof, heaptrack, gperftools and perf on six programs (two minutes)"""

from collections.abc import Iterator

from ..comparison import compare
from ..programs import MAIN
from ..results import Options, Row, Table


def rows(options: Options) -> Iterator[Row | Table]:
    return compare("main programs", MAIN, options)
