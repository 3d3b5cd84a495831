// Package group coordinates consumer groups: who is a member, what each was
// assigned, and how far the group has read. It follows Kafka's two protocols: the
// classic one, in which the members choose the assignment, and the consumer
// protocol, in which the coordinator does. It knows no wire format beyond the
// layout of a classic consumer's subscription and assignment. It also keeps the
// members of share groups, whose progress is the queue engine's.
//
// A group hashes to one partition of catalog.Groups, its home, and that
// partition's owner coordinates it for a tenure.
//
// Guarantees:
//
//   - A commit is acknowledged, and can be read, only once it is durable.
//   - A transaction's offsets take effect together, or not at all.
//   - Offsets and descriptions are answered only with proof of ownership.
//   - No member learns of an epoch or an assignment before it is durable, so a
//     coordinator that moves or restarts carries on without a rebalance.
//
// The rules of each protocol are a pure core (classic*.go, consumers*.go,
// share.go) that is given the time and returns what to do. The rest is the shell
// that stores and answers. An idle group has no goroutine. rows.go draws the
// stored bytes.
package group

import (
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/tenure"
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
	// MaxPartitions bounds what the coordinator assigns in one group. Past it,
	// the newest topics are left out.
	MaxPartitions = 500_000
	// MaxPatterns bounds the different patterns that a group subscribes to.
	MaxPatterns = 64
	// MaxTxnBytes bounds the offsets that one transaction commits in one home,
	// so that its marker is one write.
	MaxTxnBytes = 12 << 20
	// MaxOffsetMetadataBytes bounds the note kept with a committed offset.
	MaxOffsetMetadataBytes = 4096

	MinSessionTimeout = time.Second
	MaxSessionTimeout = 30 * time.Minute
)

// The ways in which a call fails.
var (
	ErrNotCoordinator = tenure.ErrNotCoordinator
	ErrOutcomeUnknown = tenure.ErrOutcomeUnknown
	ErrUnavailable    = tenure.ErrUnavailable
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

	ErrInvalidRequest  = errors.New("invalid heartbeat")
	ErrInvalidPattern  = errors.New("invalid pattern of topics")
	ErrInvalidSetting  = errors.New("invalid group setting")
	ErrUnknownAssignor = errors.New("there is no such assignor")
	ErrUnreleased      = errors.New("another member still holds this instance id")
	ErrFencedEpoch     = errors.New("the member must give up its partitions and join again")
	ErrStaleEpoch      = errors.New("the member's epoch is out of date")
	ErrEpochsRequired  = errors.New("a member on the consumer protocol must commit with its epoch")
)

// Key names a group.
type Key struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (k Key) String() string { return k.Namespace + "/" + k.Name }

// Partition returns the partition of catalog.Groups that stores the group.
func (k Key) Partition() partition.ID { return tenure.Home(catalog.Groups, k.Namespace, k.Name) }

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

// Type is the protocol that a group runs.
type Type string

const (
	// Classic is a group whose leader assigns, in rounds that all members join.
	Classic Type = "classic"
	// Consumer is a group that the coordinator assigns, a member at a time.
	Consumer Type = "consumer"
	// Share is a group whose members all read the same partitions, as a queue.
	// It has no offsets here, and never becomes another type.
	Share Type = "share"
)

// State is where a group stands in the cycle of a rebalance.
type State string

const (
	// Empty is a group without members. It may have offsets.
	Empty State = "Empty"
	// Joining is a Classic group that waits for its members to join again.
	Joining State = "PreparingRebalance"
	// Syncing is a Classic group that waits for its leader's assignment.
	Syncing State = "CompletingRebalance"
	// Assigning is a Consumer group that is due a new assignment.
	Assigning State = "Assigning"
	// Reconciling is a Consumer group whose members are moving to theirs.
	Reconciling State = "Reconciling"
	// Stable is a group whose assignment is decided.
	Stable State = "Stable"
)

