package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/millrace-io/millrace/internal/bench"
)

// benchDefaultBytes ends a run that was given no end, before it fills a disk.
const benchDefaultBytes = 4e9

func newBenchCommand(app *app) *cobra.Command {
	var (
		cfg        bench.Config
		shape      bench.Workload
		settings   []string
		names      []string
		backlogMiB int32
		list       strings.Builder
	)
	for _, w := range bench.Workloads() {
		names = append(names, w.Name)
		fmt.Fprintf(&list, "\n  %-13s %s", w.Name, w)
	}
	cmd := &cobra.Command{
		Use:   "bench [WORKLOAD | FILE]",
		Short: "Measure throughput and latency, on Millrace or any Kafka server",
		Long: `Publishes random messages to a new topic, with acks=all and idempotence, and
deletes the topic afterwards. No existing topic is touched. Unless --duration or
--messages is given, it measures for 5 seconds and writes at most 4 GB.

With a rate, latency counts from when a message was due. Without one, it is
mostly time spent in the client's 16 MiB buffer.

FILE is an OpenMessaging Benchmark workload, ending in .yaml or .yml. It sets its
own duration, and nothing limits what it writes.

Flags change the workload, which is "partition" unless one is named:` + list.String(),
		Example: `  millrace bench latency
  millrace bench wide --consume --duration 30s -o json
  millrace bench --transaction 100 --consume
  millrace bench workload.yaml --warm-up 5s --duration 1m
  millrace bench --brokers 127.0.0.1:9092 --size 4096 -p 12 -c flush.messages=1`,
		Args:              arguments("[WORKLOAD]"),
		ValidArgsFunction: cobra.FixedCompletions(names, cobra.ShellCompDirectiveDefault),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			chosen, err := chooseBench(append(args, names[0])[0])
			if err != nil {
				return usageError{err}
			}
			shape.BacklogBytes = int64(backlogMiB) << 20
			applyBenchFlags(cmd.Flags().Changed, &cfg, chosen, shape)
			if cfg.TopicConfig, err = parseSettings(settings); err != nil {
				return err
			}
			return runBench(cmd, app, cfg)
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&cfg.Brokers, "brokers", nil, "Kafka addresses, as `HOST:PORT`,...; by default those of --server")
	flags.IntVar(&shape.MessageBytes, "size", 0, "`bytes` in a message")
	flags.Int32VarP(&shape.Partitions, "partitions", "p", 0, "partitions in the topic")
	flags.Int16Var(&shape.Replicas, "replicas", 0, "replication factor; 0 takes the server's default")
	flags.IntVar(&shape.Rate, "rate", 0, "messages a second; 0 is as fast as possible")
	flags.DurationVar(&shape.Linger, "linger", 0, "how long the client waits to fill a batch")
	flags.BoolVar(&shape.Scatter, "scatter", false, "send each message to the next partition, instead of each 64 KiB")
	flags.IntVar(&shape.Transaction, "transaction", 0, "commit a transaction every `N` messages; 0 uses none")
	flags.BoolVar(&shape.Consume, "consume", false, "read everything back, check it, and measure end-to-end latency")
	flags.Int32Var(&backlogMiB, "backlog", 0, "stop consumers until they are so many `MiB` behind, and time their catching up")
	flags.DurationVarP(&cfg.Duration, "duration", "d", 0, "how long to measure")
	flags.Int64VarP(&cfg.Messages, "messages", "n", 0, "stop after this many messages")
	flags.DurationVar(&cfg.WarmUp, "warm-up", 0, "load before measuring (default 1s, or none with --messages)")
	flags.StringVar(&cfg.Topic, "topic", "", "a `name` for the topic, which must not exist")
	flags.StringArrayVarP(&settings, "config", "c", nil, "a topic setting, as `key=value`; may be repeated")
	flags.BoolVar(&cfg.Keep, "keep", false, "leave the topic behind")
	return cmd
}

// chooseBench gives a named workload, which has no duration, or a file's.
func chooseBench(name string) (chosen bench.Config, err error) {
	if extension := strings.ToLower(filepath.Ext(name)); extension == ".yaml" || extension == ".yml" {
		return bench.ReadWorkloadFile(name)
	}
	if chosen.Workload, err = bench.Named(name); err != nil {
		return chosen, fmt.Errorf("%w, or a .yaml file", err)
	}
	chosen.WarmUp = time.Second
	return chosen, nil
}

