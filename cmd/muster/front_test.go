package main

import (
	"os"
	"strconv"
	"strings"
	"testing"
)

func TestTheFrontInCKnowsEverySubcommand(t *testing.T) {
	var names []string
	for _, command := range subcommands() {
		names = append(names, strconv.Quote(command.Name))
	}
	want := "{" + strings.Join(names, ", ") + "}"
	if source, err := os.ReadFile("front_cgo.go"); err != nil || !strings.Contains(string(source), want) {
		t.Errorf("front_cgo.go lacks %s (%v)", want, err)
	}
}
