package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"muster/launcher"
)

// meantSubcommand returns the subcommand that a first word most likely stands for, unless that names a program or a file.
func meantSubcommand(word string) string {
	var names []string
	for _, command := range subcommands() {
		names = append(names, command.Name)
	}
	meant := launcher.NearestSpelling(word, names)
	if meant == "" || strings.HasPrefix(word, "-") || strings.ContainsAny(word, "./") {
		return ""
	}
	_, notOnPath := exec.LookPath(word)
	if _, noFile := os.Lstat(word); notOnPath == nil || noFile == nil {
		return ""
	}
	return meant
}

func isScript(word string) bool {
	return strings.HasSuffix(word, ".py") || strings.HasSuffix(word, ".sh")
}

// isValueForSwitch is true of the words after a switch in "--label true train.py", which would run /bin/true and succeed.
func isValueForSwitch(rest []string) bool {
	if len(rest) < 2 {
		return false
	}
	return slices.Contains([]string{"true", "false", "yes", "no", "on", "off", "1", "0"}, strings.ToLower(rest[0])) &&
		slices.ContainsFunc(rest, func(word string) bool { return isScript(word) || strings.HasPrefix(word, "python") })
}

func subcommandMisused(c *cli.Context, err error, _ bool) error {
	return cli.Exit(explainMisuse(c.Command, err), exitUsage)
}

// explainMisuse rewords the errors of package flag, which have no types.
func explainMisuse(command *cli.Command, err error) string {
	help := fmt.Sprintf("see muster %s --help", command.Name)
	if name, is := strings.CutPrefix(err.Error(), "flag needs an argument: -"); is {
		return fmt.Sprintf("--%s needs a value; %s", name, help)
	}
	name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -")
	if !unknown {
		return fmt.Sprintf("%v; %s", err, help)
	}
	var names []string
	for _, flag := range command.Flags {
		names = append(names, flag.Names()[0])
	}
	if near := launcher.NearestSpelling(name, names); near != "" {
		help = "did you mean --" + near + "?"
	}
	return fmt.Sprintf("%s has no flag named %.64q; %s", command.Name, name, help)
}