// applyBenchFlags lays the flags that were given over the chosen workload.
func applyBenchFlags(given func(string) bool, cfg *bench.Config, chosen bench.Config, shape bench.Workload) {
	cfg.Workload = chosen.Workload
	for flag, apply := range map[string]func(){
		"size":        func() { cfg.MessageBytes = shape.MessageBytes },
		"partitions":  func() { cfg.Partitions = shape.Partitions },
		"replicas":    func() { cfg.Replicas = shape.Replicas },
		"rate":        func() { cfg.Rate = shape.Rate },
		"linger":      func() { cfg.Linger = shape.Linger },
		"scatter":     func() { cfg.Scatter = shape.Scatter },
		"transaction": func() { cfg.Transaction = shape.Transaction },
		"consume":     func() { cfg.Consume = shape.Consume },
		"backlog":     func() { cfg.BacklogBytes = shape.BacklogBytes },
	} {
		if given(flag) {
			apply()
		}
	}
	if !given("warm-up") && !given("messages") {
		cfg.WarmUp = chosen.WarmUp
	}
	if given("duration") || given("messages") {
		return
	}
	if cfg.Duration = cmp.Or(chosen.Duration, 5*time.Second); chosen.Duration == 0 && cfg.BacklogBytes == 0 {
		cfg.Messages = benchDefaultBytes / int64(max(1, cfg.MessageBytes))
	}
}

func runBench(cmd *cobra.Command, app *app, cfg bench.Config) error {
	if err := cfg.Validate(); err != nil {
		return usageError{err}
	}
	target, err := app.benchTarget(cmd.Context(), cfg.Brokers)
	if err != nil {
		return err
	}
	cfg.Brokers, cfg.ClientOptions = target.addresses, target.options
	app.notef("Measuring %s: %s", strings.Join(cfg.Brokers, ", "), cfg.Workload)
	if cfg.Rate > 0 && cfg.Messages == 0 {
		if bytes := (cfg.WarmUp+cfg.Duration).Seconds()*float64(cfg.Rate)*float64(cfg.MessageBytes) + float64(cfg.BacklogBytes); bytes > benchDefaultBytes {
			app.notef("At that rate this writes about %.0f GB. --duration, --warm-up and --backlog shorten it.", bytes/1e9)
		}
	}
	var line atomic.Value
	line.Store("starting")
	cfg.OnProgress = func(p bench.Progress) {
		text := describeBenchProgress(p, cfg.Workload)
		if line.Store(text); !isTerminal(app.stderr) {
			app.notef("%s", text)
		}
	}
	stop := app.showProgress(func() string { return line.Load().(string) })
	result, err := bench.Run(cmd.Context(), cfg)
	stop()
	if err != nil {
		return err
	}
	if result.Unsent > 0 {
		app.notef("The server fell behind: %s due but never sent, so the latencies are lower bounds.", counted(result.Unsent, "message"))
	}
	if cfg.Keep {
		app.notef("Kept topic %s.", result.Topic)
	}
	return printBenchResult(app, result)
}

func describeBenchProgress(p bench.Progress, w bench.Workload) string {
	text := fmt.Sprintf("%4.0fs  %9.0f messages/s  %7.1f MB/s  %d acknowledged", p.Elapsed.Seconds(), p.PerSecond, p.PerSecond*float64(w.MessageBytes)/1e6, p.Acknowledged)
	if w.Consume {
		text += fmt.Sprintf(", %d received", p.Received)
	}
	if p.WarmingUp {
		text += " (warming up)"
	}
	return text
}

func printBenchResult(app *app, r bench.Result) error {
	if app.wantsJSON() {
		return app.printJSON(r)
	}
	columns := []string{"MESSAGES", "SECONDS", "MESSAGES/S", "MB/S"}
	cells := []any{r.Messages, fmt.Sprintf("%.2f", r.Seconds), fmt.Sprintf("%.0f", r.MessagesPerSecond), fmt.Sprintf("%.1f", r.MegabytesPerSecond)}
	latency := newTable("LATENCY", "P50", "P99", "P99.9", "MAX")
	add := func(name string, l bench.Latency) {
		ms := func(value float64) string { return fmt.Sprintf("%.2fms", value) }
		latency.add(name, ms(l.P50), ms(l.P99), ms(l.P999), ms(l.Max))
	}
	add("publish", r.Publish)
	if r.Commit != nil {
		columns, cells = append(columns, "TRANSACTIONS/S"), append(cells, fmt.Sprintf("%.1f", float64(r.Transactions)/r.Seconds))
		add("commit", *r.Commit)
	}
	if d := r.Drain; d != nil {
		columns, cells = append(columns, "DRAIN SECONDS", "DRAIN MB/S"), append(cells, fmt.Sprintf("%.2f", d.Seconds), fmt.Sprintf("%.1f", d.MegabytesPerSecond))
	}
	if r.EndToEnd != nil {
		add("end-to-end", *r.EndToEnd)
	}
	throughput := newTable(columns...)
	throughput.add(cells...)
	return app.printTables(throughput, latency)
}
