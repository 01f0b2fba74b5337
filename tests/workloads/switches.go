// Spends its time on Go's system stack: in C, and in walking its own stack.
package main

// __attribute__((noinline)) static void spin(void) { for (volatile int i = 0; i < 400000; i++); }
import "C"

import (
	"runtime"
	"time"
)

//go:noinline
func throughC() { C.spin() }

//go:noinline
func walks() {
	var callers [16]uintptr
	for i := 0; i < 1000; i++ {
		runtime.Callers(0, callers[:])
	}
}

func main() {
	for _, work := range []func(){throughC, walks} {
		for start := time.Now(); time.Since(start) < 200*time.Millisecond; {
			work()
		}
	}
}
