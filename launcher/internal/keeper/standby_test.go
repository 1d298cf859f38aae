package keeper

import (
	"maps"
	"strings"
	"testing"

	"muster/launcher/internal/proc"
)

func TestWhenAStandbyCanReplaceAColdStart(t *testing.T) {
	type variables = map[string]string
	spec := proc.Spec{Args: []string{"python", "train.py"}, CPUs: []int{0}}
	first := variables{"RANK": "0", "MASTER_PORT": "1"}
	waiting := standby{spec: spec, variables: first}
	for name, test := range map[string]struct {
		standby   standby
		spec      proc.Spec
		variables variables
		changed   variables
		unfit     string
	}{
		"nothing has changed": {waiting, spec, first, nil, ""},
		"a new port":          {waiting, spec, variables{"RANK": "0", "MASTER_PORT": "2"}, variables{"MASTER_PORT": "2"}, ""},
		"a new rank":          {waiting, spec, variables{"RANK": "1", "MASTER_PORT": "1"}, nil, "RANK has changed"},
		"a new variable":      {waiting, spec, variables{"RANK": "0", "MASTER_PORT": "1", "X": ""}, nil, "X has changed"},
		"a lost variable":     {waiting, spec, variables{"RANK": "0"}, nil, "MASTER_PORT has changed"},
		"other arguments":     {waiting, proc.Spec{Args: []string{"python"}, CPUs: spec.CPUs}, first, nil, "arguments"},
		"other CPUs":          {waiting, proc.Spec{Args: spec.Args}, first, nil, "CPUs"},
		"it has died":         {standby{spec: spec, variables: first, dead: true}, spec, first, nil, "died"},
		"there is none":       {standby{}, spec, first, nil, "no standby"},
	} {
		changed, unfit := test.standby.compare(test.spec, test.variables)
		if !maps.Equal(changed, test.changed) || !strings.Contains(unfit, test.unfit) || (unfit == "") != (test.unfit == "") {
			t.Errorf("%s: got %v and %q", name, changed, unfit)
		}
	}
}
