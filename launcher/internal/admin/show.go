package admin

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/term"

	"muster/launcher/internal/diagnose"
	"muster/launcher/internal/report"
)

// ShowOptions are the arguments of "muster report".
type ShowOptions struct {
	// Source is a JSON report, a log, "-" for standard input, or a kept run: the start of its id, or one of
	// its labels. Empty means the run that finished last.
	Source string
	JSON   bool
	// HTML is a file to write the page to, in place of printing the text.
	HTML string
	// Version is muster's, for the report of a log.
	Version string
	// Rules apply to a log.
	Rules []diagnose.Rule
}

// ShowReport prints or converts a report.
func ShowReport(out *os.File, options ShowOptions) error {
	if options.HTML != "" {
		if err := checkPagePath(options.HTML, options.Source); err != nil {
			return err
		}
	}
	found, err := findReport(options)
	if err != nil {
		return err
	}
	if options.HTML != "" {
		page, err := found.HTML()
		if err == nil {
			err = report.WriteFile(options.HTML, page)
		}
		if err != nil || !options.JSON {
			return err
		}
	}
	if options.JSON {
		return writeRendered(out, found.JSON)
	}
	_, err = out.WriteString(found.Details(report.Style{Color: report.WantsColor(term.IsTerminal(int(out.Fd())))}))
	return err
}

// checkPagePath comes before the reading, which takes a while for a long log.
func checkPagePath(path, source string) error {
	page, _ := os.Stat(path) // a file that is missing is not the same as any
	read, _ := os.Stat(source)
	if os.SameFile(page, read) {
		return fmt.Errorf("the page would overwrite %q; give --html another name", source)
	}
	if source == "" && page != nil && page.Mode().IsRegular() && page.Size() > 0 && !mayBePage(path) {
		return fmt.Errorf("the page would overwrite %q; to make a page from that file, write muster report FILE --html page.html", path)
	}
	return report.CheckWritable(path)
}

func mayBePage(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return true // as it could not be meant for the source
	}
	defer file.Close()
	const doctype = "<!doctype html"
	start := make([]byte, len(doctype))
	_, _ = io.ReadFull(file, start) // then it is no page
	return strings.EqualFold(string(start), doctype) || strings.HasPrefix(filepath.Ext(path), ".htm")
}

func findReport(options ShowOptions) (*report.Report, error) {
	if options.Source == "-" {
		return readFile(os.Stdin, "standard input", options)
	}
	file, err := os.Open(options.Source)
	if failure, ok := errors.AsType[*fs.PathError](err); ok && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read %q: %w", options.Source, failure.Err)
	}
	if err == nil {
		defer file.Close()
		// A run is often named like the folder of its checkpoints.
		if info, err := file.Stat(); err == nil && info.IsDir() {
			if kept, err := findKept(options.Source); err == nil {
				return kept, nil
			}
		}
		return readFile(file, options.Source, options)
	}
	return findKept(options.Source)
}

func readFile(file io.Reader, name string, options ShowOptions) (*report.Report, error) {
	read, err := report.Read(file, name, options.Version, options.Rules...)
	if err != nil || len(read.LogSummary) == 0 {
		return read, err
	}
	if store, err := report.FindStore(); err == nil {
		read = store.Complete(read)
	}
	return read, nil
}

func findKept(ref string) (*report.Report, error) {
	store, err := report.FindStore()
	if err != nil {
		return nil, err
	}
	return store.Find(ref)
}

// ListRuns prints the kept runs, the last first. A record that cannot be read costs a warning, and hides no other.
func ListRuns(out *os.File, warnings io.Writer, asJSON bool) error {
	store, err := report.FindStore()
	if err != nil {
		return err
	}
	listing, damaged := store.List()
	for _, err := range damaged {
		fmt.Fprintln(warnings, "muster: warning:", err)
	}
	if asJSON {
		return writeRendered(out, listing.JSON)
	}
	columns, _, err := term.GetSize(int(out.Fd()))
	if err != nil || columns == 0 {
		columns = math.MaxInt16
	}
	_, err = out.WriteString(listing.Table(columns))
	return err
}

func writeRendered(out io.Writer, render func() ([]byte, error)) error {
	data, err := render()
	if err == nil {
		_, err = out.Write(data)
	}
	return err
}
