//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// kafkaVersion must match kafka/pom.xml.
const kafkaVersion = "4.4.0"

// kafka runs in KRaft mode. Each founder is a broker and a controller.
type kafka struct {
	jars string
	heap string
}

// installKafka has Maven fetch the jars, once, and returns their directory.
func installKafka(ctx context.Context, root string) (string, error) {
	jars := filepath.Join(root, ".cache", "kafka-"+kafkaVersion)
	if _, err := os.Stat(filepath.Join(jars, "kafka_2.13-"+kafkaVersion+".jar")); err == nil {
		return jars, nil
	}
	note("installing Kafka %s with Maven", kafkaVersion)
	draft := jars + ".partial"
	if _, err := runTool(ctx, root, "mvn", "--batch-mode", "--quiet", "--file", "bench/kafka/pom.xml",
		"org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies", "-DoutputDirectory="+draft); err != nil {
		return "", fmt.Errorf("install Kafka, which needs Maven and Java 17 or later: %w", err)
	}
	return jars, os.Rename(draft, jars)
}

func (kafka) name() string { return "kafka" }

func (k kafka) prepare(ctx context.Context, c *cluster, n *node) ([]string, error) {
	var voters []string
	for _, founder := range c.nodes[:c.founders] {
		voters = append(voters, fmt.Sprintf("%d@%s:9093", founder.id, founder.ip))
	}
	roles, listeners := "broker", "PLAINTEXT://"+n.address()
	if n.id <= c.founders {
		roles, listeners = roles+",controller", listeners+",CONTROLLER://"+n.ip+":9093"
	}
	settings := filepath.Join(n.dir, "server.properties")
	if err := os.WriteFile(settings, []byte(strings.Join([]string{
		fmt.Sprintf("node.id=%d", n.id),
		"process.roles=" + roles,
		"listeners=" + listeners,
		"advertised.listeners=PLAINTEXT://" + n.address(),
		"controller.listener.names=CONTROLLER",
		"controller.quorum.voters=" + strings.Join(voters, ","),
		"log.dirs=" + kafkaLogDir(n),
		fmt.Sprintf("min.insync.replicas=%d", min(2, c.founders)),
		"auto.create.topics.enable=false",
		// The kernel sizes socket buffers, as it does for the other servers.
		"socket.send.buffer.bytes=-1",
		"socket.receive.buffer.bytes=-1",
		"replica.socket.receive.buffer.bytes=-1",
		// A deleted topic leaves the disk before the next round.
		"log.segment.delete.delay.ms=200",
		"log.initial.task.delay.ms=1000",
	}, "\n")+"\n"), 0o644); err != nil {
		return nil, err
	}
	java := []string{"java", "-cp", filepath.Join(k.jars, "*"), "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dorg.slf4j.simpleLogger.showDateTime=true"}
	if _, err := runTool(ctx, n.dir, slices.Concat(java, []string{
		"-XX:TieredStopAtLevel=1", "kafka.tools.StorageTool", "format", "--cluster-id", "bWlsbHJhY2UtYmVuY2gtMQ", "--config", settings,
	})...); err != nil {
		return nil, err
	}
	// The collector settings are those of Kafka's own start script.
	return slices.Concat(java, []string{
		"-Xms" + k.heap, "-Xmx" + k.heap, "-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20",
		"-XX:InitiatingHeapOccupancyPercent=35", "-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxInlineLevel=15",
		"kafka.Kafka", settings,
	}), nil
}

// ready is true because Kafka answers no client before it is ready.
func (kafka) ready(context.Context, *node) bool { return true }

func kafkaLogDir(n *node) string { return filepath.Join(n.dir, "logs") }

func newAdmin(c *cluster) (*kadm.Client, error) {
	return kadm.NewOptClient(kgo.SeedBrokers(c.addresses()...), kgo.DisableClientMetrics(), kgo.MetadataMinAge(50*time.Millisecond))
}

// emptyKafka deletes every topic, and waits until its files are gone.
func emptyKafka(ctx context.Context, c *cluster) error {
	admin, err := newAdmin(c)
	if err != nil {
		return err
	}
	defer admin.Close()
	topics, err := admin.ListTopics(ctx)
	if err != nil {
		return err
	}
	deleted, err := admin.DeleteTopics(ctx, topics.Names()...)
	if err = cmp.Or(err, deleted.Error()); err != nil {
		return fmt.Errorf("delete Kafka's topics: %w", err)
	}
	return await(ctx, "Kafka to delete its files", 20*time.Second, 100*time.Millisecond, func() (bool, error) {
		left, err := filepath.Glob(filepath.Join(c.dir, "*", "logs", "millrace-bench-*"))
		// Kafka sets aside, for good, what was deleted while it was down.
		for _, dir := range left {
			if strings.HasSuffix(dir, "-stray") {
				err = cmp.Or(err, os.RemoveAll(dir))
			}
		}
		return len(left) == 0, err
	})
}
