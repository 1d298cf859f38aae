// Package display makes text from a job, a peer or a file name safe to show.
package display

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Plain makes a job's text safe to show on one line. It drops escape codes and control and format characters, and turns
// tabs and line ends into spaces. Bytes that are not UTF-8 are read as Latin-1.
func Plain(raw string) string {
	clean := 0
	for clean < len(raw) && raw[clean] >= ' ' && raw[clean] <= '~' {
		clean++
	}
	if clean == len(raw) {
		return raw
	}
	var text strings.Builder
	text.Grow(len(raw))
	text.WriteString(raw[:clean])
	for raw = raw[clean:]; raw != ""; {
		char, size := utf8.DecodeRuneInString(raw)
		if char == utf8.RuneError && size == 1 {
			char = rune(raw[0])
		}
		switch {
		case char >= ' ' && char <= '~':
			text.WriteByte(byte(char))
		case char == '\x1b':
			size = escapeLength(raw)
		case char == '\t', char == '\n', char == '\r', char == '\u00a0':
			text.WriteByte(' ')
		case !unicode.IsControl(char) && !unicode.In(char, unicode.Cf, unicode.Zl, unicode.Zp):
			text.WriteRune(char)
		}
		raw = raw[size:]
	}
	return text.String()
}

// escapeLength measures the ECMA-48 sequence that starts raw.
func escapeLength(raw string) int {
	if len(raw) < 2 {
		return 1
	}
	end := 1
	switch raw[1] {
	case ']', 'P', '_', '^': // a string, up to a bell or the next escape; one that is never closed hides nothing
		return 2 + max(0, strings.IndexAny(raw[2:], "\a\x1b"))
	case '[':
		for end++; end < len(raw) && raw[end] >= ' ' && raw[end] <= '?'; end++ {
		}
	default:
		for ; end < len(raw) && raw[end] >= ' ' && raw[end] <= '/'; end++ {
		}
	}
	if end < len(raw) && raw[end] >= '0' && raw[end] <= '~' {
		end++
	}
	return end
}

// Clip shortens text to at most limit bytes and an ellipsis.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit] + "…"
}
