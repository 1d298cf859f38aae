package pystack

import "bytes"

// layout says where one build of CPython keeps the fields that a stack is made of. Each is an offset in bytes.
type layout struct {
	minor int

	mainInterpreter uint64 // in _PyRuntime
	firstThread     uint64 // in an interpreter

	threadNext, threadInterpreter, threadID uint64
	// threadFrame holds the innermost frame. In 3.11 and 3.12 it holds a _PyCFrame, which has that at cframeFrame.
	threadFrame, cframeFrame uint64

	frameCaller, frameCode, framePosition uint64
	frameOwner                            uint64 // from 3.12
	codeFile, codeName                    uint64
	codeFirstLine, codeLines              uint64
	codeBytecode                          uint64 // from 3.11
	// From 3.14, each thread of a free-threaded build runs its own copy of the bytecode.
	frameCopyIndex, codeCopies uint64

	objectType, bytesSize, bytesData uint64
	stringLength, stringState        uint64
	stringKindShift                  int // in bits
	asciiData, unicodeData           uint64
}

// fixedLayout is for 3.8 to 3.12. The offsets come from the headers, and are the same on amd64 and arm64.
func fixedLayout(minor int) layout {
	l := layout{
		minor: minor, mainInterpreter: 40, firstThread: 8,
		threadNext: 8, threadInterpreter: 16, threadID: 176, threadFrame: 24,
		frameCaller: 24, frameCode: 32, framePosition: 104,
		codeFile: 104, codeName: 112, codeFirstLine: 40, codeLines: 120,
		objectType: 8, bytesSize: 16, bytesData: 32,
		stringLength: 16, stringState: 32, stringKindShift: 2, asciiData: 48, unicodeData: 72,
	}
	if minor >= 10 {
		l.framePosition = 96
	}
	if minor >= 11 {
		l.mainInterpreter, l.firstThread = 48, 16
		l.threadID, l.threadFrame, l.cframeFrame = 152, 56, 8
		l.frameCaller, l.framePosition = 48, 56
		l.codeFile, l.codeName, l.codeFirstLine, l.codeLines, l.codeBytecode = 112, 120, 72, 136, 184
	}
	if minor >= 12 {
		l.firstThread = 72
		l.threadID, l.cframeFrame = 136, 0
		l.frameCaller, l.frameCode, l.frameOwner = 8, 0, 70
		l.codeFirstLine, l.codeBytecode = 68, 192
		l.asciiData, l.unicodeData = 40, 56
	}
	return l
}

// describedLayout is for 3.13 and 3.14, whose _PyRuntime starts with _Py_DebugOffsets. That table describes the build,
// but its own layout changes with each minor version.
func describedLayout(m *memory, runtime uint64, minor int) layout {
	table := m.bytes(runtime, 1024)
	m.require(bytes.HasPrefix(table, []byte("xdebugpy")))
	at := func(in313, in314 uint64) uint64 {
		offset := table.u64([]uint64{in313, in314}[minor-13])
		m.require(offset < 1<<20)
		return offset
	}
	l := layout{
		minor: minor, mainInterpreter: at(40, 40) + 8, firstThread: at(72, 72), // the main one follows the list's head
		threadNext: at(168, 192), threadInterpreter: at(176, 200), threadFrame: at(184, 208), threadID: at(192, 216),
		frameCaller: at(232, 256), frameCode: at(240, 264), framePosition: at(248, 272), frameOwner: at(264, 288),
		codeFile: at(280, 320), codeName: at(288, 328), codeLines: at(304, 344), codeFirstLine: at(312, 352),
		codeBytecode: at(344, 384), objectType: at(360, 408), bytesSize: at(520, 600), bytesData: at(528, 608),
		stringState: at(544, 624), stringLength: at(552, 632), stringKindShift: 2,
		asciiData: at(560, 640), unicodeData: at(560, 640) + 16,
	}
	if freeThreaded := table.u64(16) != 0; freeThreaded && minor >= 14 {
		l.frameCopyIndex, l.codeCopies, l.stringKindShift = table.u64(304), table.u64(392), 8
	}
	return l
}
