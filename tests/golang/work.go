// work SCENE...: spends a set amount of processor time in each scene, under callers that the tests know.
package main

import (
	"os"
	"runtime"
	"syscall"
	"time"
)

var scenes = map[string]func(){"leaves": leaves, "clock": clock, "garbage": garbage, "growth": growth, "waits": waits,
	"signals": signals}
var sink uint64

func processorTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func repeat(work func()) {
	for end := processorTime() + 300*time.Millisecond; processorTime() < end; {
		work()
	}
}

func mix(value uint64) uint64 {
	return value*value ^ value>>7 // in mix
}

// It has no frame, so a walk by frame pointers would miss its caller.
//
//go:noinline
func leaf(value uint64) uint64 {
	for turn := 0; turn < 100000; turn++ {
		value = mix(value) + 1 // in leaf
	}
	return value
}

//go:noinline
func heavy() { sink = leaf(leaf(leaf(sink))) }

//go:noinline
func light() { sink = leaf(sink) }

func leaves() {
	repeat(func() { heavy(); light() })
}

//go:noinline
func readClock() {
	for turn := 0; turn < 10000; turn++ {
		sink += uint64(time.Now().Nanosecond())
	}
}

func clock() { repeat(readClock) }

type node struct{ left, right *node }

var kept *node

func tree(depth int) *node {
	if depth == 0 {
		return nil
	}
	return &node{tree(depth - 1), tree(depth - 1)}
}

func garbage() {
	repeat(func() { kept = tree(16); runtime.GC() })
}

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		runtime.Gosched()
		return 0
	}
	return descend(depth-1) + 1
}

// Each new goroutine outgrows its stack several times.
func growth() {
	done := make(chan int)
	repeat(func() {
		for turn := 0; turn < 100; turn++ {
			go func() { done <- descend(500) }()
			<-done
		}
	})
}

//go:noinline
func readPipe(fd int) { syscall.Read(fd, make([]byte, 1)) }

func waits() {
	var ends [2]int
	syscall.Pipe(ends[:])
	go func() { time.Sleep(500 * time.Millisecond); syscall.Close(ends[1]) }()
	readPipe(ends[0])
}

//go:noinline
func raise() { syscall.Tgkill(syscall.Getpid(), syscall.Gettid(), syscall.SIGURG) }

// The signal with which the runtime preempts goroutines.
func signals() { repeat(raise) }

func main() {
	for _, name := range os.Args[1:] {
		scenes[name]()
	}
}
