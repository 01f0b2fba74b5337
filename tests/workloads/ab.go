// Three parts of CPU time in a(), one in b().
package main

import (
	"fmt"
	"syscall"
)

func cpuSeconds() float64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

//go:noinline
func a() (sum uint64) {
	for end := cpuSeconds() + 0.3; cpuSeconds() < end; {
		for i := uint64(0); i < 1_000_000; i++ {
			sum = sum*3 + i // hot line
		}
	}
	return sum
}

//go:noinline
func b() (sum uint64) {
	for end := cpuSeconds() + 0.1; cpuSeconds() < end; {
		for i := uint64(0); i < 1_000_000; i++ {
			sum = sum*3 + i
		}
	}
	return sum
}

func main() {
	done := make(chan uint64)
	go func() { done <- a() }()
	fmt.Println(<-done + b())
}
