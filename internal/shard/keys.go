package shard

import (
	"hash/maphash"
	"math"
	"math/bits"
	"slices"
)

const keySlotBytes = 16

// keys remembers the latest offset of each key in a stretch of a partition, in
// fixed memory. A key is known by 96 bits of hash under seeds that no client
// can learn, so a full table mistakes one key for another once in 10^22 lookups.
//
// Slots are in order of hash, each at or after its home. A search therefore ends at
// the first greater one: after about 4.5 slots when full, found or not, where plain
// linear probing takes 32 to learn that a key is absent.
type keys struct {
	seeds [2]maphash.Seed
	slots []keySlot
	// homes is how many slots can be a home. The rest take what spills over.
	homes, used int
	base        int64
}

type keySlot struct {
	high uint64
	low  uint32
	// after is the offset less base, plus one. It is 0 in an empty slot.
	after uint32
}

// keyTableBytes returns the size of a table that has room for so many keys.
func keyTableBytes(count int64) int64 { return 2 * count * keySlotBytes }

// reset empties k, and gives it about sizeBytes.
func (k *keys) reset(sizeBytes int) {
	const maxSpill = 256
	n := sizeBytes/keySlotBytes + 8
	if n > cap(k.slots) {
		k.slots = nil // so that both are not needed at once
		k.slots = make([]keySlot, n)
	}
	*k = keys{seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}, slots: k.slots[:n], homes: n - min(n/2, maxSpill)}
	clear(k.slots)
}

// find returns where a key is, or else where it belongs.
func (k *keys) find(key []byte) (i int, want keySlot, found bool) {
	want = keySlot{high: maphash.Bytes(k.seeds[0], key), low: uint32(maphash.Bytes(k.seeds[1], key))}
	home, _ := bits.Mul64(want.high, uint64(k.homes))
	for i = int(home); i < len(k.slots) && k.slots[i].after != 0 && k.slots[i].high <= want.high; i++ {
		if k.slots[i].high == want.high && k.slots[i].low == want.low {
			return i, want, true
		}
	}
	return i, want, false
}

// put notes a record, and reports whether there was room. Offsets must rise.
func (k *keys) put(key []byte, offset int64) bool {
	if k.used == 0 {
		k.base = offset
	}
	if offset-k.base >= math.MaxUint32 {
		return false
	}
	i, want, found := k.find(key)
	if !found {
		gap := slices.IndexFunc(k.slots[i:], func(slot keySlot) bool { return slot.after == 0 })
		if gap < 0 || k.used >= len(k.slots)/8*7 {
			return false
		}
		copy(k.slots[i+1:], k.slots[i:i+gap])
		k.used++
	}
	want.after = uint32(offset-k.base) + 1
	k.slots[i] = want
	return true
}

// superseded reports whether the key has a record after offset.
func (k *keys) superseded(key []byte, offset int64) bool {
	i, _, found := k.find(key)
	return found && k.base+int64(k.slots[i].after)-1 > offset
}
