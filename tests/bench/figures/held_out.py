"""the same on six programs that ringprof is not tuned to"""

from collections.abc import Iterator

from ..comparison import compare
from ..programs import HELD_OUT
from ..results import Options, Row, Table


def rows(options: Options) -> Iterator[Row | Table]:
    return compare("held-out programs", HELD_OUT, options)
