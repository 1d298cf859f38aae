package report

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"
)

func TestTheFirstAndTheLatestEventsAreKept(t *testing.T) {
	var log EventLog
	for _, total := range []int{1000, 200, 199, 1} {
		var want []string
		for i := range total {
			log.Add(began(), Warning, strconv.Itoa(i))
			want = append(want, strconv.Itoa(i))
		}
		if total > 199 {
			want = slices.Replace(want, 100, total-99, count(total-199, "event is", "events are")+" left out here")
		}
		if got := mapped(log.Take(), func(e TimedEvent) string { return e.Text }); !slices.Equal(got, want) {
			t.Errorf("of %d: got %q", total, got)
		}
	}
}

func TestAFloodOfOneEventIsFolded(t *testing.T) {
	var log EventLog
	log.Add(began().Add(-time.Second), Notice, "early")
	for i := range 1000 {
		log.Add(began().Add(time.Duration(2+i)*time.Second), Warning, "again")
	}
	got := mapped(eventsSince(began(), log.Take()), func(e Event) string { return fmt.Sprint(e.Seconds, " ", e.Text) })
	if !slices.Equal(got, []string{"0 early", "2 again (1000 times)"}) {
		t.Errorf("got %q", got)
	}
}
