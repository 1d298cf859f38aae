// Package launcher starts the workers of a training job, supervises them, cleans up after them and reports on them.
//
// [Run] is the front: the process that the user's shell or scheduler knows. It starts the program again as the keeper,
// which is the parent of the workers. Each of the two cleans up if the other is killed. The muster command has
// a front in C instead, and its Run is the keeper.
package launcher

import "muster/launcher/internal/config"

type (
	// Config is a job, and how to supervise it. The fields follow the command line's flags.
	Config = config.Config
	// Output says where the ranks' streams go.
	Output = config.Output
	// Notify says whom to tell of the job's events.
	Notify = config.Notify
	// Streams selects streams by local rank, as torchrun does.
	Streams = config.Streams
	// NaNPolicy is what a loss that stays NaN or infinite leads to.
	NaNPolicy = config.NaNPolicy
	// StoreHost is who serves PyTorch's store.
	StoreHost = config.StoreHost
)

// The values of Config.Stdin that name no single rank.
const (
	AllRanks = config.AllRanks
	NoRank   = config.NoRank
)

// The values of Config.OnNaN.
const (
	NaNWarn = config.NaNWarn
	NaNFail = config.NaNFail
	NaNOff  = config.NaNOff
)

// The values of Config.Store.
const (
	StoreAuto     = config.StoreAuto
	StoreLauncher = config.StoreLauncher
	StoreRank0    = config.StoreRank0
)
