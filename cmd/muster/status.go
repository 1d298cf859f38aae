package main

import (
	"github.com/urfave/cli/v2"

	"muster/launcher"
)

func statusCommand() *cli.Command {
	var options launcher.StatusOptions
	return &cli.Command{
		Name:      "status",
		Usage:     "show what your running jobs are doing",
		ArgsUsage: "[RUN]",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "stacks", Usage: "take each rank's Python stack; a process whose memory cannot be read is sent a signal for it", Destination: &options.Stacks},
			&cli.BoolFlag{Name: "json", Usage: "print JSON", Destination: &options.JSON},
		},
		Action: func(c *cli.Context) error {
			if c.NArg() > 1 {
				return cli.Exit("status takes at most one run, after its flags", exitUsage)
			}
			options.Run = c.Args().First()
			return launcher.Status(c.App.Writer, options)
		},
	}
}
