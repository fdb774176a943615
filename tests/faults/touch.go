// Keeps 16 MiB of Go's heap for each line of its input.
package main

import (
	"fmt"
	"os"
	"syscall"
	"time"
)

var kept [][]byte

//go:noinline
func keep() {
	for i := 0; i < 64; i++ {
		block := make([]byte, 256<<10)
		for at := range block {
			block[at] = 1
		}
		kept = append(kept, block)
		time.Sleep(time.Millisecond)
	}
}

func main() {
	const disableHugePages = 41 // So few faults would get no stack.
	syscall.RawSyscall6(syscall.SYS_PRCTL, disableHugePages, 1, 0, 0, 0, 0)
	for {
		fmt.Println("ready")
		if count, _ := os.Stdin.Read(make([]byte, 1)); count == 0 {
			return
		}
		keep()
	}
}
