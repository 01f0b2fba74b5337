// Writes each of Go's profiles twice: as NAME.txt with debug=1, and as NAME.pb.gz.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"
)

var kept [][]byte
var lock sync.Mutex

func hold(done *sync.WaitGroup) {
	for i := 0; i < 60; i++ {
		lock.Lock()
		kept = append(kept, make([]byte, 200000))
		time.Sleep(100 * time.Microsecond)
		lock.Unlock()
	}
	done.Done()
}

func main() {
	runtime.SetBlockProfileRate(1)
	runtime.SetMutexProfileFraction(7)
	var done sync.WaitGroup
	for i := 0; i < 3; i++ {
		done.Add(1)
		go hold(&done)
	}
	done.Wait()
	runtime.GC()
	for _, name := range []string{"heap", "mutex", "block", "goroutine", "threadcreate"} {
		for debug, suffix := range []string{".pb.gz", ".txt"} {
			file, _ := os.Create(name + suffix)
			pprof.Lookup(name).WriteTo(file, debug)
			file.Close()
		}
	}
}
