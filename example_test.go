package millrace_test

import (
	"context"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace"
)

func Example() {
	ctx := context.Background()
	server, err := millrace.Start(ctx, millrace.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	client, err := kgo.NewClient(kgo.SeedBrokers(server.KafkaAddr()), kgo.AllowAutoTopicCreation(), kgo.ConsumeTopics("greetings"))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	if err := client.ProduceSync(ctx, &kgo.Record{Topic: "greetings", Value: []byte("hello")}).FirstErr(); err != nil {
		log.Fatal(err)
	}
	for _, record := range client.PollFetches(ctx).Records() {
		fmt.Println(record.Offset, string(record.Value))
	}
	// Output: 0 hello
}
