// Goroutines that wait for a mutex, which hold() keeps, and for a channel.
package contended

import (
	"sync"
	"testing"
	"time"
)

var mutex sync.Mutex

func hold(done chan bool) {
	for i := 0; i < 10; i++ {
		mutex.Lock()
		time.Sleep(5 * time.Millisecond)
		mutex.Unlock()
	}
	done <- true
}

func await(done chan bool) {
	for i := 0; i < 4; i++ {
		<-done
	}
}

func TestContended(t *testing.T) {
	done := make(chan bool)
	for i := 0; i < 4; i++ {
		go hold(done)
	}
	await(done)
}
