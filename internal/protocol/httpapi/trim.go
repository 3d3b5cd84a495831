package httpapi

import (
	"context"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/broker"
)

func (s *server) trimTopic(ctx context.Context, r *request) (api.TrimResult, error) {
	body, err := decode[api.Trim](r)
	if err != nil {
		return api.TrimResult{}, err
	}
	places, err := trimPlaces(body)
	if err != nil {
		return api.TrimResult{}, err
	}
	topic, err := s.currentTopic(ctx, r)
	if err != nil {
		return api.TrimResult{}, err
	}
	if len(places) == 0 {
		for index := range topic.Partitions {
			places[index] = trimPlace(body)
		}
	}
	results, err := r.caller.TrimTopic(ctx, topic, places, r.dryRun)
	return api.TrimResult{DryRun: r.dryRun, Partitions: translate(results, func(t broker.Trimmed) api.Trimmed {
		if t.Err != nil {
			return api.Trimmed{Partition: t.Index, Before: t.Before, After: -1, Error: t.Err.Error()}
		}
		return api.Trimmed{Partition: t.Index, Before: t.Before, After: t.After}
	})}, err
}

// trimPlaces checks a request, and returns the partitions that it names.
func trimPlaces(body api.Trim) (map[int32]broker.TrimPlace, error) {
	switch before := body.Before; {
	case before != api.ToEnd && before != api.ToOffset && before != api.ToTime && before != api.ToOffsets:
		return nil, refuse(api.InvalidRequest, `before must be "end", "offset", "time" or "offsets"`)
	case (body.Offset != nil) != (before == api.ToOffset), (body.Time != nil) != (before == api.ToTime), (len(body.Offsets) > 0) != (before == api.ToOffsets):
		return nil, refuse(api.InvalidRequest, "give offset, time or offsets exactly when before names it")
	case body.Partitions != nil && (len(body.Partitions) == 0 || before == api.ToOffsets):
		// A list that came out empty must not mean every partition.
		return nil, refuse(api.InvalidRequest, "partitions cannot be empty, nor go with offsets")
	}
	places := map[int32]broker.TrimPlace{}
	for _, index := range body.Partitions {
		places[index] = trimPlace(body)
	}
	for index, offset := range body.Offsets {
		places[index] = broker.TrimPlace{Offset: &offset}
	}
	return places, nil
}

func trimPlace(body api.Trim) broker.TrimPlace {
	return broker.TrimPlace{Offset: body.Offset, Time: body.Time}
}
