package pystack

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

// From the ELF specification. Importing debug/elf for them would add its tables to every start of muster.
const (
	elfMagic                                       = "\x7fELF\x02\x01" // 64-bit, little-endian
	elfHeaderSize, segmentSize, tagSize, entrySize = 64, 56, 16, 24
	segmentLoad, segmentDynamic                    = 1, 2
	tagHash, tagStrings, tagSymbols, tagGNUHash    = 4, 5, 6, 0x6ffffef5
)

// longestChain bounds the search of one bucket of a hash table.
const longestChain = 1024

// object is a program or a library as the dynamic linker sees it. It is read from memory, because its file may be on a
// stalled file system, in another mount namespace, or replaced.
type object struct {
	bias                            uint64
	symbols, strings, hash, gnuHash uint64
}

// findObjects returns the objects that may hold the interpreter, in the order in which the linker searches them.
func findObjects(m memory) ([]object, error) {
	program, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", m.pid))
	if err != nil {
		return nil, err
	}
	maps, err := os.Open(fmt.Sprintf("/proc/%d/maps", m.pid))
	if err != nil {
		return nil, err
	}
	defer maps.Close()
	var objects []object
	lines := bufio.NewScanner(maps)
	for lines.Scan() {
		line := lines.Bytes()
		slash := bytes.IndexByte(line, '/')
		if slash < 0 || !bytes.Contains(line[:slash], []byte("p 00000000 ")) { // private, and the start of a file
			continue
		}
		file := string(line[slash:])
		// Python is not the program where it was started through the dynamic linker.
		if file != program && !strings.HasPrefix(strings.TrimPrefix(path.Base(file), "lib"), "python") {
			continue
		}
		start, _, _ := bytes.Cut(line, []byte("-"))
		address, _ := strconv.ParseUint(string(start), 16, 64) // nothing is loaded at 0
		if loaded, ok := readObject(m, address); ok && file == program {
			objects = slices.Insert(objects, 0, loaded)
		} else if ok {
			objects = append(objects, loaded)
		}
	}
	return objects, lines.Err()
}

func readObject(m memory, start uint64) (o object, ok bool) {
	header := m.bytes(start, elfHeaderSize)
	if !bytes.HasPrefix(header, []byte(elfMagic)) {
		return o, false
	}
	var dynamic block
	for segment := range slices.Chunk(m.bytes(start+header.u64(32), uint64(header.u16(56))*segmentSize), segmentSize) {
		switch {
		case segment.u32(0) == segmentLoad && segment.u64(8) == 0:
			o.bias = start - segment.u64(16)
		case segment.u32(0) == segmentDynamic:
			dynamic = segment
		}
	}
	tables := map[uint64]*uint64{tagSymbols: &o.symbols, tagStrings: &o.strings, tagHash: &o.hash, tagGNUHash: &o.gnuHash}
	for tag := range slices.Chunk(m.bytes(o.bias+dynamic.u64(16), dynamic.u64(40)), tagSize) {
		if table := tables[tag.u64(0)]; table != nil {
			*table = tag.u64(8)
			if *table < o.bias { // glibc adds the bias in place, and musl does not
				*table += o.bias
			}
		}
	}
	return o, m.require(o.symbols != 0 && o.strings != 0)
}

// lookup returns the address of an exported symbol, or 0.
func lookup(m memory, objects []object, name string) uint64 {
	for _, o := range objects {
		for _, index := range o.candidates(m, name) {
			m := m // a name at the end of the table can be too short to read
			entry := m.bytes(o.symbols+uint64(index)*entrySize, entrySize)
			defined := entry.u16(6) != 0
			if defined && string(m.bytes(o.strings+uint64(entry.u32(0)), uint64(len(name)+1))) == name+"\x00" {
				return o.bias + entry.u64(8)
			}
		}
	}
	return 0
}

// candidates returns the indexes of the symbols in the name's bucket.
func (o object) candidates(m memory, name string) (indexes []uint32) {
	if o.gnuHash == 0 {
		count, buckets := m.u32(o.hash), o.hash+8
		index := m.u32(buckets + 4*uint64(sysvHash(name)%max(count, 1)))
		for ; index != 0 && len(indexes) < longestChain; index = m.u32(buckets + 4*uint64(count) + 4*uint64(index)) {
			indexes = append(indexes, index)
		}
		return indexes
	}
	header := m.bytes(o.gnuHash, 16)
	count, first, buckets := header.u32(0), header.u32(4), o.gnuHash+16+8*uint64(header.u32(8))
	index := m.u32(buckets + 4*uint64(gnuHash(name)%max(count, 1)))
	for last := index == 0; !last && m.require(len(indexes) < longestChain); index++ {
		indexes = append(indexes, index)
		last = m.u32(buckets+4*uint64(count)+4*uint64(index-first))&1 != 0
	}
	return indexes
}

func gnuHash(name string) uint32 {
	hash := uint32(5381)
	for _, c := range []byte(name) {
		hash = hash*33 + uint32(c)
	}
	return hash
}

func sysvHash(name string) (hash uint32) {
	for _, c := range []byte(name) {
		hash = hash<<4 + uint32(c)
		hash = (hash ^ hash>>24&0xf0) & 0x0fffffff
	}
	return hash
}
