"""MPI jobs, with whichever MPI is first on PATH."""

import re
import shutil
from pathlib import Path

import pytest
from harness import RINGPROF, SOURCE, listing, record, ringprof, run, under
from parallel import build, region, whole_stacks

LAUNCH = ["mpirun", "-n", "2"]
SLOW = r"2 ranks, CPU time outside MPI.*: least (\d+) ms, median .*, most (\d+) ms in rank 1, which stands out in solve"


@pytest.fixture(autouse=True)
def on_this_machine(monkeypatch):
    for name, value in {"OMPI_MCA_rmaps_base_oversubscribe": "1", "OMPI_MCA_hwloc_base_binding_policy": "none",
                        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe", "OMPI_MCA_btl": "^tcp,openib,ofi",
                        "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
                        "OMP_NUM_THREADS": "2"}.items():
        monkeypatch.setenv(name, value)


def build_job(compiler, source):
    libraries = Path(shutil.which(compiler) or pytest.skip(f"needs {compiler}")).parent.parent / "lib"
    program = build(compiler, source, "-g", f"-Wl,-rpath,{libraries}")
    if run(*LAUNCH, "true", status=None).returncode or run(program, status=None, timeout=60).returncode:
        pytest.skip("MPI cannot run here")
    return program


def calls_by_rank(text):
    """{rank: {call: time}} from the last table."""
    heading, *rows = [re.split(r"  +", line.strip()) for line in text.split("\n\n")[-1].splitlines()]
    return {int(rank): {call: float(time.split()[0]) * {"s": 1000, "ms": 1}.get(time.split()[1], 0)
                        for call, time in zip(heading[1:], times)} for rank, *times in rows}


def test_the_slow_rank_is_found_although_all_threads_spin():
    program = build_job("mpicc", "ranks.c")
    run(*LAUNCH, RINGPROF, "record", "-q", "-o", "job.rprof", program, env={"OMP_WAIT_POLICY": "active"})
    files = sorted(Path().glob("job.rank?.rprof"))
    for flags in [], ["--own"], ["--hide", "MPI|OpenMP"], ["--raw"]:
        result = ringprof("report", "--view", "processes", *flags, *files)
        least, most = map(int, re.search(SLOW, result.stderr).groups())
        assert 100 < least < 260 and 350 < most < 560
        calls = calls_by_rank(result.stdout)
        assert calls[0]["MPI_Barrier"] > calls[1]["MPI_Barrier"]
    stacks = whole_stacks(files[1], profile=files[0])
    assert {stack[stack.index("main"):][:3] for stack in stacks if "combine" in stack} == {
        ("main", "MPI_Allreduce", "combine")}
    assert all(stack[-1] in ("MPI_Barrier", "[ringprof]") for stack in stacks if "MPI_Barrier" in stack)


def test_one_recording_of_the_launcher_knows_its_ranks():
    """MPI's own threads sleep throughout, and are no rank's work."""
    record(*LAUNCH, build_job("mpicc", "ranks.c"), mode="time,wall", env={"OMP_WAIT_POLICY": "passive"})
    result = ringprof("report", "--view", "processes", "--metric", "time", "out.rprof")
    assert re.search(SLOW, result.stderr) and "rank 1: a.out" in result.stdout
    assert listing("--process", "rank:1")["solve"] > 2 * listing("--process", "rank:0")["solve"]
    stacks = whole_stacks("--metric", "wall", "--process", "rank:0")
    text = ringprof("report", "--view", "processes", "--metric", "wall", "out.rprof").stdout
    work, unit = re.search(r"^ +0 +[\d.]+ \w+ +([\d.]+) (\w+)", text, re.M).groups()
    assert float(work) * {"s": 1000, "ms": 1}[unit] < under(stacks, "solve") + under(stacks, "combine") + 200


def test_fortran_has_the_same_names():
    record(*LAUNCH, build_job("mpif90", "ranks.f90"), mode="wall", env={"OMP_WAIT_POLICY": "passive"})
    rows = listing("--process", "rank:1")
    assert rows["MPI_Bcast"] > 200 and region("field::relax", "ranks.f90") in rows
    assert not [name for name in rows if re.match(r"p?mpi_|ompi_|mca_|libmpi|MPI_[A-Z]{2}", name)]


def test_a_rank_that_works_by_the_clock_is_not_waiting():
    Path("clock.c").write_text("""#include <mpi.h>
        int main(void) {
            int rank;
            MPI_Init(0, 0);
            MPI_Comm_rank(MPI_COMM_WORLD, &rank);
            for (double end = MPI_Wtime() + 0.5 * rank; MPI_Wtime() < end;) continue;
            return MPI_Finalize();
        }""")
    record(*LAUNCH, build_job("mpicc", str(Path("clock.c").resolve())), mode="wall")
    assert re.search(r"most (4[5-9]\d|[5-9]\d\d) ms in rank 1|most [\d.]+ s ", ringprof("report", "out.rprof").stderr)


def test_the_sample_keeps_its_ranks_and_regions():
    """`mpirun -n 2 ranks` under Open MPI 4.1 and libgomp, both stripped, on x86-64."""
    sample = SOURCE / "tests/samples/version1-parallel.rprof"
    result = ringprof("report", "--view", "processes", "--own", sample)
    assert re.search(SLOW, result.stderr).groups() == ("165", "479")
    assert calls_by_rank(result.stdout)[0] == {"MPI_Barrier": 169, "MPI_Init_thread": 46, "MPI_Allreduce": 0}
    summary = ringprof("report", "--view", "summary", sample).stdout
    assert "2.25 s 2 402 ms 8.9% 110 ms main (OpenMP, line 27)" in " ".join(summary.split())
