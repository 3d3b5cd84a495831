package bench

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

const (
	maxFileBytes = 1 << 20
	// fileLinger is what the OpenMessaging Benchmark's Kafka drivers use.
	fileLinger = time.Millisecond
	maxMinutes = 365 * 24 * 60
)

// ReadWorkloadFile reads an OpenMessaging Benchmark workload. The result has a
// Workload, a WarmUp and a Duration.
func ReadWorkloadFile(path string) (Config, error) {
	f, err := os.Open(path)
	if err != nil {
		return Config{}, fmt.Errorf("read the workload: %w", err)
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if err != nil {
		return Config{}, fmt.Errorf("read the workload: %w", err)
	}
	cfg, err := ParseWorkloadFile(text)
	if err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	return cfg, nil
}

// ParseWorkloadFile is ReadWorkloadFile for a file's contents.
func ParseWorkloadFile(text []byte) (Config, error) {
	mapping, err := onlyMapping(text)
	if err != nil {
		return Config{}, err
	}
	cfg := Config{Workload: Workload{Linger: fileLinger}, WarmUp: time.Minute}
	fields, seen := fileFields(&cfg), map[string]bool{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		name, value := pair[0].Value, pair[1]
		if value.Kind == yaml.AliasNode {
			value = value.Alias
		}
		switch set := fields[name]; {
		case set == nil:
			err = fmt.Errorf("no such field; a workload has %s", strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
		case seen[name]:
			err = errors.New("it is set twice")
		case value.Kind != yaml.ScalarNode:
			err = errors.New("expected one value")
		case value.Tag != "!!null":
			seen[name], err = true, set(value.Value)
		}
		if err != nil {
			return Config{}, fmt.Errorf("line %d: %q: %w", pair[0].Line, name, err)
		}
	}
	for _, name := range []string{"topics", "partitionsPerTopic", "messageSize", "producersPerTopic", "testDurationMinutes"} {
		if !seen[name] {
			return Config{}, fmt.Errorf("%s is missing", name)
		}
	}
	if cfg.Consume = cfg.Groups > 0 && cfg.Members > 0; !cfg.Consume {
		cfg.Groups, cfg.Members = 0, 0
	}
	return cfg, nil
}

func onlyMapping(text []byte) (*yaml.Node, error) {
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("a workload has at most %d MiB", maxFileBytes>>20)
	}
	var first, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&first); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if len(first.Content) == 0 || first.Content[0].Kind != yaml.MappingNode {
		return nil, errors.New("expected lines of the form `field: value`")
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) && (err != nil || second.Content[0].Tag != "!!null") {
		return nil, errors.New("a file holds one workload, and this has more after it")
	}
	return first.Content[0], nil
}

func fileFields(c *Config) map[string]func(string) error {
	// The contents of a payload matter only to compression, which is off.
	anyText := func(string) error { return nil }
	return map[string]func(string) error{
		"name":                    func(v string) error { c.Name = v; return nil },
		"topics":                  whole(1, MaxClients, func(n int) { c.Topics = n }),
		"partitionsPerTopic":      whole(1, MaxPartitions, func(n int) { c.Partitions = int32(n) }),
		"messageSize":             whole(MinMessageBytes, MaxMessageBytes, func(n int) { c.MessageBytes = n }),
		"producersPerTopic":       whole(1, MaxClients, func(n int) { c.Producers = n }),
		"producerRate":            whole(0, MaxRate, func(n int) { c.Rate = n }),
		"subscriptionsPerTopic":   whole(0, MaxClients, func(n int) { c.Groups = n }),
		"consumerPerSubscription": whole(0, MaxClients, func(n int) { c.Members = n }),
		"consumerBacklogSizeGB":   whole(0, 1<<20, func(n int) { c.BacklogBytes = int64(n) << 30 }),
		"backlogDrainRatio":       ratio(func(x float64) { c.BacklogLeft = 1 - x }),
		"testDurationMinutes":     whole(1, maxMinutes, func(n int) { c.Duration = time.Duration(n) * time.Minute }),
		"warmupDurationMinutes":   whole(0, maxMinutes, func(n int) { c.WarmUp = time.Duration(n) * time.Minute }),
		"keyDistributor": func(v string) error {
			var known bool
			if c.Keys, known = map[string]KeyOrder{"NO_KEY": "", "KEY_ROUND_ROBIN": KeysInTurn, "RANDOM_NANO": KeysAtRandom}[v]; !known {
				return fmt.Errorf("%q is not NO_KEY, KEY_ROUND_ROBIN or RANDOM_NANO", v)
			}
			return nil
		},
		"payloadFile":               anyText,
		"randomBytesRatio":          ratio(func(float64) {}),
		"randomizedPayloadPoolSize": whole(0, math.MaxInt32, func(int) {}),
		"useRandomizedPayloads": func(v string) error {
			if !slices.Contains([]string{"true", "false", "yes", "no"}, strings.ToLower(v)) {
				return fmt.Errorf("%q is not true or false", v)
			}
			return nil
		},
	}
}

func whole(least, most int, set func(int)) func(string) error {
	return func(value string) error {
		n, err := strconv.Atoi(strings.ReplaceAll(value, "_", ""))
		if err != nil || n < least || n > most {
			return fmt.Errorf("%q is not a whole number from %d to %d", value, least, most)
		}
		set(n)
		return nil
	}
}

func ratio(set func(float64)) func(string) error {
	return func(value string) error {
		x, err := strconv.ParseFloat(value, 64)
		if err != nil || math.IsNaN(x) || x < 0 || x > 1 {
			return fmt.Errorf("%q is not a number from 0 to 1", value)
		}
		set(x)
		return nil
	}
}
