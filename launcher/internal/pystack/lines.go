package pystack

// lineAt returns the line of the instruction at an offset in bytes, given a code object's line table and first line.
// It returns false for an instruction that has none.
func lineAt(minor int, table []byte, line, offset int) (int, bool) {
	switch {
	case offset < 0:
		return 0, false
	case minor < 10:
		return lineFromSteps(table, line, offset), true
	case minor == 10:
		return lineFromRanges(table, line, offset)
	}
	return lineFromLocations(table, line, offset)
}

// lineFromSteps reads co_lnotab: pairs of the distance to the start of a new line, and the change of the line.
func lineFromSteps(table []byte, line, offset int) int {
	for ; len(table) >= 2 && offset >= int(table[0]); table = table[2:] {
		offset, line = offset-int(table[0]), line+int(int8(table[1]))
	}
	return line
}

// lineFromRanges reads the co_linetable of 3.10: pairs of a range's length, and the change of the line at its start.
func lineFromRanges(table []byte, line, offset int) (int, bool) {
	const noLine = -128
	for ; len(table) >= 2; table = table[2:] {
		change := int(int8(table[1]))
		if change != noLine {
			line += change
		}
		if offset -= int(table[0]); offset < 0 {
			return line, change != noLine
		}
	}
	return 0, false
}

// lineFromLocations reads co_linetable from 3.11 on. Only the first byte of an entry has its top bit set. That byte
// has the entry's form in four bits, and in three more how many instructions it covers, less one.
func lineFromLocations(table []byte, line, offset int) (int, bool) {
	const sameLine, noColumns, long, noLine = 10, 13, 14, 15
	for i, first := range table {
		if first < 0x80 {
			continue
		}
		form := int(first >> 3 & 15)
		switch {
		case form == noColumns || form == long:
			line += signedVarint(table[i+1:])
		case form > sameLine && form < noColumns:
			line += form - sameLine
		}
		if offset -= 2 * int(first&7+1); offset < 0 {
			return line, form != noLine
		}
	}
	return 0, false
}

// signedVarint reads groups of six bits, lowest first, each with a seventh that says if more follow. Bit 0 is the sign.
func signedVarint(data []byte) int {
	value := 0
	for i, group := range data[:min(len(data), 6)] {
		value |= int(group&63) << (6 * i)
		if group&64 == 0 {
			break
		}
	}
	if value&1 != 0 {
		return -(value >> 1)
	}
	return value >> 1
}
