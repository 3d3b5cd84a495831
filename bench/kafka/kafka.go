// Package kafka fetches Apache Kafka from Maven Central and sets its nodes up,
// for the benchmarks and tests that run it beside Millrace. It needs Maven and
// Java 17 or later.
package kafka

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Version must match pom.xml.
const Version = "4.4.0"

// Install fetches the jars, once, into the .cache of the repository at root, and
// returns their directory.
func Install(ctx context.Context, root string) (jars string, err error) {
	jars = filepath.Join(root, ".cache", "kafka-"+Version)
	if _, err := os.Stat(filepath.Join(jars, "kafka_2.13-"+Version+".jar")); err == nil {
		return jars, nil
	}
	draft := jars + ".partial"
	if err := run(ctx, root, "mvn", "--batch-mode", "--quiet", "--file", "bench/kafka/pom.xml",
		"org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies", "-DoutputDirectory="+draft); err != nil {
		return "", fmt.Errorf("install Kafka, which needs Maven and Java 17 or later: %w", err)
	}
	return jars, os.Rename(draft, jars)
}

// Node is one broker of a KRaft cluster. It listens only where it is told to.
type Node struct {
	// Jars comes from Install. Dir must exist, and takes all the node's files.
	Jars, Dir string
	// ID counts from 1.
	ID int
	// Address is the HOST:PORT for clients.
	Address string
	// Controllers holds the HOST:PORT of the controller of nodes 1, 2 and so on.
	// A node beyond them is only a broker.
	Controllers []string
	// Heap is by default the 1G of Kafka's own start script.
	Heap string
	// Settings are more lines of server.properties. A later line overrides.
	Settings []string
}

// LogDir returns where a node in dir keeps its partitions.
func LogDir(dir string) string { return filepath.Join(dir, "logs") }

// Prepare formats an empty node's storage, and returns its command line.
func (n Node) Prepare(ctx context.Context) ([]string, error) {
	file := filepath.Join(n.Dir, "server.properties")
	if err := os.WriteFile(file, []byte(strings.Join(n.properties(), "\n")+"\n"), 0o644); err != nil {
		return nil, err
	}
	java := []string{"java", "-cp", filepath.Join(n.Jars, "*"), "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dorg.slf4j.simpleLogger.showDateTime=true"}
	if err := run(ctx, n.Dir, slices.Concat(java, []string{
		"-XX:TieredStopAtLevel=1", "kafka.tools.StorageTool", "format", "--cluster-id", "bWlsbHJhY2UtYmVuY2gtMQ", "--config", file,
	})...); err != nil {
		return nil, err
	}
	// The collector settings are those of Kafka's own start script.
	heap := cmp.Or(n.Heap, "1G")
	return slices.Concat(java, []string{
		"-Xms" + heap, "-Xmx" + heap, "-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20",
		"-XX:InitiatingHeapOccupancyPercent=35", "-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxInlineLevel=15",
		"kafka.Kafka", file,
	}), nil
}

func (n Node) properties() []string {
	var voters []string
	for i, address := range n.Controllers {
		voters = append(voters, fmt.Sprintf("%d@%s", i+1, address))
	}
	roles, listeners := "broker", "PLAINTEXT://"+n.Address
	if n.ID <= len(n.Controllers) {
		roles, listeners = roles+",controller", listeners+",CONTROLLER://"+n.Controllers[n.ID-1]
	}
	// Kafka's own topics wait for three brokers unless told otherwise.
	replicas, inSync := min(3, len(n.Controllers)), min(2, len(n.Controllers))
	return append([]string{
		fmt.Sprint("node.id=", n.ID),
		"process.roles=" + roles,
		"listeners=" + listeners,
		"advertised.listeners=PLAINTEXT://" + n.Address,
		"controller.listener.names=CONTROLLER",
		"controller.quorum.voters=" + strings.Join(voters, ","),
		"log.dirs=" + LogDir(n.Dir),
		fmt.Sprint("min.insync.replicas=", inSync),
		fmt.Sprint("offsets.topic.replication.factor=", replicas),
		fmt.Sprint("transaction.state.log.replication.factor=", replicas),
		fmt.Sprint("transaction.state.log.min.isr=", inSync),
	}, n.Settings...)
}

func run(ctx context.Context, dir string, argv ...string) error {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(argv, " "), err, output)
	}
	return nil
}
