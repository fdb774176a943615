// Spends three seconds, 60% in heavy, 30% in middle and 10% in light, and prints the milliseconds that it has used.
package main

import (
	"fmt"
	"syscall"
)

var sink uint64

//go:noinline
func spin(turns int) {
	for turn := 0; turn < turns; turn++ {
		sink = sink*sink + 1
	}
}

//go:noinline
func heavy() { spin(600000) }

//go:noinline
func middle() { spin(300000) }

//go:noinline
func light() { spin(100000) }

func usedMs() int64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return (usage.Utime.Nano() + usage.Stime.Nano()) / 1000000
}

func main() {
	for usedMs() < 3000 {
		heavy()
		middle()
		light()
	}
	fmt.Println(usedMs())
}
