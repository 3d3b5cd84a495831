package txn

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/millrace-io/millrace/internal/partition"
)

// A script has one step a line: a command, "=>", and the error or else the record
// that follows, as its state, producer and number. A producer is ID@EPOCH.
var scripts = map[string]string{
	"the old protocol keeps its epoch": `
		add 1@0        => unknown
		init -         => empty 1@0 #0
		commit 1@0     => state
		abort 1@0      => state
		add 1@0        => open 1@0 #1
		add 2@0        => unknown
		commit 1@1     => fenced
		commit 1@0     => committing 1@0 #1 marks 1@0
		commit 1@0     => committing 1@0 #1 marks 1@0
		abort 1@0      => state
		add 1@0        => wait committing 1@0 #1 marks 1@0
		complete       => committed 1@0 #1
		commit 1@0     => committed 1@0 #1
		add 1@0        => open 1@0 #2
		abort 1@0      => aborting 1@0 #2 marks 1@0
		complete       => aborted 1@0 #2
		commit 1@0     => state`,
	"the new protocol tells a repeat by its epoch": `
		init -         => empty 1@0 #0
		commit+ 1@0    => state
		abort+ 1@0     => aborted 1@1 #0
		abort+ 1@0     => aborted 1@1 #0
		commit+ 1@0    => state
		add 1@0        => fenced
		add 1@1        => open 1@1 #1
		abort+ 1@0     => fenced
		commit+ 1@1    => committing 1@2 #1 marks 1@2
		commit+ 1@1    => committing 1@2 #1 marks 1@2
		abort+ 1@1     => state
		abort+ 1@2     => wait committing 1@2 #1 marks 1@2
		complete       => committed 1@2 #1
		commit+ 1@2    => state
		abort+ 1@2     => aborted 1@3 #1
		commit+ 1@1    => fenced`,
	"a new producer shuts the old one out at every step": `
		init -         => empty 1@0 #0
		add 1@0        => open 1@0 #1
		init -         => wait aborting 1@1 #1 marks 1@1
		abort+ 1@0     => fenced
		init 1@0       => fenced
		complete       => aborted 1@1 #1
		abort+ 1@0     => fenced
		init -         => empty 1@2 #1
		init 1@1       => fenced
		add 1@2        => open 1@2 #2
		init 1@0       => fenced
		init 7@2       => fenced
		commit 1@2     => committing 1@2 #2 marks 1@2`,
	"a producer can renew its own epoch, and repeat that": `
		init 9@4       => empty 1@0 #0
		init 1@0       => empty 1@1 #0
		init 1@0       => empty 1@1 #0
		abort+ 1@0     => fenced
		add 1@1        => open 1@1 #1
		init 1@0       => fenced
		init 1@1       => wait aborting 1@2 #1 marks 1@2
		complete       => aborted 1@2 #1
		init 1@1       => empty 1@2 #1`,
	"a producer goes on after a timeout, once it agrees to the abort": `
		init -         => empty 1@0 #0
		add 1@0        => open 1@0 #1
		timeout        => aborting 1@1 #1 marks 1@1
		add 1@0        => fenced
		commit 1@0     => fenced
		commit+ 1@0    => state
		abort+ 1@0     => aborting 1@1 #1 marks 1@1`,
	"an operator's abort is for good": `
		kill           => not-found
		init -         => empty 1@0 #0
		kill           => state
		add 1@0        => open 1@0 #1
		resolve        => state
		kill           => aborting 1@1 #1 marks 1@1
		abort+ 1@0     => fenced
		init 1@0       => fenced`,
	"only its producer or a resolution ends a prepared transaction": `
		init -         => empty 1@0 #0
		prepare 1@0    => state
		add 1@0        => open 1@0 #1
		prepare 1@0    => prepared 1@0 #1
		prepare 1@0    => prepared 1@0 #1
		add 1@0        => state
		init -         => state
		kill           => state
		resolve        => committing 1@1 #1 marks 1@1
		commit+ 1@0    => committing 1@1 #1 marks 1@1
		complete       => committed 1@1 #1
		add 1@1        => open 1@1 #2
		prepare 1@1    => prepared 1@1 #2
		abort 1@1      => aborting 1@1 #2 marks 1@1`,
	"the last epoch ends under the old producer id": `
		init -         => empty 1@0 #0
		age            => empty 1@32766 #0
		add 1@32766    => open 1@32766 #1
		commit+ 1@32766 => committing 2@0 #1 marks 1@32767
		commit+ 1@32766 => committing 2@0 #1 marks 1@32767
		complete       => committed 2@0 #1
		add 1@32767    => unknown
		age            => committed 2@32766 #1
		init 2@32766   => empty 3@0 #1
		init 2@32766   => empty 3@0 #1
		age            => empty 3@32766 #1
		add 3@32766    => open 3@32766 #2
		timeout        => aborting 3@32767 #2 marks 3@32767
		add 3@32767    => fenced
		abort+ 3@32766 => aborting 4@0 #2 marks 3@32767
		complete       => aborted 4@0 #2
		age            => aborted 4@32766 #2
		add 4@32766    => open 4@32766 #3
		init -         => wait aborting 4@32767 #3 marks 4@32767
		complete       => aborted 4@32767 #3
		init -         => empty 5@0 #3`,
}

