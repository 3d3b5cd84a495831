package access

// Event is one entry of the audit topic. It must hold no secret.
type Event struct {
	Type EventType
	// By is who acted or, for a failed login, the name and address that tried.
	By Principal
	// Action is a short verb phrase, such as "create user".
	Action string
	// Scope and Target say what was acted on, such as "acme" and "user alice".
	Scope, Target string
	// Detail is what changed, or why it was refused.
	Detail string
}

// EventType is a sort of Event.
type EventType string

// An administrator's change, a login that failed, and a want of a right.
const Changed, LoginFailed, Denied EventType = "change", "login-failed", "denied"
