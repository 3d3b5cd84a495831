//go:build linux

package main

import (
	"embed"
	"time"

	"github.com/millrace-io/millrace/internal/bench"
)

//go:embed workloads
var workloadFiles embed.FS

// openMessagingRows run the files in ./workloads for seconds instead of minutes.
func openMessagingRows() (rows []row) {
	const backlogBytes = 256 << 20
	for _, name := range []string{"small", "wide", "backlog"} {
		text, _ := workloadFiles.ReadFile("workloads/" + name + ".yaml") // if it is missing, it does not parse
		cfg, err := bench.ParseWorkloadFile(text)
		if err != nil {
			panic(err)
		}
		duration := 2 * time.Second
		if cfg.BacklogBytes > 0 {
			cfg.BacklogBytes, duration = backlogBytes, time.Second/2
		}
		rows = append(rows, loadRow("omb-"+name, cfg.Workload, 3, time.Second/2, duration, []server{theMillrace, kafkaSynced, kafkaDefault}))
	}
	return rows
}
