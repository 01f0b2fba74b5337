// The run ends when needed() has, whichever threads the two goroutines are on meanwhile.
package main

import "runtime"

var sink uint64

func spin(turns int) {
	x := uint64(1)
	for i := 0; i < turns; i++ {
		x = x*6364136223846793005 + 1
	}
	sink = x
}

//go:noinline
func needed() { spin(20_000_000) }

//go:noinline
func unneeded() { spin(1_000_000) }

func main() {
	runtime.GOMAXPROCS(2)
	for i := 0; i < 2; i++ {
		go func() {
			for {
				unneeded()
				runtime.Gosched()
			}
		}()
	}
	for i := 0; i < 25; i++ {
		needed()
		runtime.Gosched()
	}
}
