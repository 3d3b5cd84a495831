package queue

import (
	"context"
	"reflect"
)

// Straggle makes a poll of a broker's link arrive, as one that was held up on its way
// would. The broker gives nobody the Link that it guards, so this reaches in for it.
func Straggle(ctx context.Context, guarded any) {
	(*Link)(reflect.ValueOf(guarded).Elem().FieldByName("link").UnsafePointer()).tellAll(ctx, toAttach)
}
