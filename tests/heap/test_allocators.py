"""Calls that pass no exported hook: an allocator's own functions, and those of RTLD_DEEPBIND libraries."""

import pytest
from harness import LIBRARY, SUBJECTS, WITH_ASAN, find_library, folded, listing, preload, record, ringprof, run, under
from pytest import approx

pytestmark = pytest.mark.skipif(WITH_ASAN, reason="AddressSanitizer allows no other allocator, nor RTLD_DEEPBIND")

HOST = SUBJECTS / "heap_host"
OTHERS = ["jemalloc", "tcmalloc_minimal", "mimalloc"]
ROUNDS, SIZE = 2000, 100
ROOM_FOR_TLS = {"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=16384"}  # Or jemalloc cannot be loaded late.


def plugin(name):
    return SUBJECTS / f"libheap_{name}.so"


@pytest.fixture(autouse=True)
def allocator_is_installed(request):
    allocator = getattr(request.node, "callspec", None) and request.node.callspec.params.get("allocator")
    if allocator in OTHERS:
        find_library(allocator)


def check_own_calls(output, times=1):
    names = set(output.split())
    assert len(names) >= 4
    calls, size, live = (folded("--metric", metric) for metric in ("calls", "bytes", "live"))
    for name in names:
        seeds = {stack: count for stack, count in calls.items() if "seed" in stack}
        assert under(calls, name) - under(seeds, name) == ROUNDS * times, name
        assert sum(n for stack, n in size.items() if name in stack and stack not in seeds) == ROUNDS * SIZE * times
        assert times > 1 or under(live, name) == (ROUNDS * SIZE if name.startswith("keep_") else 0), name
    assert listing("--memory", "mapped").get("TOTAL", 0) == 0
    assert "bypasses" not in ringprof("report").stderr


@pytest.mark.parametrize("allocator", ["libc", *OTHERS])
def test_an_allocators_own_functions_count_once(allocator):
    check_own_calls(record(SUBJECTS / f"heap_{allocator}", mode="allocations").stdout)


@pytest.mark.parametrize("allocator", OTHERS)
def test_an_allocator_may_be_preloaded_first(allocator):
    order = {"LD_PRELOAD": f"{find_library(allocator)} {LIBRARY}"}
    result = preload(SUBJECTS / f"heap_{allocator}", mode="allocations", env=order)
    check_own_calls(result.stdout)


@pytest.mark.parametrize("how", ["local", "deep"])
@pytest.mark.parametrize("allocator", ["jemalloc", "mimalloc"])
def test_a_plugin_may_bring_its_allocator(allocator, how):
    check_own_calls(record(HOST, how, plugin(f"{allocator}_plugin"), mode="allocations", env=ROOM_FOR_TLS).stdout)


@pytest.mark.parametrize("allocator", ["mimalloc"])
def test_an_allocator_may_come_and_go_many_times(allocator):
    check_own_calls(record(HOST, "local", plugin(f"{allocator}_plugin"), 8, mode="allocations").stdout, times=8)


@pytest.mark.parametrize("allocator", ["libc", *OTHERS])
def test_sampling_gives_each_own_call_one_chance(allocator):
    names = record(SUBJECTS / f"heap_{allocator}", mode="allocations", flags=["--sample-bytes", "400"]).stdout.split()
    calls, live = listing("--metric", "calls"), folded("--metric", "live")
    for name in names:  # Each has a standard error of 4%.
        assert calls[name] == approx(ROUNDS, rel=0.27), name
        assert name.startswith("keep_") or under(live, name) == 0, name


def test_a_layer_over_malloc_gives_no_second_chance():
    record(SUBJECTS / "heap_entry_points", mode="allocations", flags=["--sample-bytes", "400"],
           env={"LD_PRELOAD": str(plugin("forwarder"))})
    assert under(folded("--metric", "calls"), "by_malloc") == approx(4000, rel=0.2)


@pytest.mark.parametrize("allocator", [None, *OTHERS])
def test_a_program_finds_only_the_allocator_that_it_has(allocator):
    env = {"LD_PRELOAD": find_library(allocator) if allocator else ""}
    assert record(HOST, mode="allocations", env=env).stdout == run(HOST, env=env).stdout


@pytest.mark.parametrize("allocator", [None, "jemalloc"])
@pytest.mark.parametrize("how", ["lazy", "now"])
def test_a_deeply_bound_plugin_is_recorded_and_keeps_its_allocator(how, allocator):
    env = {"LD_PRELOAD": find_library(allocator) if allocator else ""}
    record(HOST, f"deep,{how}", plugin(f"plugin_{how}"), mode="allocations", env=env)
    live = folded("--metric", "live")
    names = "constructor_keeps", "pointers_keep", "helper_keeps", "host_makes"
    assert [under(live, name) for name in names] == [1000, 3000, 64 << 20, 0]
    assert under(live, "new_keeps") == 4000
    assert listing("--metric", "bytes").get("host_makes", 0) == (0 if allocator else 5000000)
    assert listing("--memory", "mapped") == {"plugin_maps": 1 << 20, "TOTAL": 1 << 20}


@pytest.mark.parametrize("how", ["lazy", "now"])
def test_a_deeply_bound_plugin_meets_the_hooks_on_threads_and_signals(how):
    record(HOST, f"deep,{how}", plugin(f"plugin_{how}"))
    assert under(folded(), "thread_spins") > 0


def test_a_plugin_needs_no_start_up_code():
    record(HOST, "deep,now", plugin("plugin_startless"), 3, mode="allocations")
    assert listing("--metric", "live")["helper_keeps"] == 3 * 64 << 20
    assert listing("--metric", "bytes")["host_makes"] == 3 * 5000000
    assert "host_makes" not in listing("--metric", "live")


def test_a_plugin_keeps_its_private_malloc():
    record(HOST, "deep", plugin("plugin_private"), mode="allocations")
    assert under(folded("--metric", "calls"), "play") == 0
