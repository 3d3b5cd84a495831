package etcd

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// newZap returns a logger for etcd that writes to logger. etcd warns of much
// that is routine, such as every attempt to reach a node that is down, so its
// warnings and errors are debug messages here; the layers above report what
// matters. Where etcd would end the process, fatal is called instead, and must
// not return.
func newZap(logger *slog.Logger, fatal func(error)) *zap.Logger {
	if fatal == nil {
		return zap.New(slogCore{logger: logger})
	}
	return zap.New(slogCore{logger: logger}, zap.WithFatalHook(fatalHook(fatal)), zap.WithPanicHook(fatalHook(fatal)))
}

type fatalHook func(error)

func (h fatalHook) OnWrite(entry *zapcore.CheckedEntry, fields []zapcore.Field) {
	for _, field := range fields {
		if cause, ok := field.Interface.(error); ok {
			h(fmt.Errorf("%s: %w", entry.Message, cause))
		}
	}
	h(fmt.Errorf("%s", entry.Message))
}

type slogCore struct {
	logger *slog.Logger
	fields []zapcore.Field
}

func (c slogCore) Enabled(level zapcore.Level) bool {
	return level >= zapcore.WarnLevel && c.logger.Enabled(context.Background(), slog.LevelDebug)
}

func (c slogCore) With(fields []zapcore.Field) zapcore.Core {
	return slogCore{logger: c.logger, fields: slices.Concat(c.fields, fields)}
}

func (c slogCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if c.Enabled(entry.Level) {
		return checked.AddCore(entry, c)
	}
	return checked
}

func (c slogCore) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	encoder := zapcore.NewMapObjectEncoder()
	for _, field := range slices.Concat(c.fields, fields) {
		field.AddTo(encoder)
	}
	var args []any
	for _, key := range slices.Sorted(maps.Keys(encoder.Fields)) {
		args = append(args, key, encoder.Fields[key])
	}
	c.logger.Debug("etcd: "+entry.Message, args...)
	return nil
}

func (slogCore) Sync() error { return nil }
