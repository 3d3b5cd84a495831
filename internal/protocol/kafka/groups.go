package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/group"
	"github.com/millrace-io/millrace/internal/partition"
)

// groupPatience bounds a group request's wait for storage, after which its
// client is sent to look for the coordinator again.
const groupPatience = 10 * time.Second

// groupWireErrors is wireErrors for calls on groups, and is consulted first.
var groupWireErrors = []struct {
	err  error
	wire *kerr.Error
}{
	// The client finds the coordinator again.
	{group.ErrNotCoordinator, kerr.NotCoordinator},
	{group.ErrUnavailable, kerr.CoordinatorNotAvailable},
	{broker.ErrUnavailable, kerr.CoordinatorNotAvailable},

	// The client joins again.
	{group.ErrMemberIDRequired, kerr.MemberIDRequired},
	{group.ErrRebalancing, kerr.RebalanceInProgress},
	{group.ErrUnknownMember, kerr.UnknownMemberID},
	{group.ErrIllegalGeneration, kerr.IllegalGeneration},
	{group.ErrFencedEpoch, kerr.FencedMemberEpoch},
	{group.ErrStaleEpoch, kerr.StaleMemberEpoch},

	// Sending the same again does not help with these.
	{group.ErrFenced, kerr.FencedInstanceID},
	{group.ErrUnreleased, kerr.UnreleasedInstanceID},
	{group.ErrUnknownAssignor, kerr.UnsupportedAssignor},
	{group.ErrInvalidPattern, kerr.InvalidRegularExpression},
	{group.ErrInvalidRequest, kerr.InvalidRequest},
	{group.ErrEpochsRequired, kerr.UnsupportedVersion},
	{group.ErrInconsistentProtocol, kerr.InconsistentGroupProtocol},
	{group.ErrInvalidName, kerr.InvalidGroupID},
	{group.ErrInvalidSessionTimeout, kerr.InvalidSessionTimeout},
	{group.ErrTooLarge, kerr.InvalidRequest},
	{group.ErrMetadataTooLarge, kerr.OffsetMetadataTooLarge},
	{group.ErrGroupFull, kerr.GroupMaxSizeReached},
	{group.ErrFull, kerr.GroupMaxSizeReached},
	{group.ErrNotFound, kerr.GroupIDNotFound},
	{group.ErrNotEmpty, kerr.NonEmptyGroup},
}

// groupCode is code for a request about groups.
func (s *Server) groupCode(err error) int16 {
	if err == nil {
		return 0
	}
	for _, known := range groupWireErrors {
		if errors.Is(err, known.err) {
			return known.wire.Code
		}
	}
	return s.code(err)
}

// explainGroup is explain for a request about groups.
func (s *Server) explainGroup(err error) (int16, *string) {
	if err == nil {
		return 0, nil
	}
	return s.groupCode(err), new(err.Error())
}

func (c *conn) group(name string) broker.Group { return c.caller.Group(name) }

func (c *conn) groupContext() (context.Context, context.CancelFunc) {
	return context.WithTimeout(c.ctx, groupPatience)
}

// groupTopic finds a topic whose offsets a request names. Unlike dataTopic it
// keeps broker.ErrUnavailable, since "no such topic" would mean "no offset".
func (c *conn) groupTopic(lookup *broker.Lookup, ref topicRef) (*catalog.Topic, error) {
	if ref.byID {
		return c.topicByUUID(lookup, ref.uuid)
	}
	topic, err := lookup.Topic(c.ctx, ref.name)
	if errors.Is(err, broker.ErrInvalidName) {
		err = broker.ErrUnknownTopic
	}
	return topic, err
}

// groupPartition goes on from groupTopic's results.
func (c *conn) groupPartition(lookup *broker.Lookup, topic *catalog.Topic, topicErr error, index int32) (partition.ID, error) {
	if topicErr != nil {
		return partition.ID{}, topicErr
	}
	return lookup.Partition(c.ctx, topic, index)
}

func memberIdentity(memberID string, instanceID *string) group.Identity {
	return group.Identity{MemberID: memberID, InstanceID: emptyIfNull(instanceID)}
}

func emptyIfNull(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

func nullIfEmpty(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

// onlyOnce lets a request name a thing once, so that a small request cannot ask
// for a huge response.
type onlyOnce[T comparable] map[T]bool

// first reports whether value is new.
func (seen onlyOnce[T]) first(value T) bool {
	repeated := seen[value]
	seen[value] = true
	return !repeated
}

func groupAPIs() []api {
	return append(shareAPIs(),
		pipeline(0, 9, 1*mib, (*request).joinGroup),
		pipeline(0, 5, 4*mib, (*request).syncGroup),
		handle(0, 4, 64*kib, (*request).heartbeat),
		handle(0, 5, 1*mib, (*request).leaveGroup),
		pipeline(0, 10, 1*mib, (*request).offsetCommit),
		pipeline(0, 6, 1*mib, (*request).txnOffsetCommit),
		handle(0, 10, 1*mib, (*request).offsetFetch),
		handle(0, 1, 4*mib, (*request).consumerGroupHeartbeat),
		handle(0, 1, 256*kib, (*request).consumerGroupDescribe),
		handle(0, 6, 256*kib, (*request).describeGroups),
		handle(0, 5, 4*kib, (*request).listGroups),
		handle(0, 3, 256*kib, (*request).deleteGroups),
		handle(0, 0, 1*mib, (*request).offsetDelete),
	)
}
