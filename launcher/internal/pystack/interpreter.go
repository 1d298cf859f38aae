package pystack

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
)

// longestName is where faulthandler cuts a name too.
const longestName = 500

var errUnknown = errors.New("the process runs no CPython from 3.8 to 3.14")

// interpreter is the main interpreter of a process.
type interpreter struct {
	memory
	layout
	address             uint64
	codeType, bytesType uint64
}

func findInterpreter(m memory) (*interpreter, error) {
	objects, err := findObjects(m)
	if err != nil {
		return nil, err
	}
	symbol := func(name string) uint64 { return lookup(m, objects, name) }
	runtime := symbol("_PyRuntime")
	if runtime == 0 {
		return nil, errUnknown
	}
	p := &interpreter{memory: m, codeType: symbol("PyCode_Type"), bytesType: symbol("PyBytes_Type")}
	switch minor := minorVersion(m, symbol); {
	case minor < 8 || minor > 14:
		return nil, errUnknown
	case minor < 13:
		p.layout = fixedLayout(minor)
	default:
		p.layout = describedLayout(&p.memory, runtime, minor)
	}
	p.address = p.u64(runtime + p.mainInterpreter)
	return p, p.err
}

// minorVersion returns 0 for a version that it cannot tell, and 8 for 3.9 too, as they have one layout.
func minorVersion(m memory, symbol func(string) uint64) int {
	const releaseCandidate = 0xc // layouts change until then
	if address := symbol("Py_Version"); address != 0 {
		if version := m.u32(address); version>>24 == 3 && version>>4&0xf >= releaseCandidate {
			return int(version >> 16 & 0xff)
		}
		return 0
	}
	// Before 3.11 no variable has the version, but each release exports new functions.
	switch {
	case symbol("Py_NewRef") != 0:
		return 10
	case symbol("Py_RunMain") != 0:
		return 8
	}
	return 0
}

// describe returns a call as a line of a dump. It returns nothing for a frame that is at no line of source: one that
// has not started, or one that the interpreter inserted.
func (p *interpreter) describe(c call) string {
	p.require(p.u64(c.code+p.objectType) == p.codeType)
	table := p.u64(c.code + p.codeLines)
	p.require(p.u64(table+p.objectType) == p.bytesType)
	lines := p.bytes(table+p.bytesData, p.u64(table+p.bytesSize))
	line, ok := lineAt(p.minor, lines, int(int32(p.u32(c.code+p.codeFirstLine))), p.offset(c))
	if !ok {
		return ""
	}
	return fmt.Sprintf("  File \"%s\", line %d in %s\n", p.text(p.u64(c.code+p.codeFile)), line, p.text(p.u64(c.code+p.codeName)))
}

// offset returns how many bytes into its bytecode a call is.
func (p *interpreter) offset(c call) int {
	switch {
	case p.minor < 10:
		return int(int32(c.position))
	case p.minor == 10:
		return 2 * int(int32(c.position))
	case p.codeCopies != 0:
		return int(c.position - p.u64(p.u64(c.code+p.codeCopies)+8+8*uint64(c.copyIndex)))
	}
	return int(c.position - c.code - p.codeBytecode)
}

// text reads a str, and escapes what would break a line or drive a terminal.
func (p *interpreter) text(address uint64) string {
	state := p.u32(address+p.stringState) >> p.stringKindShift
	width, compact, ascii := uint64(state&7), state&8 != 0, state&16 != 0
	if !p.require(width == 1 || width == 2 || width == 4) || !compact { // a subclass keeps its characters elsewhere
		return "???"
	}
	start, length := p.unicodeData, p.u64(address+p.stringLength)
	if ascii {
		start = p.asciiData
	}
	var text strings.Builder
	for data := p.bytes(address+start, width*min(length, longestName)); len(data) > 0; data = data[width:] {
		var padded [4]byte
		copy(padded[:], data[:width])
		if r := rune(block(padded[:]).u32(0)); unicode.IsPrint(r) {
			text.WriteRune(r)
		} else {
			fmt.Fprintf(&text, `\u%04x`, r)
		}
	}
	if length > longestName {
		text.WriteString("...")
	}
	return text.String()
}
