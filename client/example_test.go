package client_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/millrace-io/millrace"
	"github.com/millrace-io/millrace/client"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A worker takes the urgent job first, and retries the one that fails.
func Example() {
	ctx := context.Background()
	server, err := millrace.Start(ctx, millrace.Config{})
	check(err)
	defer server.Close()

	c, err := client.New(client.Config{Server: server.HTTPURL()})
	check(err)
	defer c.Close()
	jobs, err := c.EnsureQueue(ctx, "jobs", client.Terms{Backoff: 10 * time.Millisecond})
	check(err)
	_, err = jobs.Publish(ctx,
		client.Message{Value: []byte("resize"), ID: "job-1"},
		client.Message{Value: []byte("page"), Priority: new(9)},
		client.Message{Value: []byte("remind"), Delay: time.Hour},
	)
	check(err)

	worker, err := jobs.Consume(ctx, client.Options{Max: 1})
	check(err)
	defer worker.Close()
	for range 3 {
		job, err := worker.Next(ctx)
		check(err)
		fmt.Printf("%s, try %d\n", job.Value, job.Deliveries)
		if job.ID == "job-1" && job.Deliveries == 1 {
			check(job.Release(ctx))
		} else {
			check(job.Ack(ctx))
		}
	}
	// Output:
	// page, try 1
	// resize, try 1
	// resize, try 2
}

// An event is appended only if nobody else has appended since the history was read.
func ExampleTopic_Publish() {
	c, err := client.New(client.Config{Server: "127.0.0.1"})
	check(err)
	defer c.Close()
	event := client.Message{Value: []byte(`{"withdrawn":20}`), ExpectOffset: new(int64(7))}
	if _, err = c.Topic("account-17").Publish(context.Background(), event); client.Code(err) == "unexpected_offset" {
		fmt.Println("read the history again, and retry")
	}
}
