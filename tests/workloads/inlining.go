// Two calls inlined into each other, and two instances of a generic function.
package main

import "fmt"

func mix(h, i uint64) uint64 {
	return (h*31 ^ h>>3) % (i | 1<<20) // hot line
}

func twice(h, i uint64) uint64 {
	return mix(mix(h, i), i) + 1
}

//go:noinline
func outer(n uint64) (h uint64) {
	for i := uint64(0); i < n; i++ {
		h = twice(h, i) // calls twice
	}
	return h
}

//go:noinline
func churn[T uint32 | uint64](n T) (h T) {
	for i := T(0); i < n; i++ {
		h = (h*31 ^ h>>3) + i
	}
	return h
}

func main() {
	fmt.Println(outer(8_000_000), churn[uint32](30_000_000), churn[uint64](30_000_000))
}