func obey(r *record, in input, words []string) error {
	who := NoProducer
	if id, epoch, ok := strings.Cut(words[len(words)-1], "@"); ok {
		n, _ := strconv.Atoi(epoch)
		who.ID, _ = strconv.ParseInt(id, 10, 64)
		who.Epoch = int16(n)
	}
	switch verb, bump := strings.CutSuffix(words[0], "+"); verb {
	case "init":
		return r.init(in, who, time.Minute)
	case "add":
		return r.add(in, who, []partition.ID{{Topic: 100, Index: 1}, {Topic: 1, Index: 7}})
	case "prepare":
		return r.prepare(in, who)
	case "commit", "abort":
		return r.end(in, who, verb == "commit", bump)
	case "kill":
		return r.abort(in, NoProducer)
	case "resolve":
		return r.resolve(in, true)
	case "timeout":
		r.timeOut(in)
	case "complete":
		r.complete(in)
	case "age":
		r.producer.Epoch = spentEpoch - 1
	default:
		panic(verb)
	}
	return nil
}

func TestScripts(t *testing.T) {
	refusals := map[string]error{"unknown": ErrUnknownProducer, "fenced": ErrFenced, "state": ErrState, "not-found": ErrNotFound}
	key, now := Key{"public/default", "tx"}, time.UnixMilli(1_800_000_000_000)
	for name, script := range scripts {
		t.Run(name, func(t *testing.T) {
			var r record
			var lastID int64
			for line := range strings.Lines(strings.TrimSpace(script)) {
				command, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
				next := r
				err := obey(&next, input{now: now}, strings.Fields(command))
				if errors.Is(err, errNeedSpare) {
					next, lastID = r, lastID+1
					err = obey(&next, input{now, lastID}, strings.Fields(command))
				}
				if refusal := refusals[want]; refusal != nil && errors.Is(err, refusal) {
					continue
				}
				got := fmt.Sprintf("%s %d@%d #%d", next.state, next.producer.ID, next.producer.Epoch, next.number)
				if m := next.marker(0); next.state.ending() {
					got += fmt.Sprintf(" marks %d@%d", m.Producer, m.Epoch)
				}
				if errors.Is(err, errAwaitMarkers) {
					got = "wait " + got
				} else if err != nil {
					got = err.Error()
				}
				if got != want {
					t.Fatalf("%s: got %q, want %q", command, got, want)
				}
				if next.changes == r.changes && !reflect.DeepEqual(next, r) && strings.TrimSpace(command) != "age" {
					t.Fatalf("%s: the change would not be stored", command)
				}
				// Each step starts from what a successor would load.
				loadedKey, loaded, err := decodeRow(now, rowKey(key), encodeRecord(&next))
				if next.changes = 0; err != nil || loadedKey != key || !reflect.DeepEqual(loaded, next) {
					t.Fatalf("%s: stored %+v, and loaded %+v, %v", command, next, loaded, err)
				}
				r = loaded
			}
		})
	}
}

func TestAnUnknownRowIsRefused(t *testing.T) {
	key, value := rowKey(Key{"a/b", "c"}), encodeRecord(&record{state: Open, participants: []partition.ID{{}}})
	for _, row := range []partition.Row{
		{Key: key, Value: append([]byte{rowVersion + 1}, value[1:]...)},
		{Key: key, Value: append([]byte{rowVersion, 99}, value[2:]...)},
		{Key: key, Value: value[:len(value)-1]},
		{Key: key, Value: value[:3]},
		{Key: key[:2], Value: value},
	} {
		if _, r, err := decodeRow(time.Now(), row.Key, row.Value); err == nil {
			t.Errorf("%x = %x was read as %+v", row.Key, row.Value, r)
		}
	}
}
