package admin

import (
	"cmp"
	"fmt"
	"os/user"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"muster/health"
	"muster/launcher/internal/deadrun"
	"muster/launcher/internal/display"
	"muster/launcher/internal/report"
	"muster/shm"
)

// cleanRows is the most rows in one of the tables of a cleanupResult.
const cleanRows = 200

// String is the text that muster clean prints.
func (c cleanupResult) String() string {
	var parts []string
	for _, run := range c.Runs {
		parts = append(parts, runText(run, c.options.DryRun))
	}
	if len(c.Leftovers) > 0 {
		parts = append(parts, leftoverText(c.Leftovers, c.options))
	}
	return cmp.Or(strings.Join(parts, "\n"), "nothing to clean\n")
}

func runText(r deadrun.Cleanup, dryRun bool) string {
	reclaimed, killed, removed := "reclaimed", "killed", "removed"
	if dryRun {
		reclaimed, killed, removed = "would reclaim", "kill", "remove"
	}
	var rows [][]string
	for _, process := range r.Killed {
		rows = append(rows, []string{killed, fmt.Sprintf("process %d", process.PID), process.Name})
	}
	for _, object := range r.Kept {
		rows = append(rows, []string{"kept", object.Name, health.FormatBytes(object.Bytes), object.Reason})
	}
	for _, object := range r.Removed {
		rows = append(rows, []string{removed, object.Name, health.FormatBytes(object.Bytes)})
	}
	total := len(r.Killed) + len(r.Kept) + r.Unlisted + r.Semaphores + r.Segments + r.Folders
	counts := report.Reclaimed{Processes: len(r.Killed), Semaphores: r.Semaphores, Segments: r.Segments, Folders: r.Folders, Bytes: r.Bytes}
	return fmt.Sprintf("run %s: %s %s\n%s", display.Quote(r.ID), reclaimed, cmp.Or(counts.String(), "nothing"), clipped(rows, total))
}

func leftoverText(leftovers []shm.Leftover, options CleanOptions) string {
	fate := ""
	switch {
	case options.Unclaimed && options.DryRun:
		fate = "to remove"
	case options.Unclaimed:
		fate = "removed"
	}
	rows := [][]string{{"NAME", "OWNER", "AGE", "SIZE"}}
	owners := map[int]string{}
	count, bytes := 0, int64(0)
	for _, item := range leftovers {
		if item.Reason == "" {
			count, bytes = count+1, bytes+item.Bytes
		}
		if owners[item.Owner] == "" {
			owners[item.Owner] = ownerName(item.Owner)
		}
		age := strings.TrimSpace(humanize.RelTime(time.Time{}, time.Time{}.Add(max(item.Age, time.Second)), "", ""))
		row := []string{item.Name, owners[item.Owner], age, health.FormatBytes(item.Bytes)}
		if note := cmp.Or(item.Reason, fate); note != "" {
			row = append(row, note)
		}
		rows = append(rows, row)
	}
	text := "held by no process, and in no journal of muster's:\n" + clipped(rows, len(rows))
	if count == 0 {
		return text
	}
	amount := fmt.Sprintf("%s (%s)", english.Plural(count, "object", ""), health.FormatBytes(bytes))
	if fate == "" {
		return text + "muster clean --unclaimed removes " + amount + "; nothing proves that their jobs are dead\n"
	}
	return text + amount + " " + fate + "\n"
}

func ownerName(id int) string {
	if account, err := user.LookupId(strconv.Itoa(id)); err == nil {
		return account.Username
	}
	return strconv.Itoa(id)
}

// clipped lays out the first rows of a table that has total rows in all.
func clipped(rows [][]string, total int) string {
	rows = rows[:min(len(rows), cleanRows)]
	if total > len(rows) {
		return columns(rows) + fmt.Sprintf("  and %d more\n", total-len(rows))
	}
	return columns(rows)
}
