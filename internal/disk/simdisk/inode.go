package simdisk

import "math/rand/v2"

// sectorBytes is the unit that a write cannot tear within.
const sectorBytes = 512

// inode is a file's contents: what reads see, what the medium holds, and the
// changes that lead from the second to the first.
type inode struct {
	visible, medium []byte
	unsynced        []change
	allocated       int64
	removed         bool
}

// change writes bytes at position, or if there are none, truncates to it.
type change struct {
	position int64
	bytes    []byte
}

func (c change) apply(to []byte) []byte {
	if end := int(c.position) + len(c.bytes); end > len(to) {
		to = append(to, make([]byte, end-len(to))...)
	}
	if len(c.bytes) == 0 {
		return to[:c.position]
	}
	copy(to[c.position:], c.bytes)
	return to
}

func (n *inode) footprint() int64 { return max(n.allocated, int64(len(n.visible))) }

func (n *inode) change(c change) {
	n.visible = c.apply(n.visible)
	n.unsynced = append(n.unsynced, c)
}

// persist moves to the medium each unsynced sector and truncation, with the
// given chance, and drops the rest.
func (n *inode) persist(random *rand.Rand, chance float64) {
	for _, c := range n.unsynced {
		if chance == 1 || len(c.bytes) == 0 {
			if chance == 1 || random.Float64() < chance {
				n.medium = c.apply(n.medium)
			}
			continue
		}
		for len(c.bytes) > 0 {
			size := min(len(c.bytes), int(sectorBytes-c.position%sectorBytes))
			if random.Float64() < chance {
				n.medium = change{c.position, c.bytes[:size]}.apply(n.medium)
			}
			c = change{c.position + int64(size), c.bytes[size:]}
		}
	}
	n.unsynced = nil
}
