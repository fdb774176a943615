"""Builds this folder's subjects, which need compilers that CMake knows nothing of."""

import shutil
from pathlib import Path

import pytest
from harness import SOURCE, folded, run

HERE = Path(__file__).parent


def build(compiler, source, *flags, output="a.out"):
    """Skips the test if the compiler lacks OpenMP, or is missing."""
    command = [compiler, "-D_GNU_SOURCE", "-O2", "-fopenmp", f"-I{SOURCE}", "-pthread"]
    empty = Path("empty" + Path(source).suffix)
    empty.write_text("end\n" if source.endswith(".f90") else "int omp_get_level(void);\n"
                     "int main(void) { return omp_get_level(); }\n")
    if not shutil.which(compiler) or run(*command, empty, "-o", "empty", status=None).returncode \
            or run("./empty", status=None).returncode:
        pytest.skip(f"needs {compiler} with OpenMP")
    run(*command, HERE / source, *flags, "-o", output)
    return f"./{output}"


def line_of(comment, source="regions.c"):
    lines = (HERE / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith((f"/* {comment} */", f"! {comment}")))


def region(name, source="regions.c"):
    return f"{name} (OpenMP, line {line_of(name.split(':')[-1], source)})"


def whole_stacks(*flags, **options):
    """A sample that finds another thread reading the unwind tables is cut short."""
    return {stack: count for stack, count in folded(*flags, **options).items() if stack[0] != "[truncated]"}
