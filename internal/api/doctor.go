package api

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// Diagnosis is what is wrong, as far as the caller may see.
type Diagnosis struct {
	// Findings has the gravest first. It is empty if nothing is wrong.
	Findings []Problem `json:"findings"`
	Examined Examined  `json:"examined"`
	// NotExamined says, a sentence each, what was left out and why.
	NotExamined []string `json:"notExamined"`
	// Advertised is where the running brokers tell Kafka clients to go. Only a
	// client can tell whether those answer from where it is.
	Advertised []Advertised `json:"advertised"`
}

// Examined counts what a Diagnosis covers.
type Examined struct {
	Nodes         int `json:"nodes"`
	Namespaces    int `json:"namespaces"`
	Topics        int `json:"topics"`
	Groups        int `json:"groups"`
	Subscriptions int `json:"subscriptions"`
	Transactions  int `json:"transactions"`
}

// Advertised is the address of one of a node's listeners.
type Advertised struct {
	Node     int32  `json:"node"`
	Listener string `json:"listener"`
	Address  string `json:"address"`
}

// Problem is one finding. Its texts may hold users' names and keys.
type Problem struct {
	Kind     ProblemKind `json:"kind"`
	Severity Severity    `json:"severity"`
	// Blocker is given for a Lag.
	Blocker Blocker `json:"blocker,omitempty"`

	// These say what it is about, where they apply.
	Namespace    string `json:"namespace,omitempty"`
	Topic        string `json:"topic,omitempty"`
	Group        string `json:"group,omitempty"`
	Subscription string `json:"subscription,omitempty"`
	Transaction  string `json:"transaction,omitempty"`
	Node         int32  `json:"node,omitempty"`

	// Summary is the symptom in a sentence, and Cause the reason for it.
	Summary  string   `json:"summary"`
	Cause    string   `json:"cause"`
	Evidence []string `json:"evidence"`
	Next     []Step   `json:"next"`
}

// Step is something to do about a Problem.
type Step struct {
	// Advice says when to do it, and what it does.
	Advice string `json:"advice"`
	// Args follow the word millrace. Command is the whole line, quoted for a POSIX
	// shell. Both are absent from a step that is done elsewhere.
	Args    []string `json:"args,omitempty"`
	Command string   `json:"command,omitempty"`
	// Destructive says that messages, offsets or a node are given up.
	Destructive bool `json:"destructive,omitempty"`
}

// Severity grades a Problem.
type Severity string

// A Critical problem loses data or stops service, or is about to.
const Critical, Warning Severity = "critical", "warning"

// ProblemKind sorts problems for programs.
type ProblemKind string

// The kinds. Only the command line finds the last two.
const (
	KindLag         ProblemKind = "lag"
	KindPoison      ProblemKind = "poison"
	KindDeadLetters ProblemKind = "dead-letters"
	KindTransaction ProblemKind = "transaction"
	KindExpiry      ProblemKind = "expiry"
	KindDisk        ProblemKind = "disk"
	KindNode        ProblemKind = "node"
	KindQuorum      ProblemKind = "quorum"
	KindCluster     ProblemKind = "cluster"
	KindAddress     ProblemKind = "address"
	KindServer      ProblemKind = "server"
)

// Blocker is what keeps a reader behind.
type Blocker string

// The blockers. It is BlockerUnknown if the second look at the reader failed.
const (
	BlockerNoConsumers Blocker = "no-consumers"
	BlockerPaused      Blocker = "paused"
	BlockerTransaction Blocker = "transaction"
	BlockerRebalancing Blocker = "rebalancing"
	BlockerKey         Blocker = "key"
	BlockerLease       Blocker = "lease"
	BlockerFailing     Blocker = "failing"
	BlockerStalled     Blocker = "stalled"
	BlockerSlow        Blocker = "slow"
	BlockerUnknown     Blocker = "unknown"
)

// Checkup asks for a Diagnosis. Its zero value examines all that the caller may see.
type Checkup struct {
	// Namespace and Prefix leave out other namespaces, and names that begin otherwise.
	Namespace, Prefix string
	// Behind is how long a message may wait, or a transaction stay open.
	Behind time.Duration
	// Watch is how long a reader that is behind is given to show progress.
	Watch time.Duration
}

// A Checkup's defaults and limit. The watch outlasts the 5 s between a Kafka
// client's automatic commits.
const DefaultBehind, DefaultWatch, MaxWatch = time.Minute, 6 * time.Second, 8 * time.Second

// Doctor asks what is wrong.
func (c *Client) Doctor(ctx context.Context, checkup Checkup) (Diagnosis, error) {
	query := url.Values{}
	for name, text := range map[string]string{"namespace": checkup.Namespace, "prefix": checkup.Prefix} {
		if text != "" {
			query.Set(name, text)
		}
	}
	for name, d := range map[string]time.Duration{"behind": checkup.Behind, "watch": checkup.Watch} {
		if d != 0 {
			query.Set(name, d.String())
		}
	}
	return call[Diagnosis](ctx, c, http.MethodGet, "/v1/doctor?"+query.Encode(), nil)
}

// Host returns the name or IP address by which the client reaches its server.
func (c *Client) Host() string {
	u, _ := url.Parse(c.base) // It was parsed when the client was made.
	return u.Hostname()
}
