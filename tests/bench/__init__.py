"""The benchmark: `./bootstrap bench [NAME...]`.

To add figures, put a module in figures/ with a one-line docstring and

    def rows(options: Options) -> Iterator[Row | Table]

It runs in an empty folder of its own. measure.py runs and times commands; a C program subjects/NAME.c is
built as `subject("NAME")`.
"""
