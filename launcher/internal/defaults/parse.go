package defaults

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"muster/launcher/internal/diagnose"
	"muster/launcher/internal/display"
)

// File is one muster.toml.
type File struct {
	// Name is its path, safe to show. Folder is where it is.
	Name, Folder string
	// Settings are in the file's order. Whether they name flags is for the caller to judge.
	Settings []Entry
	Rules    []diagnose.Rule
}

// Entry is one key and its value.
type Entry struct {
	Key string
	// Value is a string, bool, int64, float64, []any, map[string]any or one of TOML's times.
	Value any
	// Source is such as "/etc/muster.toml:3".
	Source string
}

// Parse reads a file's bytes. No error repeats a line, which may hold a secret.
func Parse(path string, data []byte) (File, error) {
	file := File{Name: display.Quote(path), Folder: filepath.Dir(path)}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return file, fmt.Errorf("%s: %w; save it as UTF-8", file.Name, err)
	}
	var values map[string]any
	if err := toml.Unmarshal(data, &values); err != nil {
		return file, syntaxError(file.Name, data, err)
	}
	settings, rules, err := locate(file.Name, data)
	if err != nil {
		return file, err
	}
	for _, e := range settings {
		e.Value = values[e.Key]
		file.Settings = append(file.Settings, e)
	}
	tables, _ := values[ruleKey].([]any) // locate has seen that they are tables
	for i, r := range rules {
		if i == maxRules {
			return file, fmt.Errorf("%s: over the limit of %d rules in a file; one with * can stand for several", r.source, maxRules)
		}
		for j := range r.entries {
			r.entries[j].Value = tables[i].(map[string]any)[r.entries[j].Key]
		}
		rule, err := parseRule(r)
		if err != nil {
			return file, err
		}
		file.Rules = append(file.Rules, rule)
	}
	return file, nil
}

func syntaxError(name string, data []byte, err error) error {
	var rest []byte // from the fault on
	if located, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := located.Position()
		rest = bytes.SplitAfterN(data, []byte("\n"), line)[line-1]
		rest = rest[min(column-1, len(rest)):]
		name = fmt.Sprintf("%s:%d", name, line)
	}
	text, fix := strings.TrimPrefix(err.Error(), "toml: "), `write key = "value", with straight quotes around any text`
	switch char, size := utf8.DecodeRune(rest); {
	case size > 1: // the library names only its first byte
		text, fix = fmt.Sprintf("unexpected character %#U", char), "retype it with plain spaces, dashes and straight quotes"
	case bytes.HasPrefix(rest, []byte("True")), bytes.HasPrefix(rest, []byte("False")):
		fix = "write true and false in lower case"
	case char == '`':
		fix = "remove the Markdown backticks"
	case char == '\r' && !bytes.HasPrefix(rest, []byte("\r\n")):
		fix = "save the file with LF or CRLF line ends"
	case strings.Contains(text, "UTF-8"), strings.Contains(text, "U+0000"):
		fix = "save the file as UTF-8"
	case strings.Contains(text, "escape"):
		fix = "put text that has a backslash in 'single quotes'"
	case strings.Contains(text, "already"):
		fix = "give each key once, and head each rule with [[rule]]"
	}
	return fmt.Errorf("%s: this is not TOML (%s); %s", name, display.Clip(display.Plain(text), 120), fix)
}

// ruleTable is one [[rule]].
type ruleTable struct {
	source  string
	entries []Entry
}

// locate finds the keys of a valid document with their lines, which decoding does not keep, and checks its shape.
func locate(name string, data []byte) (settings []Entry, rules []ruleTable, err error) {
	source := func(node *unstable.Node) string {
		return fmt.Sprintf("%s:%d", name, 1+bytes.Count(data[:node.Raw.Offset], []byte("\n")))
	}
	// The first part stands for a dotted key, whose value is then a table.
	keyOf := func(node *unstable.Node) (e Entry, dotted bool) {
		parts := node.Key()
		parts.Next()
		return Entry{Key: string(parts.Node().Data), Source: source(parts.Node())}, !parts.IsLast()
	}
	var parser unstable.Parser
	parser.Reset(data)
	for headed := false; parser.NextExpression(); {
		node := parser.Expression()
		switch e, dotted := keyOf(node); {
		case node.Kind == unstable.ArrayTable && e.Key == ruleKey && !dotted:
			rules, headed = append(rules, ruleTable{source: e.Source}), true
		case node.Kind != unstable.KeyValue && Nearest(e.Key, []string{ruleKey}) != "":
			return nil, nil, fmt.Errorf("%s: head each rule with [[rule]]", e.Source)
		case node.Kind != unstable.KeyValue:
			return nil, nil, fmt.Errorf("%s: unknown heading %.64q; settings go at the top of the file, and the only heading is [[rule]]", e.Source, e.Key)
		case headed:
			rules[len(rules)-1].entries = append(rules[len(rules)-1].entries, e)
		case e.Key != ruleKey:
			settings = append(settings, e)
		case dotted || node.Value().Kind != unstable.Array:
			return nil, nil, fmt.Errorf("%s: head each rule with [[rule]]", e.Source)
		default:
			for tables := node.Value().Children(); tables.Next(); {
				if tables.Node().Kind != unstable.InlineTable {
					return nil, nil, fmt.Errorf("%s: head each rule with [[rule]]", e.Source)
				}
				rule := ruleTable{source: source(tables.Node())}
				for pairs := tables.Node().Children(); pairs.Next(); {
					inner, _ := keyOf(pairs.Node())
					rule.entries = append(rule.entries, inner)
				}
				rules = append(rules, rule)
			}
		}
	}
	return settings, rules, parser.Error()
}
