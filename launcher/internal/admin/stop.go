package admin

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"muster/launcher/internal/display"
	"muster/launcher/internal/report"
	"muster/launcher/internal/status"
	"muster/launcher/internal/watch"
)

// stopNotice is how long a stop takes before the user is told what the wait is for.
const stopNotice = 3 * time.Second

// Stop sends SIGTERM to the muster of each node of a job on this machine, and waits until they have exited. An empty
// ref means the only job.
func Stop(out, notices io.Writer, ref string) error {
	jobs, err := chooseToStop(ref)
	if err != nil {
		return err
	}
	var stopping []status.Job
	var waits []func()
	var failures []error
	for _, job := range jobs {
		switch wait, err := signalRun(job.ID); {
		case err == nil:
			stopping, waits = append(stopping, job), append(waits, wait)
		case status.IsGone(err): // it has just ended, as a node may when its peer is stopped
			stopping = append(stopping, job)
		default:
			failures = append(failures, fmt.Errorf("cannot stop %s: %w", watch.Title(job), err))
		}
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		for _, wait := range waits {
			wait()
		}
	}()
	select {
	case <-exited:
	case <-time.After(stopNotice):
		fmt.Fprintln(notices, "muster: sent SIGTERM, and waiting for the job to exit; Ctrl-C ends only the wait")
		<-exited
	}
	for _, job := range stopping {
		said := watch.Title(job) + " has stopped; it has no record in this state folder"
		if record := findRecord(job.ID); record != nil {
			said = watch.Ending(job, record)
		}
		_, err := fmt.Fprintln(out, said)
		failures = append(failures, err)
	}
	return display.OneLine(failures...)
}

// signalRun tries again while the keeper is on its way out, until its socket has gone too.
func signalRun(id string) (wait func(), err error) {
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		if wait, err = status.Stop(id); !errors.Is(err, status.ErrUnreachable) || time.Since(began) > status.Timeout {
			return wait, err
		}
	}
}

func chooseToStop(ref string) (jobs []status.Job, err error) {
	if ref != "" {
		jobs, err = findRunning(ref)
	} else {
		var ids []string
		ids, err = runningIDs()
		jobs = survey(ids)
	}
	switch {
	case err != nil:
		return nil, err
	case len(jobs) == 0:
		return nil, errors.New(noJob)
	case slices.ContainsFunc(jobs, func(j status.Job) bool { return !sameJob(j, jobs[0]) }):
		return nil, fmt.Errorf("several jobs are running, so none was stopped; give muster stop the id or name of one:\n%s", jobList(jobs))
	case ref == "" && status.InOtherContainer(jobs[0].ID): // root in two containers is often two people
		return nil, fmt.Errorf("the only job runs in another container, so it was not stopped; give muster stop its id or name:\n%s", jobList(jobs))
	}
	return jobs, nil
}

func jobList(jobs []status.Job) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, j := range jobs {
		fmt.Fprintf(table, "  %s\t%s", watch.Title(j), display.Plain(j.State))
		if j.State != notAnswering {
			fmt.Fprintf(table, " after %s\t%s in %s", report.DescribeSeconds(j.Seconds), display.Quote(j.Name), display.Quote(j.Dir))
		}
		fmt.Fprintln(table)
	}
	_ = table.Flush() // a Builder takes everything
	return strings.TrimSuffix(text.String(), "\n")
}
