// Command muster starts the workers of a training job, supervises them, and cleans up after them.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"

	"github.com/urfave/cli/v2"

	"muster/launcher"
)

const exitUsage = 2

// version is set by the release build.
var version string

func main() {
	launcher.ServeChild()
	os.Exit(run(os.Args[1:]))
}

func run(args []string) int {
	err := dispatch(args)
	if err == nil {
		return 0
	}
	if err.Error() != "" {
		fmt.Fprintln(os.Stderr, "muster:", err)
	}
	if coded, ok := errors.AsType[cli.ExitCoder](err); ok {
		return coded.ExitCode()
	}
	return 1
}

// dispatch takes only the very first argument for a subcommand, so "muster -- status" runs a program of that name.
func dispatch(args []string) error {
	if len(args) > 0 && isSubcommand(args[0]) && !namesOwnJob(args) {
		return runSubcommand(args)
	}
	config, launch, err := parse(args, os.Stdout)
	switch {
	case hasStatus(err):
		return err
	case err != nil:
		return cli.Exit(err, exitUsage)
	case !launch:
		return nil
	}
	if meant := meantSubcommand(args[0]); meant != "" && !config.Module {
		fmt.Fprintf(os.Stderr, "muster: %q is no subcommand; did you mean %s?\n", args[0], meant)
	}
	return cli.Exit("", launcher.Run(config))
}

// hasStatus is true of an error that brings its own exit status, and so is no wrong command line.
func hasStatus(err error) bool {
	_, coded := errors.AsType[cli.ExitCoder](err)
	return coded
}

func subcommands() []*cli.Command {
	return []*cli.Command{doctorCommand(), statusCommand(), logsCommand(), stopCommand(), cleanCommand(), reportCommand(), helpCommand(), versionCommand(), generateCommand()}
}

func isSubcommand(name string) bool {
	return slices.ContainsFunc(subcommands(), func(c *cli.Command) bool { return c.Name == name })
}

func runSubcommand(args []string) error {
	app := &cli.App{
		Name:            "muster",
		Commands:        subcommands(),
		HideHelpCommand: true,
		HideVersion:     true,
		ExitErrHandler:  func(*cli.Context, error) {}, // run prints the error, once
	}
	for _, command := range app.Commands {
		command.HideHelpCommand, command.OnUsageError = true, subcommandMisused
	}
	return app.Run(append([]string{app.Name}, args...))
}

// takeRun keeps the first argument, and runs the command again on the rest: urfave/cli reads no flags after an argument.
func takeRun(c *cli.Context, run *string) error {
	if *run != "" {
		return cli.Exit(fmt.Sprintf("%s takes one run; run it once for each", c.Command.Name), exitUsage)
	}
	*run = c.Args().First()
	return c.App.Run(append([]string{c.App.Name, c.Command.Name}, c.Args().Tail()...))
}

func releaseVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
