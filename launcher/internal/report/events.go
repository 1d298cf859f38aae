package report

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

// mostEvents bounds an EventLog. Its first half is kept for good, and its second holds the latest.
const mostEvents = 200

// EventLog gathers a run's events in bounded memory. Any goroutine may use it.
type EventLog struct {
	mu      sync.Mutex
	events  []TimedEvent
	dropped int
}

// TimedEvent is an Event before the report's clock is known. Repeats counts how often it came again at once.
type TimedEvent struct {
	At      time.Time
	Kind    EventKind
	Text    string
	Repeats int
}

// Add folds an event into the one before if they are alike, so that a flood of one crowds out no other.
func (l *EventLog) Add(at time.Time, kind EventKind, text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if last := len(l.events) - 1; last >= 0 && l.events[last].Kind == kind && l.events[last].Text == text {
		l.events[last].Repeats++
		return
	}
	if len(l.events) == mostEvents-1 { // one is for the count of those left out
		l.events, l.dropped = slices.Delete(l.events, mostEvents/2, mostEvents/2+1), l.dropped+1
	}
	l.events = append(l.events, TimedEvent{At: at, Kind: kind, Text: text})
}

// Take empties the log. What it returns says where events were left out.
func (l *EventLog) Take() []TimedEvent {
	l.mu.Lock()
	defer l.mu.Unlock()
	events := l.events
	if l.dropped > 0 {
		gap := TimedEvent{At: events[mostEvents/2-1].At, Kind: Notice, Text: count(l.dropped, "event is", "events are") + " left out here"}
		events = slices.Insert(events, mostEvents/2, gap)
	}
	l.events, l.dropped = nil, 0
	return events
}

// eventsSince counts what happened before the start as at the start. A run without an attempt has no start.
func eventsSince(start time.Time, events []TimedEvent) []Event {
	return mapped(events, func(e TimedEvent) Event {
		event := Event{Kind: e.Kind, Text: e.Text}
		if !start.IsZero() {
			event.Seconds = seconds(max(e.At.Sub(start), 0))
		}
		if e.Repeats > 0 {
			event.Text += fmt.Sprintf(" (%d times)", e.Repeats+1)
		}
		return event
	})
}
