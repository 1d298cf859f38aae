package report

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"slices"
	"strings"

	"muster/health"
	"muster/launcher/internal/display"
)

// mostLanes is how many ranks get a lane for no other reason than their number. The table of groups has them all.
const mostLanes = 256

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	pageStyle string
)

// page is what the template is given besides the report.
type page struct {
	*Report
	Style             template.CSS
	Diagnosis, Run    []fact
	Stood, Found      []fact
	Quoted            []string
	Call, Trained     string
	Sides             []callRow
	Recovery          []fact
	Aftermath         []fact
	Ticks, Marks      []mark
	Plots             []plot
	Lanes             []lane
	RanksWithoutLanes int
}

// lane is the life of one rank.
type lane struct {
	Rank
	About  string
	Length float64 // in percent; 0 for a rank of another node
	Marks  []mark
}

// HTML returns the report as one page that loads nothing and runs no script.
func (r *Report) HTML() ([]byte, error) {
	layout, err := template.New("page").Funcs(template.FuncMap{
		"plain": display.Plain, "lines": func(text string) []string { return strings.Split(text, "\n") },
		"clock": clock, "lasting": lasting, "bytes": health.FormatBytes,
		"ending": ending, "part": part, "rankNames": rankNames, "story": r.story,
		"attemptDetails": r.attemptDetails, "healthCheckOutput": r.healthCheckOutput,
	}).Parse(pageTemplate)
	var out bytes.Buffer
	if err == nil {
		err = layout.Execute(&out, r.page())
	}
	if err != nil {
		return nil, fmt.Errorf("cannot draw the report: %w", err)
	}
	return out.Bytes(), nil
}

func (r *Report) page() page {
	a, sides := r.axis(), r.sides(unlimited)
	p := page{
		Report: r, Style: template.CSS(pageStyle), Run: r.runFacts(),
		Diagnosis: slices.Concat(r.causeFacts(nil, sides), r.checkFacts()),
		Stood:     r.stoodFacts(sides, unlimited),
		Quoted:    r.summaryLines(),
		Found:     r.findingFacts(unlimited),
		Recovery:  r.recoveryFacts(unlimited),
		Trained:   r.trained(unlimited),
		Sides:     mapped(sides, rowOf),
		Aftermath: slices.Concat(single("reclaimed", r.Reclaimed.String(), vital), r.aftermathFacts()),
		Plots:     mapped(r.pools(), a.plot),
		Marks:     mapped(r.Events, func(e Event) mark { return a.mark(e.Seconds, string(e.Kind), e.Text) }),
	}
	if len(sides) > 0 {
		p.Call = join(" ", callName(r.Calls), callGroup(r.Calls))
	}
	if series := r.stepSeries(); series != nil {
		steps := a.stepPlot(series)
		steps.Marks = slices.DeleteFunc(slices.Clone(p.Marks), func(m mark) bool { return m.Kind != string(Finding) })
		p.Plots = slices.Insert(p.Plots, 0, steps)
	}
	if len(r.Attempts) > 0 {
		p.Ticks = a.ticks()
	}
	for i, rank := range r.Ranks {
		if i < mostLanes || len(rank.Output) > 0 || r.Cause != nil && isRank(r.Cause.Rank, rank.Rank) {
			p.Lanes = append(p.Lanes, a.lane(rank))
		}
	}
	p.RanksWithoutLanes = len(r.Ranks) - len(p.Lanes)
	return p
}

func (a axis) mark(seconds float64, kind, text string) mark {
	return mark{a.at(seconds), kind, clock(seconds) + "  " + text}
}

func (a axis) lane(rank Rank) lane {
	l := lane{Rank: rank, About: join(" · ", part(rank.Role, rank.Note), rank.Host)}
	if rank.PID == 0 {
		return l
	}
	l.About = join(" · ", l.About, fmt.Sprint("PID ", rank.PID), strings.Join(rank.GPUs, ", "))
	l.Length = 100
	type moment struct {
		seconds    float64
		kind, text string
	}
	moments := mapped(rank.SignalsSent, func(s SentSignal) moment { return moment{s.Seconds, "signal", "muster sent " + s.Signal} })
	if n := len(rank.Output); n > 0 {
		moments = append(moments, moment{rank.Output[n-1].Seconds, "output", "last output"})
	}
	if rank.ExitSeconds != nil {
		l.Length = a.at(*rank.ExitSeconds)
		moments = append(moments, moment{*rank.ExitSeconds, "exit", "ended: " + ending(rank.Ending)})
	}
	slices.SortStableFunc(moments, func(a, b moment) int { return cmp.Compare(a.seconds, b.seconds) })
	l.Marks = mapped(moments, func(m moment) mark { return a.mark(m.seconds, m.kind, m.text) })
	return l
}
