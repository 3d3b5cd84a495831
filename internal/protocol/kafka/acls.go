package kafka

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/access"
)

// DescribeAcls, CreateAcls and DeleteAcls, v0 to v3, are about the ACLs whose scope
// is the connection's namespace, which is what Kafka calls the cluster. A principal
// may also be Role:NAME, and a host a network. Delegation tokens and users are not
// resources here.
//
// Without logins they are refused as by a Kafka with no authorizer. MirrorMaker and
// web consoles go on after that error, and some stop at a request that is not served.

const (
	clusterResourceName = "kafka-cluster"
	// maxACLMatches bounds the answer to DeleteAcls, whose filters may overlap.
	maxACLMatches = 20_000
)

var (
	errNoAuthorizer = refuse(kerr.SecurityDisabled, "the server requires no login, so ACLs would have no effect: start it with --auth")
	errUnknownInACL = refuse(kerr.InvalidRequest, "the filter has an unknown resource type, pattern type, operation or permission")
)

var resourceKinds = map[kmsg.ACLResourceType]access.Kind{
	kmsg.ACLResourceTypeTopic: access.Topic, kmsg.ACLResourceTypeGroup: access.Group,
	kmsg.ACLResourceTypeTransactionalId: access.Transaction, kmsg.ACLResourceTypeCluster: access.Namespace,
}

func keyFor[K, V comparable](table map[K]V, value V) (key K) {
	for k, v := range table {
		if v == value {
			return k
		}
	}
	return key
}

// binding is an ACL in Kafka's terms.
type binding struct {
	kmsg.DeleteACLsResponseResultMatchingACL
	acl access.ACL
}

func (r *request) bindings(ctx context.Context) (bindings []binding, err error) {
	if r.caller.Principal().Unrestricted() {
		return nil, errNoAuthorizer
	}
	acls, err := r.caller.ACLs(ctx, r.caller.Namespace())
	for _, acl := range acls {
		b := binding{acl: acl}
		b.ResourceType, b.ResourceName, b.ResourcePatternType = keyFor(resourceKinds, acl.Kind), cmp.Or(acl.Name, clusterResourceName), kmsg.ACLResourcePatternTypeLiteral
		b.Principal, b.Host = r.caller.ShortSubject(acl.Subject), acl.Host
		b.Operation, b.PermissionType = keyFor(operationActions, acl.Action), kmsg.ACLPermissionTypeAllow
		if acl.Prefix {
			b.ResourcePatternType = kmsg.ACLResourcePatternTypePrefixed
		}
		if acl.Deny {
			b.PermissionType = kmsg.ACLPermissionTypeDeny
		}
		bindings = append(bindings, b)
	}
	return bindings, err
}

// selectBindings returns those that a filter matches.
func (r *request) selectBindings(all []binding, f kmsg.DeleteACLsRequestFilter) (matched []binding, err error) {
	if r.version == 0 {
		f.ResourcePatternType = kmsg.ACLResourcePatternTypeLiteral
	}
	if f.ResourceType == 0 || f.ResourcePatternType == 0 || f.Operation == 0 || f.PermissionType == 0 {
		return nil, errUnknownInACL
	}
	if f.Principal != nil {
		f.Principal = new(r.caller.ResolveSubject(*f.Principal))
	}
	for _, b := range all {
		if (f.ResourceType == kmsg.ACLResourceTypeAny || f.ResourceType == b.ResourceType) && b.hasPattern(f.ResourcePatternType, f.ResourceName) &&
			(f.Principal == nil || *f.Principal == b.acl.Subject) && (f.Host == nil || *f.Host == b.Host) &&
			(f.Operation == kmsg.ACLOperationAny || f.Operation == b.Operation) &&
			(f.PermissionType == kmsg.ACLPermissionTypeAny || f.PermissionType == b.PermissionType) {
			matched = append(matched, b)
		}
	}
	return matched, nil
}

// hasPattern compares names, except that MATCH asks whether the ACL applies to the name.
func (b *binding) hasPattern(pattern kmsg.ACLResourcePatternType, name *string) bool {
	switch {
	case pattern != kmsg.ACLResourcePatternTypeMatch:
		return (pattern == kmsg.ACLResourcePatternTypeAny || pattern == b.ResourcePatternType) && (name == nil || *name == b.ResourceName)
	case name == nil:
		return true
	case b.acl.Prefix:
		return strings.HasPrefix(*name, b.ResourceName)
	}
	return b.ResourceName == *name || b.ResourceName == access.Any
}

