"""ringprof and its peers on eleven programs (ten minutes)"""

from collections.abc import Iterator

from ..comparison import compare
from ..programs import MAIN
from ..results import Options, Row, Table


def rows(options: Options) -> Iterator[Row | Table]:
    return compare("main programs", MAIN, options)
