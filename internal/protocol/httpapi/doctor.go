package httpapi

import (
	"context"
	"time"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/doctor"
)

// maxCheckups keeps checkups, which take seconds, out of the admin calls' places.
const maxCheckups = 16

func (s *server) doctorRoutes() []route {
	checkups := &lane{places: make(chan struct{}, maxCheckups)}
	return []route{
		{get, "/v1/doctor", "Say what is wrong, why, and what to do", call(s.diagnose, "namespace", "prefix", "behind", "watch").in(checkups)},
	}
}

func (s *server) diagnose(ctx context.Context, r *request) (api.Diagnosis, error) {
	behind, watch := api.Duration(api.DefaultBehind), api.Duration(api.DefaultWatch)
	r.text("behind", &behind)
	r.text("watch", &watch)
	checkup := api.Checkup{Namespace: r.query.Get("namespace"), Prefix: r.query.Get("prefix"), Behind: time.Duration(behind), Watch: time.Duration(watch)}
	if err := doctor.Check(checkup); err != nil {
		r.refuse("%v", err)
	}
	if r.err != nil {
		return api.Diagnosis{}, r.err
	}
	return doctor.Examine(ctx, s.Broker, s.Operator, r.caller, checkup)
}
