package main

import (
	"fmt"
	"slices"
	"strings"

	"muster/launcher"
)

// longestFlag bounds what is compared with the known flags, and what an error repeats.
const longestFlag = 64

// split separates muster's flags from the job's command, and returns the values of each. It allows what torchrun's
// parser does, and urfave/cli does not: underscores, unique beginnings and -r3.
func split(args []string, options []*option) (flags map[string][]string, command []string, err error) {
	flags = map[string][]string{}
	for len(args) > 0 && strings.HasPrefix(args[0], "-") && args[0] != "-" {
		arg := args[0]
		if args = args[1:]; arg == "--" {
			break
		}
		o, value, joined, err := lookUp(arg, options)
		switch {
		case err != nil:
			return nil, nil, err
		case joined:
		case o.value == "" && !slices.Contains([]string{"help", "version", "no-python"}, o.name) && isValueForSwitch(args):
			return nil, nil, fmt.Errorf("--%s is a switch, so %[2]s would be run as the command; write --%[1]s=%[2]s", o.name, args[0])
		case o.value == "":
			value = "1"
		// The value of --oom-backoff is itself a flag, of the job's.
		case len(args) == 0 || strings.HasPrefix(args[0], "--") && o.name != "oom-backoff":
			return nil, nil, fmt.Errorf("--%s needs a value, as in --%s %s", o.name, o.name, o.value)
		case len(args) == 1 && isScript(args[0]):
			return nil, nil, fmt.Errorf("no command to run, as --%s has taken %.64q for its value; write --%[1]s %[3]s before the script", o.name, args[0], o.value)
		default:
			value, args = args[0], args[1:]
		}
		flags[o.name] = append(flags[o.name], value)
	}
	return flags, args, nil
}

func lookUp(arg string, options []*option) (found *option, value string, joined bool, err error) {
	typed, value, joined := strings.Cut(arg, "=")
	name, long := strings.CutPrefix(strings.ReplaceAll(typed, "_", "-"), "--")
	var begun []string
	for _, o := range options {
		switch {
		case long && name == o.name, !long && name == "-"+o.short && o.short != "":
			return o, value, joined, nil
		case !long && o.short != "" && o.value != "" && len(arg) > 2 && arg[1:2] == o.short && '0' <= arg[2] && arg[2] <= '9':
			return o, arg[2:], true, nil
		// muster's own flags cannot be shortened, so that a new one never spoils a command line that worked.
		case long && o.is(torchrun) && strings.HasPrefix(o.name, name):
			found, begun = o, append(begun, "--"+o.name)
		}
	}
	typed = withoutURLs(typed[:min(len(typed), longestFlag)])
	switch {
	case len(begun) == 1:
		return found, value, joined, nil
	case len(begun) > 1 && name != "":
		return nil, "", false, fmt.Errorf("%q could be %s; spell it out", typed, strings.Join(begun, " or "))
	}
	if near := nearest(strings.TrimLeft(name[:min(len(name), longestFlag)], "-"), options); near != "" {
		return nil, "", false, fmt.Errorf("unknown flag %q; did you mean --%s?", typed, near)
	}
	return nil, "", false, fmt.Errorf("unknown flag %q; the job's own flags go after its script, and muster --help lists muster's", typed)
}

// nearest returns the flag that a slip most likely meant, or nothing if none is close.
func nearest(name string, options []*option) string {
	switch name = strings.ToLower(name); name {
	case "n", "np", "num-processes", "nprocs", "ntasks":
		return "nproc-per-node"
	case "num-gpus", "gpu", "devices":
		return "gpus"
	}
	names := make([]string, len(options))
	for i, o := range options {
		names[i] = o.name
	}
	return launcher.NearestSpelling(name, names)
}
