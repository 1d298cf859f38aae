package display

import (
	"errors"
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestTexts(t *testing.T) {
	for _, test := range [][2]string{
		{Quote("a b"), "a b"}, {Quote(""), `""`}, {Quote("a\x1b[2J\n"), `"a\x1b[2J\n"`},
		{SignalName(15), "SIGTERM"}, {SignalName(47), "signal 47"},
		{OneLine(nil, errors.New("a"), errors.New("b\nc")).Error(), `a; "b\nc"`},
		{ShellWords([]string{"a=1", "", "it's"}), `a=1 '' 'it'\''s'`},
	} {
		if test[0] != test[1] {
			t.Errorf("got %s, want %s", test[0], test[1])
		}
	}
	if err := OneLine(nil, nil); err != nil {
		t.Errorf("got %v", err)
	}
}

func TestAShellReadsItsWordsBack(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("needs bash")
	}
	word := rapid.StringMatching(`[a '"\\$*~!é\n\t\x1b]{0,6}`)
	var words []string
	for seed := range 300 {
		words = append(words, word.Example(seed))
	}
	got, err := exec.Command("bash", "-c", `printf '%s\0' `+ShellWords(words)).Output()
	if want := strings.Join(words, "\x00") + "\x00"; err != nil || string(got) != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
