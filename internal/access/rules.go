package access

import (
	"net/netip"
	"slices"
	"strings"
)

// Set is some Actions, a bit for each.
type Set uint16

// Everything has every Action.
const Everything Set = 1<<10 - 1

// SetOf returns the Set of some actions.
func SetOf(actions ...Action) (set Set) {
	for _, action := range actions {
		set |= action.bits()
	}
	return set
}

func (a Action) bits() Set {
	if a == All {
		return Everything
	}
	if i := slices.Index(Actions, a); i >= 0 {
		return 1 << i
	}
	return 0
}

// Has reports whether the set includes an action.
func (s Set) Has(action Action) bool {
	bits := action.bits()
	return bits != 0 && s&bits == bits
}

// covers returns the actions that a grant allows or denies.
func (g Grant) covers() Set {
	switch set := g.Action.bits(); {
	case g.Deny:
		return set
	case g.Action == Read, g.Action == Write, g.Action == Delete, g.Action == Alter:
		return set | Describe.bits()
	case g.Action == AlterConfigs:
		return set | DescribeConfigs.bits()
	default:
		return set
	}
}

// Rules is every ACL and role, indexed so that a check costs a few map lookups
// however many there are. It is immutable.
type Rules struct {
	bySubject, byRole map[string]*index
}

// index is the grants of one subject or role.
type index struct {
	byName map[pattern][]rule
	// prefixLengths has each length that a prefix has.
	prefixLengths []int
}

type pattern struct {
	kind   Kind
	name   string
	prefix bool
}

type rule struct {
	// ACL has only a Grant if the rule is a role's.
	ACL
	covered Set
	from    netip.Prefix // not valid if any host will do
}

// NewRules indexes ACLs and roles, and adds the roles that are built in.
func NewRules(acls []ACL, roles []Role) *Rules {
	r := &Rules{bySubject: map[string]*index{}, byRole: map[string]*index{}}
	for _, acl := range acls {
		add(r.bySubject, acl.Subject, acl)
	}
	for _, role := range slices.Concat(roles, BuiltInRoles()) {
		for _, grant := range role.Grants {
			add(r.byRole, role.FullName(), ACL{Grant: grant})
		}
	}
	return r
}

func add(indexes map[string]*index, key string, acl ACL) {
	x := indexes[key]
	if x == nil {
		x = &index{byName: map[pattern][]rule{}}
		indexes[key] = x
	}
	from, _ := parseHost(acl.Host) // it was checked when it was stored
	at := pattern{acl.Kind, acl.Name, acl.Prefix}
	x.byName[at] = append(x.byName[at], rule{acl, acl.covers(), from})
	if acl.Prefix && !slices.Contains(x.prefixLengths, len(acl.Name)) {
		x.prefixLengths = append(x.prefixLengths, len(acl.Name))
	}
}

// Rights is what one principal may do under some Rules. The zero value is nothing.
type Rights struct {
	who     Principal
	sources []source
}

// source is an index as it applies to one principal.
type source struct {
	*index
	// scope narrows it, and binding is set if it is a role's own grants.
	scope, binding string
}

// For returns the rights of a principal that holds some roles besides its own.
// A role that does not exist gives nothing.
func (r *Rules) For(who Principal, roles []string) Rights {
	rights := Rights{who: who}
	if who.Nobody() {
		return rights
	}
	use := func(x *index, scope, binding string) {
		if x != nil {
			rights.sources = append(rights.sources, source{x, scope, binding})
		}
	}
	use(r.bySubject[UserSubject+who.FullName()], who.Tenant, "")
	use(r.bySubject[UserSubject+Any], who.Tenant, "")
	for _, binding := range slices.Concat(roles, who.Roles) {
		name, scope := SplitBinding(binding)
		if scope == "" {
			scope = who.Tenant
		}
		if !Within(scope, who.Tenant) || strings.Contains(name, "/") {
			continue
		}
		if !BuiltIn(name) {
			name = FullName(who.Tenant, name)
		}
		use(r.byRole[name], scope, binding)
		use(r.bySubject[RoleSubject+name], scope, "")
	}
	return rights
}

// matching calls visit for each rule about a resource.
func (r *Rights) matching(to Resource, visit func(*source, *rule)) {
	for i := range r.sources {
		s := &r.sources[i]
		if !Within(to.Scope, s.scope) {
			continue
		}
		each := func(name string, prefix bool) {
			rules := s.byName[pattern{to.Kind, name, prefix}]
			for k := range rules {
				if r.applies(&rules[k], to.Scope) {
					visit(s, &rules[k])
				}
			}
		}
		if each(to.Name, false); to.Kind.Named() && to.Name != Any {
			each(Any, false)
		}
		for _, n := range s.prefixLengths {
			if n <= len(to.Name) {
				each(to.Name[:n], true)
			}
		}
	}
}

func (r *Rights) applies(rule *rule, scope string) bool {
	return Within(scope, rule.Scope) && (!rule.from.IsValid() || rule.from.Contains(r.who.Address.Unmap().WithZone("")))
}

// On returns what grants allow on a resource and what they deny. It does not allocate.
func (r *Rights) On(to Resource) (allowed, denied Set) {
	if r.who.unrestricted {
		return Everything, 0
	}
	r.matching(to, func(_ *source, rule *rule) {
		if rule.Deny {
			denied |= rule.covered
		} else {
			allowed |= rule.covered
		}
	})
	return allowed, denied
}

// Reason is a grant that bears on a decision.
type Reason struct {
	// Role is the binding that it comes through. If that is empty, it is an ACL.
	Role string
	ACL
}

// Explain returns the grants that allow or deny an action, denials first.
func (r *Rights) Explain(action Action, to Resource) (reasons []Reason) {
	r.matching(to, func(s *source, rule *rule) {
		if rule.covered&action.bits() == 0 {
			return
		}
		reason, at := Reason{s.binding, rule.ACL}, len(reasons)
		if s.binding != "" {
			reason.Scope = s.scope
		}
		if rule.Deny {
			at = 0
		}
		reasons = slices.Insert(reasons, at, reason)
	})
	return reasons
}

// Grants returns every grant that applies in some part of a scope, in no order.
func (r *Rights) Grants(scope string) (reasons []Reason) {
	for _, s := range r.sources {
		for _, rules := range s.byName {
			for _, rule := range rules {
				narrowest := slices.MaxFunc([]string{scope, s.scope, rule.Scope}, func(a, b string) int { return len(a) - len(b) })
				if Within(narrowest, scope) && Within(narrowest, s.scope) && r.applies(&rule, narrowest) {
					if Within(s.scope, rule.Scope) {
						rule.Scope = s.scope
					}
					reasons = append(reasons, Reason{s.binding, rule.ACL})
				}
			}
		}
	}
	return reasons
}

// Reach reports whether an action is allowed on some resources of a named kind in
// a namespace, and whether on all of them, whatever their names.
func (r *Rights) Reach(action Action, kind Kind, namespace string) (some, all bool) {
	may := func(name string) bool {
		allowed, denied := r.On(Resource{kind, namespace, name})
		return (allowed &^ denied).Has(action)
	}
	some = may(Any)
	all = some
	for _, g := range r.Grants(namespace) {
		if g.Kind == kind && g.covers().Has(action) {
			some, all = some || !g.Deny && may(g.Name), all && !g.Deny
		}
	}
	return some, all
}
