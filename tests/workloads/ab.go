// Three parts of work in a(), one in b().
package main

import "fmt"

//go:noinline
func a() (sum uint64) {
	for i := uint64(0); i < 300_000_000; i++ {
		sum = sum*3 + i // hot line
	}
	return sum
}

//go:noinline
func b() (sum uint64) {
	for i := uint64(0); i < 100_000_000; i++ {
		sum = sum*3 + i
	}
	return sum
}

func main() {
	done := make(chan uint64)
	go func() { done <- a() }()
	fmt.Println(<-done + b())
}