func (r *request) describeACLs(req *kmsg.DescribeACLsRequest) kmsg.Response {
	ctx, cancel := r.adminContext(0)
	defer cancel()
	matched, err := r.bindings(ctx)
	if err == nil {
		matched, err = r.selectBindings(matched, kmsg.DeleteACLsRequestFilter{
			ResourceType: req.ResourceType, ResourceName: req.ResourceName, ResourcePatternType: req.ResourcePatternType,
			Principal: req.Principal, Host: req.Host, Operation: req.Operation, PermissionType: req.PermissionType,
		})
	}
	resp := kmsg.NewPtrDescribeACLsResponse()
	resp.ErrorCode, resp.ErrorMessage = r.explain(err)
	places := map[access.Grant]int{}
	for _, b := range matched {
		pattern := access.Grant{Kind: b.acl.Kind, Name: b.acl.Name, Prefix: b.acl.Prefix}
		if _, listed := places[pattern]; !listed {
			places[pattern] = len(resp.Resources)
			resp.Resources = append(resp.Resources, kmsg.DescribeACLsResponseResource{
				ResourceType: b.ResourceType, ResourceName: b.ResourceName, ResourcePatternType: b.ResourcePatternType,
			})
		}
		resource := &resp.Resources[places[pattern]]
		resource.ACLs = append(resource.ACLs, kmsg.DescribeACLsResponseResourceACL{
			Principal: b.Principal, Host: b.Host, Operation: b.Operation, PermissionType: b.PermissionType,
		})
	}
	return resp
}

func (r *request) mayChangeACLs() error {
	if r.caller.Principal().Unrestricted() {
		return errNoAuthorizer
	}
	return r.caller.CheckACLs(r.caller.Namespace())
}

func (r *request) aclOf(c kmsg.CreateACLsRequestCreation) (access.ACL, error) {
	acl := access.ACL{Scope: r.caller.Namespace(), Subject: c.Principal, Host: c.Host, Grant: access.Grant{
		Deny: c.PermissionType == kmsg.ACLPermissionTypeDeny, Action: operationActions[c.Operation], Kind: resourceKinds[c.ResourceType],
		Name: c.ResourceName, Prefix: c.ResourcePatternType == kmsg.ACLResourcePatternTypePrefixed,
	}}
	switch {
	case acl.Kind == "":
		return acl, refuse(kerr.InvalidRequest, "the resource type is TOPIC, GROUP, TRANSACTIONAL_ID or CLUSTER, not "+c.ResourceType.String())
	case acl.Action == "":
		return acl, refuse(kerr.InvalidRequest, "no ACL can have the operation "+c.Operation.String())
	case !acl.Deny && c.PermissionType != kmsg.ACLPermissionTypeAllow:
		return acl, refuse(kerr.InvalidRequest, "the permission is ALLOW or DENY, not "+c.PermissionType.String())
	case !acl.Prefix && c.ResourcePatternType != kmsg.ACLResourcePatternTypeLiteral && r.version > 0:
		return acl, refuse(kerr.InvalidRequest, "the pattern type is LITERAL or PREFIXED, not "+c.ResourcePatternType.String())
	case acl.Kind == access.Namespace && acl.Name != clusterResourceName:
		return acl, refuse(kerr.InvalidRequest, "the name of the CLUSTER resource is "+clusterResourceName)
	case acl.Kind == access.Namespace:
		acl.Name = ""
	}
	return acl, nil
}

func (r *request) createACLs(req *kmsg.CreateACLsRequest) kmsg.Response {
	ctx, cancel := r.adminContext(30_000)
	defer cancel()
	resp := &kmsg.CreateACLsResponse{Results: make([]kmsg.CreateACLsResponseResult, len(req.Creations))}
	answer := func(i int, err error) { resp.Results[i].ErrorCode, resp.Results[i].ErrorMessage = r.explain(err) }
	refusal := r.mayChangeACLs()
	var acls []access.ACL
	var places []int
	for i, creation := range req.Creations {
		if acl, err := r.aclOf(creation); refusal != nil || err != nil {
			answer(i, cmp.Or(refusal, err))
		} else {
			acls, places = append(acls, acl), append(places, i)
		}
	}
	for j, err := range r.caller.CreateACLs(ctx, acls) {
		answer(places[j], err)
	}
	return resp
}

func (r *request) deleteACLs(req *kmsg.DeleteACLsRequest) kmsg.Response {
	ctx, cancel := r.adminContext(30_000)
	defer cancel()
	var all []binding
	refusal := r.mayChangeACLs()
	if refusal == nil {
		all, refusal = r.bindings(ctx)
	}
	resp := &kmsg.DeleteACLsResponse{Results: make([]kmsg.DeleteACLsResponseResult, len(req.Filters))}
	errs, doomed, matches := make([]error, len(req.Filters)), map[access.ACL]bool{}, 0
	for i, filter := range req.Filters {
		if refusal != nil {
			break
		}
		var matched []binding
		matched, errs[i] = r.selectBindings(all, filter)
		if matches += len(matched); matches > maxACLMatches || errors.Is(ctx.Err(), context.DeadlineExceeded) {
			refusal = refuse(kerr.InvalidRequest, "the filters match too much between them, so nothing was deleted: send fewer")
		}
		for _, b := range matched {
			doomed[b.acl] = true
			resp.Results[i].MatchingACLs = append(resp.Results[i].MatchingACLs, b.DeleteACLsResponseResultMatchingACL)
		}
	}
	if refusal == nil {
		refusal = r.caller.DeleteACLs(ctx, slices.Collect(maps.Keys(doomed)))
	}
	for i := range resp.Results {
		if err := cmp.Or(refusal, errs[i]); err != nil {
			resp.Results[i].MatchingACLs = nil
			resp.Results[i].ErrorCode, resp.Results[i].ErrorMessage = r.explain(err)
		}
	}
	return resp
}
