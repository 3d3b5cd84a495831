package bench

import (
	"cmp"
	"strings"
	"testing"
	"time"
)

const soundFile = `# A comment
name: two by four
topics: 2
partitionsPerTopic: 4
messageSize: 100
payloadFile: "payload/absent.data"
producersPerTopic: 3
subscriptionsPerTopic: 1
consumerPerSubscription: 2
producerRate: 50000
consumerBacklogSizeGB: 3
testDurationMinutes: 5
`

func TestWorkloadFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	want := Workload{
		Name: "two by four", Topics: 2, Partitions: 4, MessageBytes: 100, Producers: 3, Rate: 50_000, Linger: time.Millisecond,
		Consume: true, Groups: 1, Members: 2, BacklogBytes: 3 << 30,
	}
	for name, text := range map[string]string{
		"plain":            soundFile,
		"BOM and CRLF":     "\ufeff" + strings.ReplaceAll(soundFile, "\n", "\r\n"),
		"UTF-16":           "\xff\xfe" + strings.Join(strings.Split(soundFile, ""), "\x00") + "\x00",
		"no last newline":  strings.TrimSpace(soundFile),
		"markers and null": "---\n" + soundFile + "keyDistributor: null\n---\n",
	} {
		if got, err := ParseWorkloadFile([]byte(text)); err != nil || got.Workload != want || got.WarmUp != time.Minute || got.Duration != 5*time.Minute {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestBadWorkloadFileNamesItsFault(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{"topics: 2", "topic: 2", `line 3: "topic": no such field`},
		{"topics: 2", "topics: [1, 2]", "expected one value"},
		{"topics: 2", "topics: 2\ntopics: 3", `line 4: "topics": it is set twice`},
		{"topics: 2", "", "topics is missing"},
		{"topics: 2", "topics: 100000", "from 1 to 1000"},
		{"topics: 2", "topics: 500", "2500 producers and consumers"},
		{"Size: 100", "Size: 1kb", `"1kb" is not a whole number`},
		{"GB: 3", "GB: 0.5", `"0.5" is not a whole number`},
		{"Rate: 50000", "Rate: 0", "needs a rate"},
		{"# A comment", "keyDistributor: ZIPF", "is not NO_KEY"},
		{"# A comment", "backlogDrainRatio: 2", "from 0 to 1"},
		{"Minutes: 5", "Minutes: 5\n---\ntopics: 1", "one workload"},
		{soundFile, "", "expected lines"},
		{soundFile, "\x00\x01\x02", "yaml:"},
		{soundFile, strings.Repeat("#", maxFileBytes+1), "at most 1 MiB"},
	} {
		cfg, err := ParseWorkloadFile([]byte(strings.Replace(soundFile, c.old, c.new, 1)))
		if err = cmp.Or(err, cfg.Validate()); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q: got %v, want %q", c.new, err, c.want)
		}
	}
}
