//go:build cgo

package cfront

// #include "front.h"
import "C"

import "syscall"

func deadKeeper() (keeper DeadKeeper, job []byte) {
	c := &C.cfront_keeper
	return DeadKeeper{PID: int(c.pid), RunID: C.GoString(&c.run_id[0]), Death: syscall.WaitStatus(c.death)}, C.GoBytes(c.job, c.job_size)
}
