package doctor

import (
	"errors"
	"fmt"

	"github.com/millrace-io/millrace/internal/api"
)

// Unanswered makes a diagnosis of a server's failure to give one. It returns false
// for a failure that is the caller's, such as a wrong password.
func Unanswered(server string, err error) (d api.Diagnosis, ok bool) {
	p := api.Problem{Kind: api.KindServer, Severity: api.Critical, Evidence: []string{err.Error()}}
	switch {
	case errors.Is(err, api.ErrUnreachable):
		p.Summary, p.Cause = fmt.Sprintf("No Millrace server answers at %s.", server), whyUnreachable(err)
		p.Next = []api.Step{
			advise("Any node can answer, so ask another with --server. If the address is right, read the end of that node's log, and start it with the same flags and data."),
			run("Then wait until it is serving.", "status --wait 2m", ""),
		}
	case api.HasCode(err, api.Unavailable):
		p.Summary = fmt.Sprintf("The node at %s is running, but not serving.", server)
		p.Cause = "A node that has just started waits until it reaches most of the voters. If this lasts, they are down or cut off from it."
		p.Next = []api.Step{
			advise("Start the nodes that are down, which loses nothing, or ask another with --server."),
			run("Then wait until it is serving.", "status --wait 2m", ""),
			run("Only if most of them are lost for good, read how to rebuild from a survivor.", "cluster recover --help", ""),
		}
	default:
		return d, false
	}
	d = api.Diagnosis{Findings: []api.Problem{p}, NotExamined: []string{"Everything else, for want of a node to ask."}}
	arrange(&d)
	return d, true
}
