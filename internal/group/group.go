// Package group coordinates consumer groups: who is a member, what each was
// assigned, and how far the group has read. It follows Kafka's classic group
// protocol, in which the members choose the assignment, but knows no wire format
// beyond the layout of a consumer's subscription and assignment.
//
// A group hashes to one partition of catalog.Groups, and that partition's owner
// coordinates it. The owner caches the partition's state rows for one epoch, a
// tenure, and gives up the whole cache at the first doubt about it.
//
// Guarantees:
//
//   - A commit is acknowledged, and can be read, only once it is durable.
//   - Offsets and descriptions are answered only with proof of ownership.
//   - No member learns of a generation or an assignment before it is durable, so
//     a coordinator that moves or restarts carries on without a rebalance.
//
// The rules of membership are a pure core (membership.go, join.go, sync.go) that
// is given the time and returns what to do. The rest is the shell that stores and
// answers. An idle group has no goroutine. rows.go draws the stored bytes.
package group

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
)

// Limits on what a client may ask for.
const (
	// MaxNameBytes bounds the name of a group, an instance or a protocol.
	MaxNameBytes = 1024
	// MaxMembers bounds a group's members, pending ones included.
	MaxMembers = 5000
	// MaxProtocols bounds the protocols that one member offers.
	MaxProtocols = 32
	// MaxMembershipBytes bounds the sum of a group's subscriptions, and
	// separately the sum of its assignments.
	MaxMembershipBytes = 4 << 20
	// MaxOffsetMetadataBytes bounds the note kept with a committed offset.
	MaxOffsetMetadataBytes = 4096

	MinSessionTimeout = time.Second
	MaxSessionTimeout = 30 * time.Minute
)

// The ways in which a call fails.
var (
	// ErrNotCoordinator means that the caller should find the coordinator again.
	ErrNotCoordinator = errors.New("this node does not coordinate the group")
	// ErrOutcomeUnknown comes with that or the next when a change was under way.
	ErrOutcomeUnknown = errors.New("the change may or may not have been stored")
	// ErrUnavailable means that the caller should try again shortly.
	ErrUnavailable = errors.New("the group's coordinator is not available")
	// ErrFull refuses whatever would take more memory than groups may use.
	ErrFull = errors.New("the coordinator is full: delete groups that are no longer used")

	ErrInvalidName           = errors.New("invalid group name")
	ErrInvalidSessionTimeout = errors.New("the session timeout is out of range")
	ErrTooLarge              = errors.New("the request passes a limit on groups")
	ErrMetadataTooLarge      = errors.New("the offset's metadata is too large")
	ErrGroupFull             = errors.New("the group has reached its largest size")
	ErrNotFound              = errors.New("the group does not exist")
	ErrNotEmpty              = errors.New("the group has live members")
	ErrInconsistentProtocol  = errors.New("the member shares no protocol with the group")
	ErrMemberIDRequired      = errors.New("the member must join again with the id it was given")
	ErrUnknownMember         = errors.New("the group has no such member")
	ErrFenced                = errors.New("another member has taken this instance id")
	ErrIllegalGeneration     = errors.New("the generation is not the group's current one")
	ErrRebalancing           = errors.New("the group is rebalancing")
)

// Key names a group.
type Key struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (k Key) String() string { return k.Namespace + "/" + k.Name }

// Partition returns the partition of catalog.Groups that stores the group. The
// hash is part of the stored format, and must never change.
func (k Key) Partition() partition.ID {
	sum := sha256.Sum256([]byte(k.Namespace + "\x00" + k.Name))
	return catalog.Groups.Partition(int32(binary.BigEndian.Uint32(sum[:]) % uint32(catalog.Groups.Partitions)))
}

// Check fails with ErrInvalidName unless a group may have this name.
func (k Key) Check() error {
	switch {
	case k.Name == "":
		return fmt.Errorf("%w: it is empty", ErrInvalidName)
	case len(k.Name) > MaxNameBytes:
		return fmt.Errorf("%w: it has %d bytes, and the limit is %d", ErrInvalidName, len(k.Name), MaxNameBytes)
	case !utf8.ValidString(k.Name):
		return fmt.Errorf("%w: it is not UTF-8", ErrInvalidName)
	}
	return nil
}

// State is where a group stands in the cycle of a rebalance.
type State string

const (
	// Empty is a group without members. It may have offsets.
	Empty State = "Empty"
	// Joining is a group that waits for its members to join again.
	Joining State = "PreparingRebalance"
	// Assigning is a group that waits for its leader's assignment.
	Assigning State = "CompletingRebalance"
	// Stable is a group whose assignment is decided.
	Stable State = "Stable"
)

// Identity says which member is calling.
type Identity struct {
	MemberID string
	// InstanceID is set by a static member: one that keeps its place, and its
	// assignment, across its own restarts.
	InstanceID string
}

// Protocol is one way of assigning that a member can take part in.
type Protocol struct {
	Name     string
	Metadata []byte
}

// JoinRequest asks to enter a group's next generation. MemberID is empty the
// first time.
type JoinRequest struct {
	Identity
	ClientID, Host   string
	SessionTimeout   time.Duration
	RebalanceTimeout time.Duration
	ProtocolType     string
	// Protocols is in order of preference.
	Protocols []Protocol
	// TwoStep has a new member learn its id, through ErrMemberIDRequired, before
	// it counts. A client that retries then leaves no ghosts behind.
	TwoStep bool
	// CanSkipAssignment says that the client understands SkipAssignment.
	CanSkipAssignment bool
}

// JoinResult describes the generation joined. After ErrMemberIDRequired it has
// MemberID alone.
type JoinResult struct {
	MemberID     string
	Generation   int32
	ProtocolType string
	Protocol     string
	Leader       string
	// Members is given to the leader alone.
	Members []Member
	// SkipAssignment tells a returning leader that the assignment stands.
	SkipAssignment bool
}

// SyncRequest asks for a member's assignment. The leader's carries everyone's.
type SyncRequest struct {
	Identity
	Generation int32
	// ProtocolType and Protocol are checked unless empty.
	ProtocolType, Protocol string
	// Assignments is by member id.
	Assignments map[string][]byte
}

// SyncResult is a member's share of a generation.
type SyncResult struct {
	ProtocolType, Protocol string
	Assignment             []byte
}

// Member describes a member. Its bytes are shared, and must not be changed.
type Member struct {
	ID         string `json:"id"`
	InstanceID string `json:"instanceId,omitempty"`
	ClientID   string `json:"clientId,omitempty"`
	Host       string `json:"host,omitempty"`
	// Metadata is what the member offered for the generation's protocol.
	Metadata   []byte `json:"metadata,omitempty"`
	Assignment []byte `json:"assignment,omitempty"`
}

// NoOffset stands for an offset, or its leader epoch, that was never committed.
const NoOffset = -1

// Offset is the place from which a group goes on reading a partition.
type Offset struct {
	Partition   partition.ID `json:"partition"`
	Offset      int64        `json:"offset"`
	LeaderEpoch int32        `json:"leaderEpoch"`
	Metadata    string       `json:"metadata,omitempty"`
}

// Summary is a group in a listing.
type Summary struct {
	Name         string `json:"name"`
	State        State  `json:"state"`
	ProtocolType string `json:"protocolType,omitempty"`
}

// Description is all that is known of a group.
type Description struct {
	Summary
	Protocol   string   `json:"protocol,omitempty"`
	Generation int32    `json:"generation"`
	Members    []Member `json:"members,omitempty"`
	// Offsets is sorted, and may still name a topic that was deleted lately.
	Offsets []Offset `json:"offsets,omitempty"`
}
