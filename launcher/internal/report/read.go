package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"muster/launcher/internal/diagnose"
)

const cutShort = "the gzip file is cut short, so the end of the log is missing"

// Read opens a JSON report, or else diagnoses the text as a job's log. The name and muster's version go into the
// report of a log.
func Read(source io.Reader, name, version string, rules ...diagnose.Rule) (*Report, error) {
	r, err := read(source, name, version, rules)
	return r, wrapRead(name, err)
}

func read(source io.Reader, name, version string, rules []diagnose.Rule) (*Report, error) {
	text, cut, err := asText(source)
	if err != nil {
		return nil, err
	}
	start, err := readStart(text)
	if err != nil {
		return nil, err
	}
	if err := checkIsText(start); err != nil {
		return nil, err
	}
	reports, rest, err := takeReports(start)
	if err != nil {
		return nil, err
	}
	if len(reports) == 0 && beginsAsReport(start) {
		return nil, errChanged // read as a log, the errors that it quotes would make a garbled verdict
	}
	// A job's log may quote a report, so a failure in the text around one comes first.
	verdict, err := diagnose.ReadLog(io.MultiReader(bytes.NewReader(rest), text), rules...)
	switch {
	case err != nil:
		return nil, err
	case verdict.Cause != nil:
		if *cut {
			verdict.Cause.Evidence = append(verdict.Cause.Evidence, cutShort)
		}
	case len(reports) == 1:
		return reports[0], nil
	case verdict.Own != nil && len(reports) == 0:
		return fromSummary(name, version, verdict.Own, *cut), nil
	case len(reports) > 1:
		return nil, fmt.Errorf("it holds %d reports; save the one that you want in a file of its own", len(reports))
	case holdsReport(start):
		return nil, errChanged
	case *cut:
		return nil, errors.New("the gzip file is cut short, and the part that is there shows no failure; copy it again once the job has ended")
	case len(start) < searchReach && isOneJSONValue(start):
		return nil, errors.New("it is JSON, but not a whole report; give the file that --report wrote, or the job's log")
	}
	return fromLog(name, version, verdict), nil
}

// readStart returns enough of a text to hold any report that begins in it, and little of a plain log.
func readStart(text io.Reader) ([]byte, error) {
	var start bytes.Buffer
	_, err := start.ReadFrom(io.LimitReader(text, searchReach))
	if err == nil && mentionsReport(start.Bytes()) {
		_, err = start.ReadFrom(io.LimitReader(text, largestReport-searchReach))
	}
	return start.Bytes(), err
}

// isOneJSONValue reports whether the text is one object or array, or the start of an object, and nothing more.
func isOneJSONValue(text []byte) bool {
	text = bytes.TrimSpace(text)
	if bytes.HasPrefix(text, []byte("{")) && errors.Is(json.NewDecoder(bytes.NewReader(text)).Decode(new(json.RawMessage)), io.ErrUnexpectedEOF) {
		return true
	}
	return bytes.IndexAny(text, "{[") == 0 && json.Valid(text)
}

// fromLog makes the report of a plain log file.
func fromLog(file, version string, verdict diagnose.Verdict) *Report {
	r := &Report{
		Version: formatVersion, Outcome: unknown, ExitCode: verdict.ExitStatus, LogFile: file, Muster: version,
		Command: []string{}, Attempts: []Try{}, Findings: masker{}.findings(verdict.Findings), BadNodes: BadNodes{Evicted: []BadNode{}},
	}
	if verdict.Cause != nil {
		r.Outcome = Failed
	}
	r.setVerdict(&Attempt{Verdict: verdict}, masker{})
	return r
}
