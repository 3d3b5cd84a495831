package record

import "encoding/binary"

// A marker is a control batch of one record. Its key is a version and 1 to
// commit or 0 to abort; its value is a version and the coordinator's epoch.
const (
	markerRecord  = "\x20\x00\x00\x00" + "\x08\x00\x00\x00\x00" + "\x0c\x00\x00\x00\x00\x00\x00" + "\x00"
	commitAt      = HeaderBytes + 8
	markerEpochAt = HeaderBytes + 12
)

// MarkerBytes is the size of every marker.
const MarkerBytes = HeaderBytes + 17

// NewMarker returns the batch that ends a producer's transaction.
func NewMarker(producer int64, epoch int16, commit bool, coordinatorEpoch int32, timestamp int64) Batch {
	be := binary.BigEndian
	b := append(blank(make([]byte, HeaderBytes, MarkerBytes), timestamp), markerRecord...)
	be.PutUint16(b[21:], txnBit|controlBit)
	be.PutUint64(b[43:], uint64(producer))
	be.PutUint16(b[51:], uint16(epoch))
	be.PutUint32(b[57:], 1)
	if commit {
		b[commitAt] = 1
	}
	be.PutUint32(b[markerEpochAt:], uint32(coordinatorEpoch))
	return b.finish()
}

// Marker explains a control batch.
func (b Batch) Marker() (commit bool, coordinatorEpoch int32) {
	return b[commitAt] == 1, int32(binary.BigEndian.Uint32(b[markerEpochAt:]))
}
