//go:build !cgo

package cfront

func deadKeeper() (keeper DeadKeeper, job []byte) { return DeadKeeper{}, nil }
