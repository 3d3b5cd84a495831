//go:build long && linux

package differential

import "github.com/twmb/franz-go/pkg/kmsg"

func adminCases(s *session) {
	topic, missing := s.topic("t", 2), s.name("missing")
	s.askAt(3, 4, &kmsg.ApiVersionsRequest{ClientSoftwareName: "differential", ClientSoftwareVersion: "1"})
	for _, kind := range []int8{1, 2, 3} {
		s.askAt(1, newest, &kmsg.DescribeClusterRequest{EndpointType: kind, IncludeClusterAuthorizedOperations: true})
	}
	for _, name := range []string{"__cluster_metadata", topic} {
		s.ask(&kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{{Topic: name, Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}}}})
	}

	s.askAt(3, newest, s.produceRequest(topic, 0, s.batch(3).seal())) // Kafka lists older versions, and refuses them
	s.ask(&kmsg.DescribeLogDirsRequest{Topics: []kmsg.DescribeLogDirsRequestTopic{{Topic: topic, Partitions: []int32{0, 9}}, {Topic: missing, Partitions: []int32{0}}}})
	s.as("nothing").ask(&kmsg.DescribeLogDirsRequest{Topics: []kmsg.DescribeLogDirsRequestTopic{}})

	for _, kind := range []int8{0, 1, 2} {
		s.askAt(1, newest, &kmsg.ElectLeadersRequest{ElectionType: kind, TimeoutMillis: timeoutMillis, Topics: []kmsg.ElectLeadersRequestTopic{
			{Topic: topic, Partitions: []int32{0, 9}}, {Topic: missing, Partitions: []int32{0}},
		}})
	}
	reassign := func(label, topic string, index int32, replicas []int32) {
		s.as(label).ask(&kmsg.AlterPartitionAssignmentsRequest{TimeoutMillis: timeoutMillis, AllowReplicationFactorChange: true, Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{
			{Topic: topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: index, Replicas: replicas}}},
		}})
	}
	reassign("cancel", topic, 0, nil)
	reassign("no such partition", topic, 9, []int32{1})
	reassign("no such topic", missing, 0, []int32{1})
	reassign("no such broker", topic, 0, []int32{99})
	reassign("by hand", topic, 1, []int32{1})
	s.ask(&kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: timeoutMillis})

	type part = kmsg.DescribeClientQuotasRequestComponent
	anyOf := func(kind string) part { return part{EntityType: kind, MatchType: kmsg.QuotasMatchTypeAny} }
	for _, filter := range [][]part{
		nil, {anyOf("user"), anyOf("client-id")}, {{EntityType: "user", Match: new("ann")}}, {{EntityType: "user"}},
		{anyOf("")}, {anyOf("team")}, {anyOf("user"), anyOf("user")}, {anyOf("user"), anyOf("ip")},
	} {
		s.ask(&kmsg.DescribeClientQuotasRequest{Components: filter})
	}
	s.ask(&kmsg.AlterClientQuotasRequest{ValidateOnly: true, Entries: []kmsg.AlterClientQuotasRequestEntry{{
		Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "user", Name: new("ann")}},
		Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "producer_byte_rate", Value: 1000}},
	}}})

	s.ask(&kmsg.DescribeACLsRequest{ResourceType: 1, ResourcePatternType: 1, Operation: 1, PermissionType: 1})
	s.ask(&kmsg.DeleteACLsRequest{Filters: []kmsg.DeleteACLsRequestFilter{{ResourceType: 1, ResourcePatternType: 1, Operation: 1, PermissionType: 1}}})
	s.ask(&kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{{
		ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: topic, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
		Principal: "User:ann", Host: "*", Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
	}}})

	const offsets = "__consumer_offsets"
	s.ask(s.commitRequest(s.name("g"), member{generation: -1}, topic, 0, 1))
	s.settle()
	s.as("internal").ask(pageRequest(1, nil, offsets))
	s.as("internal").askAt(3, 12, s.produceRequest(offsets, 0, s.batch(1).seal()))
	s.as("internal").ask(trimRequest(offsets, 0, 0))
	s.as("internal").ask(createRequest(newTopic(offsets, 1, 1)))
	alter := alterRequest(kmsg.ConfigResourceTypeTopic, offsets, set("segment.ms", "1000000"))
	alter.ValidateOnly = true
	s.as("internal").ask(alter)
}
