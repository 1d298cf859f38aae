package report

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"muster/health"
	"muster/launcher/internal/exit"
)

// Store is one user's records of runs. No record is ever rewritten, so runs on any number of nodes share it
// without a lock:
//
//	records/END-ID-KEY.json   the report of a finished run; KEY stands for its folder and command
//	runs/ID/                  the run's own files
//
// Since the names say all that is needed to order, find and prune, only a record that is wanted is opened.
type Store struct {
	// Dir is private to the user. Names in it other than the two above are free for other state.
	Dir string
}

// unmeasured is the key of a run that started nothing.
const unmeasured = "0"

type record struct {
	file, id, key string
	// unsaved is set for a killed run, whose file no launch has written yet.
	unsaved *Report
}

func (s Store) records() string { return filepath.Join(s.Dir, "records") }
func (s Store) runs() string    { return filepath.Join(s.Dir, "runs") }

// Save keeps the report of a finished run.
func (s Store) Save(r *Report) error {
	data, err := encode(r, "")
	if err != nil {
		return err
	}
	if err = os.MkdirAll(s.records(), 0o700); err == nil {
		err = replace(filepath.Join(s.records(), recordName(r)), data, nil)
	}
	if err != nil {
		return fmt.Errorf("cannot keep the record of this run: %w", err)
	}
	return nil
}

func recordName(r *Report) string {
	key := unmeasured
	if len(r.Attempts) > 0 {
		key = commandKey(r.Dir, r.Command)
	}
	return fmt.Sprintf("%s-%s-%s.json", r.End.UTC().Format("20060102T150405.000000Z"), r.ID, key)
}

// commandKey takes the command as a report has it, so that no secret goes into the hash.
func commandKey(dir string, command []string) string {
	hash := fnv.New64a()
	hash.Write([]byte(dir + "\x00" + strings.Join(command, "\x00")))
	return fmt.Sprintf("%016x", hash.Sum64())
}

// LastFootprint returns what the last finished run of this run's command, in its folder, took. It is zero if no such
// run started its ranks, or if the record cannot be read.
func (s Store) LastFootprint(run *Run) health.Footprint {
	_, command := newMasker(run.Command, run.Environ)
	key := commandKey(run.Dir, boundCommand(command))
	for _, record := range parseRecords(sortedNames(s.records())) {
		if record.key != key {
			continue
		}
		// This is on the way to the start, and the measurements are the smallest part of a record to decode.
		var measured health.Record
		if data, err := os.ReadFile(filepath.Join(s.records(), record.file)); err == nil && json.Unmarshal(data, &measured) == nil {
			return measured.Footprint()
		}
		break
	}
	return health.Footprint{}
}

// Find returns the report of the latest job that ref names, or else of the run whose id starts with it. With no ref,
// that is the run that finished last.
func (s Store) Find(ref string) (*Report, error) {
	if ref != "" {
		if nodes, err := s.Lookup(ref); err == nil && nodes[0].Names(nodes[0].ID, ref) {
			return s.reportOf(nodes)
		}
	}
	return s.findByID(ref)
}

// reportOf takes a node that saw the job to its end, and among those one on this machine. A damaged record hides no other.
func (s Store) reportOf(nodes []Known) (*Report, error) {
	var reports []*Report
	var lastStart time.Time
	failure := noReport(nodes[0].ID)
	for _, record := range s.endedRuns() {
		if !slices.ContainsFunc(nodes, func(k Known) bool { return k.ID == record.id }) {
			continue
		}
		r, err := s.open(record)
		if err != nil {
			failure = err
			continue
		}
		reports = append(reports, r)
		if start := r.lastTry().Start; start.After(lastStart) {
			lastStart = start
		}
	}
	if len(reports) == 0 {
		return nil, failure
	}
	host, _ := os.Hostname()
	merit := func(r *Report) []int {
		// A node that leaves an elastic job causes no restart: the others begin an attempt after its end.
		stayed := !r.End.Before(lastStart)
		return []int{oneIf(len(r.Attempts) > 0), r.Restarts, oneIf(r.ExitCode != exit.Refused), oneIf(stayed), oneIf(r.Host == host), -r.Node}
	}
	return slices.MaxFunc(reports, func(a, b *Report) int { return slices.Compare(merit(a), merit(b)) }), nil
}

func oneIf(set bool) int {
	if set {
		return 1
	}
	return 0
}

func noReport(id string) error {
	return fmt.Errorf("run %s has no report: it is still running, or was killed outright; muster logs %[1]s shows its output, and muster clean ends what a killed run has left", id)
}

func (s Store) findByID(id string) (*Report, error) {
	matches := slices.DeleteFunc(s.endedRuns(), func(r record) bool { return !strings.HasPrefix(r.id, id) })
	switch {
	case len(matches) == 0 && id == "":
		return nil, fmt.Errorf("no run is on record in %s; run a job first, or name a log file", s.Dir)
	case len(matches) == 0 && isID(id) && slices.Contains(sortedNames(s.runs()), id):
		return nil, noReport(id)
	case len(matches) == 0:
		return nil, fmt.Errorf("%q is neither a file nor a kept run; see muster report --list", id)
	case id != "" && slices.ContainsFunc(matches, func(r record) bool { return r.id != matches[0].id }):
		return nil, fmt.Errorf("%d runs start with %q; give more of the id, from muster report --list", len(matches), id)
	}
	return s.open(matches[0])
}

// endedRuns returns the records, and among them the killed runs that have none yet, the newest first.
func (s Store) endedRuns() []record {
	killed := s.killedReports()
	ended := parseRecords(sortedNames(s.records()))
	for _, r := range killed {
		if !slices.ContainsFunc(ended, func(saved record) bool { return saved.id == r.ID }) { // a launch may just have saved it
			ended = append(ended, record{file: recordName(r), id: r.ID, unsaved: r})
		}
	}
	slices.SortFunc(ended, func(a, b record) int { return strings.Compare(b.file, a.file) })
	return ended
}

func (s Store) open(record record) (*Report, error) {
	if record.unsaved != nil {
		return record.unsaved, nil
	}
	path := filepath.Join(s.records(), record.file)
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	r, err := decode(file)
	return r, wrapRead(path, err)
}

// parseRecords returns the records among sorted file names, the newest first.
func parseRecords(files []string) []record {
	records := make([]record, 0, len(files))
	for _, file := range slices.Backward(files) {
		name, isJSON := strings.CutSuffix(file, ".json")
		_, name, _ = strings.Cut(name, "-")
		if id, key, _ := strings.Cut(name, "-"); isJSON && isID(id) {
			records = append(records, record{file: file, id: id, key: key})
		}
	}
	return records
}

func isID(text string) bool {
	return len(text) == idLength && strings.Trim(text, "0123456789abcdef") == ""
}

// sortedNames takes a folder that cannot be read for an empty one.
func sortedNames(dir string) []string {
	folder, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(-1)
	slices.Sort(names)
	return names
}
