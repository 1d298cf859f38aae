package report

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// streamTimeout bounds the write to a FIFO that nobody reads.
	streamTimeout = 5 * time.Second
	maxSymlinks   = 40
)

// target is what a report's path leads to.
type target struct {
	path       string
	descriptor int         // one of this process's, for a path such as /dev/stdout; else -1
	info       fs.FileInfo // nil if nothing is there yet
}

// resolve follows symbolic links itself, so that a link is written through and not replaced, even where it dangles.
func resolve(path string) (target, error) {
	for range maxSymlinks {
		if descriptor, own := ownDescriptor(path); own {
			return target{path: path, descriptor: descriptor}, nil
		}
		info, err := os.Lstat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return target{path: path, descriptor: -1}, nil
		case err != nil:
			return target{}, err
		case info.IsDir():
			return target{}, unix.EISDIR
		case info.Mode()&fs.ModeSymlink == 0:
			return target{path: path, descriptor: -1, info: info}, nil
		}
		// Only the kernel knows whether it lets us follow this link (fs.protected_symlinks).
		followed, err := os.Stat(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return target{}, err
		}
		link, err := os.Readlink(path)
		if err != nil {
			return target{}, err
		}
		if followed != nil && strings.HasPrefix(link, "pipe:") { // such as /proc/1/fd/1, a container's log
			return target{path: path, descriptor: -1, info: followed}, nil
		}
		if folder, _ := filepath.Split(path); !filepath.IsAbs(link) {
			link = folder + link
		}
		path = link
	}
	return target{}, unix.ELOOP
}

func ownDescriptor(path string) (descriptor int, own bool) {
	folder, name := filepath.Split(path)
	descriptor, err := strconv.Atoi(name)
	return descriptor, err == nil && descriptor >= 0 && (folder == "/dev/fd/" || folder == "/proc/self/fd/")
}

func (t target) isStream() bool { return t.info != nil && !t.info.Mode().IsRegular() }

// CheckWritable says, before a job starts, why WriteFile would fail on this path, or destroy a script that a flag has
// taken for its value. It leaves the path as it is.
func CheckWritable(path string) error {
	t, err := resolve(path)
	if extension := filepath.Ext(path); t.info != nil && (extension == ".py" || extension == ".sh") {
		return fmt.Errorf("the report would overwrite the script %q; put a name for the report after its flag, such as report.json", path)
	}
	if err == nil {
		err = t.check()
	}
	return explain(path, err)
}

func (t target) check() error {
	switch {
	case t.descriptor >= 0:
		flags, err := unix.FcntlInt(uintptr(t.descriptor), unix.F_GETFL, 0)
		if err == nil && flags&unix.O_ACCMODE == unix.O_RDONLY {
			return unix.EBADF
		}
		return err
	case t.info != nil && t.info.Mode()&fs.ModeSocket != 0:
		return unix.ENXIO
	case t.info != nil:
		return unix.Access(t.path, unix.W_OK)
	}
	probe, err := createBeside(t.path)
	if err != nil {
		return err
	}
	probe.Close()
	return os.Remove(probe.Name())
}

// WriteFile writes a file whole or not at all; a new one is private to its user. A device, a FIFO or one of this
// process's descriptors is written to in place, which can block.
func WriteFile(path string, data []byte) error {
	t, err := resolve(path)
	if err == nil {
		err = t.write(data)
	}
	return explain(path, err)
}

func (t target) write(data []byte) error {
	switch {
	case t.descriptor >= 0:
		return writeDescriptor(t.descriptor, data)
	case t.isStream():
		return writeStream(t.path, data)
	}
	err := replace(t.path, data, t.info)
	// A file that is mounted into a container, or given to us in a folder that is not ours, cannot be replaced.
	if t.info != nil && (errors.Is(err, unix.EBUSY) || errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EROFS)) {
		return os.WriteFile(t.path, data, 0o600)
	}
	return err
}

// replace does not sync, as that would take longer than the rest of muster's exit.
func replace(path string, data []byte, old fs.FileInfo) error {
	file, err := createBeside(path)
	if err != nil {
		return err
	}
	if old != nil {
		_ = file.Chmod(old.Mode().Perm()) // not every file system has modes
	}
	err = writeAndClose(file, data)
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		os.Remove(file.Name())
	}
	return err
}

const partialPrefix = ".muster-"

func createBeside(path string) (*os.File, error) {
	folder, name := filepath.Split(path)
	if name == "" {
		return nil, unix.EISDIR
	}
	if folder == "" {
		folder = "."
	}
	return os.CreateTemp(folder, partialPrefix)
}

// writeDescriptor shares the descriptor's offset, where opening its path again would overwrite a redirected log.
func writeDescriptor(descriptor int, data []byte) error {
	duplicate, err := unix.FcntlInt(uintptr(descriptor), unix.F_DUPFD_CLOEXEC, 3)
	if err != nil {
		return err
	}
	return writeAndClose(os.NewFile(uintptr(duplicate), "report"), data)
}

func writeStream(path string, data []byte) error {
	deadline := time.Now().Add(streamTimeout)
	for {
		file, err := os.OpenFile(path, os.O_WRONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
		if err == nil {
			_ = file.SetWriteDeadline(deadline) // devices such as /dev/null have no deadlines, and need none
			return writeAndClose(file, data)
		}
		if !errors.Is(err, unix.ENXIO) || time.Now().After(deadline) {
			return err
		}
		time.Sleep(10 * time.Millisecond) // a FIFO gives no word when its reader comes
	}
}

func writeAndClose(file *os.File, data []byte) error {
	_, err := file.Write(data)
	if closeErr := file.Close(); err == nil {
		return closeErr
	}
	return err
}

// explain names the user's path and the fix, in place of the temporary name that the failed call had.
func explain(path string, err error) error {
	if err == nil {
		return nil
	}
	var errno unix.Errno
	if errors.As(err, &errno) {
		err = errno
	}
	fix := "choose another path"
	switch errno {
	case unix.ENOENT:
		fix = "create its folder first"
	case unix.EISDIR:
		fix = "name a file"
	case unix.ENXIO:
		fix = "name a file, or a FIFO that is being read"
	}
	return fmt.Errorf("cannot write the report to %q: %w; %s", path, err, fix)
}
