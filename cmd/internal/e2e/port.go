package e2e

import (
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"testing"
)

// These ports are below those that the kernel gives out by itself, one of which another test could get meanwhile, and
// below PyTorch's usual ones.
const firstPort, portCount = 12000, 16000

var portsTried atomic.Int64

// FreePort returns a TCP port that was free a moment ago. Test programs that run at once start far apart.
func FreePort(t testing.TB) int {
	t.Helper()
	for range portCount {
		port := firstPort + (os.Getpid()*997+int(portsTried.Add(1)))%portCount
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			Check(t, listener.Close())
			return port
		}
	}
	t.Fatal("no port is free")
	return 0
}
