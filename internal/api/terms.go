package api

import "time"

// Terms is how a subscription delivers. What is left out takes the server's default.
type Terms struct {
	// Type is shared, key-shared, exclusive or failover.
	Type     string `json:"type,omitempty"`
	Selector string `json:"selector,omitempty"`
	// From is where it begins. Offset goes with ToOffset, and Time with ToTime.
	From   Target     `json:"from,omitempty"`
	Offset *int64     `json:"offset,omitempty"`
	Time   *time.Time `json:"time,omitempty"`
	Lease  Duration   `json:"lease,omitempty"`
	// MaxDeliveries is -1 for no limit.
	MaxDeliveries int      `json:"maxDeliveries,omitempty"`
	Backoff       Duration `json:"backoff,omitempty"`
	MaxBackoff    Duration `json:"maxBackoff,omitempty"`
	// DeadLetter names the topic for dead letters, and DropDead drops them.
	DeadLetter  string   `json:"deadLetter,omitempty"`
	DropDead    bool     `json:"dropDead,omitempty"`
	KeepExpired bool     `json:"keepExpired,omitempty"`
	AtMostOnce  bool     `json:"atMostOnce,omitempty"`
	PerKey      int      `json:"perKey,omitempty"`
	Paused      bool     `json:"paused,omitempty"`
	Webhook     *Webhook `json:"webhook,omitempty"`
}

// Webhook is where a subscription's messages are pushed.
type Webhook struct {
	URL string `json:"url"`
	// Secret is in no answer.
	Secret      string   `json:"secret,omitempty"`
	Timeout     Duration `json:"timeout,omitempty"`
	Concurrency int      `json:"concurrency,omitempty"`
}

// TermsChange alters the terms that it gives. A zero restores the default.
type TermsChange struct {
	Lease         *Duration `json:"lease,omitempty"`
	MaxDeliveries *int      `json:"maxDeliveries,omitempty"`
	Backoff       *Duration `json:"backoff,omitempty"`
	MaxBackoff    *Duration `json:"maxBackoff,omitempty"`
	DeadLetter    *string   `json:"deadLetter,omitempty"`
	DropDead      *bool     `json:"dropDead,omitempty"`
	KeepExpired   *bool     `json:"keepExpired,omitempty"`
	AtMostOnce    *bool     `json:"atMostOnce,omitempty"`
	PerKey        *int      `json:"perKey,omitempty"`
	Paused        *bool     `json:"paused,omitempty"`
	// Webhook replaces the whole webhook, or removes it if it is empty.
	Webhook *Webhook `json:"webhook,omitempty"`
}
