package shard

import (
	"hash/maphash"
	"math"
	"math/bits"
)

const keySlotBytes = 16

// keys remembers the latest offset of each key in a stretch of a partition, in
// fixed memory. A key is known by 96 bits of hash under seeds that no client
// can learn, so a full table mistakes one key for another once in 10^22 lookups.
type keys struct {
	seeds [2]maphash.Seed
	slots []keySlot
	used  int
	base  int64
}

type keySlot struct {
	high uint64
	low  uint32
	// after is the offset less base, plus one. It is 0 in an empty slot.
	after uint32
}

// reset empties k, and sizes it for that many keys if maxBytes allows.
func (k *keys) reset(count int64, maxBytes int) {
	n := int(min(2*count, int64(maxBytes/keySlotBytes))) + 8
	if n > cap(k.slots) {
		k.slots = nil // so that both are not needed at once
		k.slots = make([]keySlot, n)
	}
	*k = keys{seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}, slots: k.slots[:n]}
	clear(k.slots)
}

// find returns the key's slot, or the empty one where it belongs.
func (k *keys) find(key []byte) (slot *keySlot, want keySlot) {
	want = keySlot{high: maphash.Bytes(k.seeds[0], key), low: uint32(maphash.Bytes(k.seeds[1], key))}
	for i, _ := bits.Mul64(want.high, uint64(len(k.slots))); ; i++ {
		if i == uint64(len(k.slots)) {
			i = 0
		}
		if slot = &k.slots[i]; slot.after == 0 || (slot.high == want.high && slot.low == want.low) {
			return slot, want
		}
	}
}

// put notes a record, and reports whether there was room. Offsets must rise.
func (k *keys) put(key []byte, offset int64) bool {
	if k.used == 0 {
		k.base = offset
	}
	slot, want := k.find(key)
	if offset-k.base >= math.MaxUint32 || (slot.after == 0 && k.used >= len(k.slots)/8*7) {
		return false
	}
	if slot.after == 0 {
		k.used++
	}
	want.after = uint32(offset-k.base) + 1
	*slot = want
	return true
}

// superseded reports whether the key has a record after offset.
func (k *keys) superseded(key []byte, offset int64) bool {
	slot, _ := k.find(key)
	return slot.after != 0 && k.base+int64(slot.after)-1 > offset
}