// Identity says which member is calling.
type Identity struct {
	MemberID string
	// InstanceID is set by a static member: one that keeps its place, and its
	// assignment, across its own restarts.
	InstanceID string
	// NoEpochs marks a commit whose sender could not understand ErrStaleEpoch.
	NoEpochs bool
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

// Epochs with a special meaning in a BeatRequest.
const (
	// JoinEpoch enters the group, owning nothing.
	JoinEpoch = 0
	// LeaveEpoch leaves it.
	LeaveEpoch = -1
	// AwayEpoch keeps a static member's place for its next incarnation.
	AwayEpoch = -2
)

// BeatRequest is the one call of the consumer protocol. A field that is nil, empty
// or negative is as it was. A joiner with no MemberID is given one.
type BeatRequest struct {
	Identity
	Epoch            int32
	ClientID, Host   string
	Rack, Assignor   string
	RebalanceTimeout time.Duration
	// Topics and Pattern together are the subscription. Either may point to, or
	// be, an empty value. Pattern is in RE2's syntax, and matches whole names.
	Topics  []string
	Pattern *string
	// Owned is what the member is reading.
	Owned []partition.ID
}

// BeatResult is a member's standing.
type BeatResult struct {
	MemberID string
	Epoch    int32
	// Interval is when to call next.
	Interval time.Duration
	// Assignment is what the member may own, or nil if that is as it was. It is
	// sorted and shared.
	Assignment []partition.ID
}

// Member describes a member. Its slices are shared, and must not be changed.
type Member struct {
	ID         string `json:"id"`
	InstanceID string `json:"instanceId,omitempty"`
	ClientID   string `json:"clientId,omitempty"`
	Host       string `json:"host,omitempty"`
	// Metadata is what the member offered for the generation's protocol.
	Metadata   []byte `json:"metadata,omitempty"`
	Assignment []byte `json:"assignment,omitempty"`

	// The rest is for a member of a Consumer group, in which Type may be Classic.
	Type    Type     `json:"type,omitempty"`
	Epoch   int32    `json:"epoch,omitempty"`
	Rack    string   `json:"rack,omitempty"`
	Topics  []string `json:"topics,omitempty"`
	Pattern string   `json:"pattern,omitempty"`
	// Assigned is what it holds now, and Target what it is meant to. Both are sorted.
	Assigned []partition.ID `json:"assigned,omitempty"`
	Target   []partition.ID `json:"target,omitempty"`
}

// NoOffset stands for an offset, or its leader epoch, that was never committed.
const NoOffset = -1

// Offset is the place from which a group goes on reading a partition.
type Offset struct {
	Partition   partition.ID `json:"partition"`
	Offset      int64        `json:"offset"`
	LeaderEpoch int32        `json:"leaderEpoch"`
	Metadata    string       `json:"metadata,omitempty"`
	// Retention, if positive, replaces Config.OffsetsRetention for this commit.
	Retention time.Duration `json:"retention,omitempty"`
	// Unstable, in an answer, says that an open transaction has committed here too.
	Unstable bool `json:"unstable,omitempty"`
}

// Summary is a group in a listing.
type Summary struct {
	Name         string `json:"name"`
	Type         Type   `json:"type"`
	State        State  `json:"state"`
	ProtocolType string `json:"protocolType,omitempty"`
}

// Description is all that is known of a group.
type Description struct {
	Summary
	// Protocol and Generation are a Consumer group's assignor and epoch.
	Protocol   string `json:"protocol,omitempty"`
	Generation int32  `json:"generation"`
	// AssignmentEpoch is the epoch of the members' targets.
	AssignmentEpoch int32    `json:"assignmentEpoch,omitempty"`
	Members         []Member `json:"members,omitempty"`
	// Offsets is sorted, and may still name a topic that was deleted lately.
	Offsets []Offset `json:"offsets,omitempty"`
}
