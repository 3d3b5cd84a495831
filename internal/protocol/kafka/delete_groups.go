package kafka

import "github.com/twmb/franz-go/pkg/kmsg"

// DeleteGroups, v0 to v3. A group that a request repeats is answered once.
func (r *request) deleteGroups(req *kmsg.DeleteGroupsRequest) kmsg.Response {
	resp, seen := kmsg.NewPtrDeleteGroupsResponse(), onlyOnce[string]{}
	ctx, cancel := r.groupContext()
	defer cancel()
	for _, name := range req.Groups {
		if seen.first(name) {
			answer := kmsg.DeleteGroupsResponseGroup{Group: name}
			answer.ErrorCode, answer.ErrorMessage = r.explainShareGroup(r.group(name).Delete(ctx))
			resp.Groups = append(resp.Groups, answer)
		}
	}
	return resp
}
