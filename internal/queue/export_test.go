package queue

import "context"

// Straggle makes a poll of the link's arrive, as one that was held up on its way would.
func (l *Link) Straggle(ctx context.Context) { l.tellAll(ctx, toAttach) }
