package launcher

import (
	"os"

	"muster/launcher/internal/command"
	"muster/launcher/internal/rendezvous"
	"muster/launcher/internal/report"
)

// usageError is a wrong command line.
type usageError struct{ error }

// checkInput finds whatever is wrong with the command line before anything starts.
func (k *keeper) checkInput() (err error) {
	config := k.config
	for _, path := range []*string{&config.Report, &config.ReportHTML} {
		if *path == "" {
			continue
		}
		if err := report.CheckWritable(*path); err != nil {
			*path = ""
			return usageError{err}
		}
	}
	if err := config.Resources.Validate(); err != nil {
		return usageError{err}
	}
	config.Rendezvous.Grace, config.Rendezvous.Command = config.ShutdownTimeout, config.Command
	cluster, notices, err := rendezvous.Resolve(config.Rendezvous, os.Getenv)
	if err != nil {
		return usageError{err}
	}
	k.cluster, config.Notices = cluster, append(config.Notices, notices...)
	if k.command, err = command.Resolve(config.Command, config.form()); err != nil {
		return err
	}
	k.solo = config.Resources.Solo || k.command.Prefixed && !config.Workers
	if config.OOMBackoff != "" {
		if _, _, err := k.command.Halve(config.OOMBackoff, 0); err != nil {
			return usageError{err}
		}
	}
	return nil
}

func (c *Config) form() command.Form {
	switch {
	case c.RunPath:
		return command.Script
	case c.Module:
		return command.Module
	case c.NoPython:
		return command.NoPython
	}
	return command.Guess
}

// refuseCluster tells the other nodes not to wait for this one, whose script may be on a file system that it lacks.
func (k *keeper) refuseCluster(err error) {
	if k.cluster.MaxNodes > 1 && !k.config.Resources.DryRun {
		k.job = rendezvous.Open(k.cluster, rendezvous.Hooks{Notify: k.events.notice, Conclude: k.conclude})
		k.job.Refuse(err.Error())
	}
}
