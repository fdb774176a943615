"""Real programs and runtimes give the same output and status as bare, and a listing."""

import shutil
from pathlib import Path

import pytest
from harness import SOURCE, folded, listing, preload, record, run, under
from recordings import PROCESSES, finished_notes, need

GO = """package main
// int one(void) { return 1; }
import "C"
import ("fmt"; "io/ioutil"; "os"; "os/exec"; "runtime/pprof")
func main() {
    pprof.StartCPUProfile(ioutil.Discard)
    sums := make(chan int)
    for k := 0; k < 4; k++ {
        go func() {
            seen := map[int]string{}
            for i := 0; i < 100000; i++ { seen[i % 5000] = fmt.Sprint(i + int(C.one())) }
            sums <- len(seen)
        }()
    }
    fmt.Println(<-sums + <-sums + <-sums + <-sums, exec.Command(os.Args[1], "just_marker").Run())
    pprof.StopCPUProfile()
}"""

RUST = """use std::{collections::HashMap, panic, process::Command, thread};
fn main() {
    let threads: Vec<_> = (0..4).map(|k| thread::spawn(move || {
        (0..50000).map(|i| (i * k % 977, i.to_string())).collect::<HashMap<i32, _>>().len()
    })).collect();
    panic::set_hook(Box::new(|_| ()));
    println!("{} {}", threads.into_iter().map(|t| t.join().unwrap()).sum::<usize>(),
             panic::catch_unwind(|| panic!()).is_err());
    std::process::exit(Command::new("false").status().unwrap().code().unwrap());
}"""

JAVA = """public class Work { public static void main(String[] words) throws Exception {
    System.out.println(java.util.stream.IntStream.range(0, 300000).parallel().mapToObj(Integer::toString)
        .filter(text -> text.contains("7")).count() + " " + new ProcessBuilder("false").start().waitFor());
} }"""

# The checker is the server under another name, and comes without a service.
REDIS = """ln -sf "$(command -v redis-check-rdb)" redis-server
    ./redis-server --port 0 --unixsocket socket --save '' > /dev/null &
    until redis-cli -s socket ping > /dev/null 2>&1; do sleep 0.01; done
    redis-cli -s socket eval "for i = 1, 50000 do redis.call('set', i, i * i) end" 0
    redis-cli -s socket bgsave; redis-cli -s socket dbsize; redis-cli -s socket shutdown nosave; wait $!"""

GIT = """rm -rf repository; git init -q repository; cd repository; cp -r "$0/collector" .; git add .
    git write-tree; git -c user.name=a -c user.email=a@b commit -qm first; git gc -q; git grep -c include"""

COMMANDS = {
    "bash": ["bash", "-c", "trap 'echo $n' EXIT; for i in {1..20000}; do ((n += i)); done; "
                           "echo $(seq 9 | sort -r) <(:) | wc -w; exit 3"],
    "git": ["sh", "-c", GIT, SOURCE],
    "perl": ["perl", "-e", "$SIG{ALRM} = sub { die }; $h{$_ % 999} .= $_ for 1..500000; "
                           "eval { alarm 1; kill ALRM, $$; sleep 9 }; fork ? wait : exit 2; print $?, ' ', 0 + %h"],
    "node": ["node", "-e", "let n = 0; for (let i = 0; i < 2e5; i++) n += JSON.stringify({i}).length;"
                           "console.log(n, '' + require('child_process').execSync('echo child'))"],
    "redis-check-rdb": ["sh", "-c", REDIS],
}


def check(*command, start=record):
    bare = run(*command, status=None)
    profiled = start(*command, mode="time,allocations", status=bare.returncode)
    assert bare.stdout and (profiled.stdout, profiled.stderr) == (bare.stdout, bare.stderr)
    finished_notes()
    assert [name for name in listing() if name != "TOTAL" and not name.startswith("[")]


def installed(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


@pytest.mark.parametrize("name", COMMANDS)
def test_tool(name):
    installed(name)
    check(*COMMANDS[name])


def test_java():
    Path("Work.java").write_text(JAVA)
    run(installed("javac"), "Work.java")
    check("java", "-cp", ".", "Work")


def test_rust():
    Path("work.rs").write_text(RUST)
    run(installed("rustc"), "work.rs")
    check("./work")


@pytest.mark.parametrize("start", [record, preload])
def test_go_and_its_child(start):
    Path("work.go").write_text(GO)
    run(installed("go"), "build", "-o", "work", "work.go")
    check("./work", PROCESSES, start=start)
    assert under(folded("--metric", "time"), "marker") > 0


@pytest.mark.parametrize("flag", ["-fsanitize=address", "-fsanitize=thread", "-pg"])
def test_instrumented_build(flag):
    need("cc", flag, "-O1", "-D_GNU_SOURCE", f"-I{SOURCE}", "-o", "program", SOURCE / "tests/undisturbed/processes.c",
         "-pthread", "-ldl", "-lrt")
    need("./program", "by_fork")
    assert record("./program", "by_fork", mode="time,allocations").stderr == ""
    assert under(folded("--metric", "time"), "marker") > 0
