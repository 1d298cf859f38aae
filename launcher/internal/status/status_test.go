package status

import (
	"crypto/rand"
	"fmt"
	"slices"
	"testing"
	"time"
)

func TestAJobIsFoundAndAnswers(t *testing.T) {
	id := rand.Text()
	ended := make(chan error, 1)
	go func() { ended <- Serve(id, func(stacks bool) Job { return Job{ID: id, State: fmt.Sprint(stacks)} }) }()
	for _, err := Ask(id, false); err != nil; _, err = Ask(id, false) {
		select {
		case err := <-ended:
			t.Fatal(err)
		case <-time.After(time.Millisecond):
		}
	}
	if ids, err := Running(id[:20]); err != nil || !slices.Equal(ids, []string{id}) {
		t.Errorf("found %v, %v", ids, err)
	}
	for _, stacks := range []bool{true, false} {
		if job, err := Ask(id, stacks); err != nil || job.ID != id || job.State != fmt.Sprint(stacks) {
			t.Errorf("got %+v, %v", job, err)
		}
	}
}
