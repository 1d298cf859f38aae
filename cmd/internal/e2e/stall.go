package e2e

import (
	"fmt"
	"sync"
	"syscall"
	"testing"
)

// Stall makes every use of an existing folder block, as on a dead NFS server, by covering it with a FUSE mount that
// nobody serves. It works inside a Sandbox, as root. Release, which the end of the test also calls, uncovers the folder
// and fails the blocked calls. The test itself must not touch the folder until then.
func Stall(t testing.TB, folder string) (release func()) {
	t.Helper()
	needSandbox(t)
	NeedRoot(t)
	// A child that inherited the device would keep the mount stalled after the release.
	device, err := syscall.Open("/dev/fuse", syscall.O_RDWR|syscall.O_CLOEXEC, 0)
	if err != nil {
		Lack(t, fmt.Sprintf("a usable /dev/fuse (%v)", err))
	}
	// Without allow_other, another user would be refused at once.
	options := fmt.Sprintf("fd=%d,rootmode=%o,user_id=0,group_id=0,allow_other", device, syscall.S_IFDIR)
	if err := syscall.Mount("stall", folder, "fuse", syscall.MS_NOSUID|syscall.MS_NODEV, options); err != nil {
		_ = syscall.Close(device)
		Lack(t, fmt.Sprintf("the right to mount FUSE (%v)", err))
	}
	release = sync.OnceFunc(func() {
		// The device is closed first, as the unmount looks the folder up, which could block too.
		if err := syscall.Close(device); err != nil {
			t.Error(err)
		}
		if err := syscall.Unmount(folder, syscall.MNT_DETACH); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(release)
	return release
}
