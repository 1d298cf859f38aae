package pystack

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// largestRead allows for the line table of a generated module.
const largestRead = 16 << 20

var errInconsistent = errors.New("the memory does not hold what Python would have put there")

// memory reads from another process. It keeps the first error, and every read after that gives zeros, so a caller
// checks err once after a series of reads.
type memory struct {
	pid      int
	deadline time.Time
	err      error
}

// require records an error unless the condition holds, and reports whether there has been none.
func (m *memory) require(condition bool) bool {
	if !condition && m.err == nil {
		m.err = errInconsistent
	}
	return m.err == nil
}

// bytes returns nil after an error.
func (m *memory) bytes(address, size uint64) block {
	if !m.require(size <= largestRead) || size == 0 {
		return nil
	}
	if time.Now().After(m.deadline) {
		m.err = os.ErrDeadlineExceeded
		return nil
	}
	data := make([]byte, size)
	local := []unix.Iovec{{Base: &data[0]}}
	local[0].SetLen(len(data))
	n, err := unix.ProcessVMReadv(m.pid, local, []unix.RemoteIovec{{Base: uintptr(address), Len: len(data)}}, 0)
	if err != nil {
		m.err = fmt.Errorf("cannot read the memory of process %d: %w", m.pid, err)
	}
	if !m.require(n == len(data)) {
		return nil
	}
	return data
}

func (m *memory) u64(address uint64) uint64 { return m.bytes(address, 8).u64(0) }
func (m *memory) u32(address uint64) uint32 { return m.bytes(address, 4).u32(0) }

// block is a copy of some memory. A field that lies outside it reads as zero.
type block []byte

func (b block) field(offset, size uint64) []byte {
	if offset > uint64(len(b)) || size > uint64(len(b))-offset {
		return make([]byte, size)
	}
	return b[offset:]
}

func (b block) u64(offset uint64) uint64 { return binary.LittleEndian.Uint64(b.field(offset, 8)) }
func (b block) u32(offset uint64) uint32 { return binary.LittleEndian.Uint32(b.field(offset, 4)) }
func (b block) u16(offset uint64) uint16 { return binary.LittleEndian.Uint16(b.field(offset, 2)) }
func (b block) u8(offset uint64) uint8   { return b.field(offset, 1)[0] }
