package defaults

import (
	"cmp"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"muster/launcher/internal/config"
	"muster/launcher/internal/deadline"
	"muster/launcher/internal/diagnose"
	"muster/launcher/internal/display"
	"muster/launcher/internal/exit"
	"muster/launcher/internal/proc"
)

const (
	searchLimit = 3 * time.Second
	namedLimit  = 8 * time.Second
)

// Defaults is what the files hold.
type Defaults struct {
	// A later one of Files wins over an earlier one. Rules are in the order in which they are tried.
	Files []File
	Rules []diagnose.Rule
	// Notices tell of what was left out.
	Notices []string
}

// Load reads the named file, or else those that it finds. A place that does not answer is left out, with a notice.
func Load(named string) (Defaults, error) {
	if named != "" {
		return load([]place{{display.Quote(named), func() found { return searchNamed(named) }}}, namedLimit, true)
	}
	return load(places("/etc"), searchLimit, false)
}

func load(places []place, limit time.Duration, required bool) (d Defaults, err error) {
	answers, err := unlessStopped(func() []found { return searchAll(places, limit, required) })
	var files []opened
	for _, answer := range answers {
		files, d.Notices, err = append(files, answer.files...), append(d.Notices, answer.warnings...), cmp.Or(err, answer.err)
	}
	if err != nil {
		return Defaults{}, err
	}
	for _, raw := range withoutRepeats(files) {
		file, err := Parse(raw.path, raw.data)
		if err != nil {
			return Defaults{}, err
		}
		d.Files, d.Rules = append(d.Files, file), slices.Concat(file.Rules, d.Rules)
	}
	return d, nil
}

// searchAll searches the places side by side, so that one that stalls holds up no other.
func searchAll(places []place, limit time.Duration, required bool) []found {
	pending := make([]chan found, len(places))
	for i, p := range places {
		pending[i] = make(chan found, 1)
		go func() {
			answer, inTime := deadline.Run(limit, p.search)
			switch {
			case inTime:
			case required:
				answer.err = statusError{fmt.Sprintf("%s did not answer within %v; check its file system", p.name, limit), exit.Broken}
			default:
				answer.warnings = []string{fmt.Sprintf("%s did not answer within %v, so no %s from there applies", p.name, limit, fileName)}
			}
			pending[i] <- answer
		}()
	}
	answers := make([]found, len(places))
	for i := range pending {
		answers[i] = <-pending[i]
	}
	return answers
}

// statusError is no fault of the command line, and has an exit status of its own.
type statusError struct {
	text   string
	status int
}

func (e statusError) Error() string { return e.text }
func (e statusError) ExitCode() int { return e.status }

// unlessStopped waits for work that may stall, and takes a stop meanwhile as muster does at any later time.
func unlessStopped[T any](work func() T) (result T, err error) {
	signals, done := proc.Listen(config.StopSignals(&config.Config{})), make(chan T, 1)
	go func() { done <- work() }()
	var received os.Signal
	select {
	case result = <-done:
	case received = <-signals:
	}
	signal.Stop(signals)
	if len(signals) > 0 && received == nil {
		received = <-signals
	}
	if number, stopped := received.(syscall.Signal); stopped {
		err = statusError{"stopped by " + display.SignalName(number) + " before the start", exit.BySignal(number)}
	}
	return result, err
}
