// More scenes for work.go, in which Go calls C and C calls Go.
package main

// #include <unistd.h>
// void calledBack(void);
// static __attribute__((noinline)) void spin_in_c(void) { for (volatile int i = 0; i < 300000; i++); }
// static void call_back(void) { calledBack(); spin_in_c(); }
import "C"

//export calledBack
func calledBack() { light() }

//go:noinline
func callC() { C.call_back() }

//go:noinline
func sleepInC() { C.usleep(300000) }

func init() {
	scenes["foreign"] = func() { repeat(callC) }
	scenes["sleeps"] = sleepInC
}
