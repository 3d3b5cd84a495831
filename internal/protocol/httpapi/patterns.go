package httpapi

import (
	"context"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/catalog"
)

func patternAnswer(p catalog.Pattern) api.Pattern {
	return api.Pattern{Name: p.Name, Expression: p.Expression, Terms: termsAnswer(p.Terms)}
}

func (s *server) listPatterns(ctx context.Context, r *request) (api.PatternPage, error) {
	all, err := s.queues(r).ListPatterns(ctx)
	if err != nil {
		return api.PatternPage{}, err
	}
	patterns, next, err := page(r, all, func(p catalog.Pattern) string { return p.Name })
	return api.PatternPage{Patterns: translate(patterns, patternAnswer), Next: next}, err
}

func (s *server) findPattern(ctx context.Context, r *request, name string) (api.Pattern, error) {
	p, err := s.queues(r).Pattern(ctx, name)
	return patternAnswer(p), err
}

func (s *server) describePattern(ctx context.Context, r *request) (api.Pattern, error) {
	return s.findPattern(ctx, r, r.PathValue("name"))
}

func (s *server) createPattern(ctx context.Context, r *request) (api.Pattern, error) {
	body, err := decode[api.Pattern](r)
	if err != nil {
		return api.Pattern{}, err
	}
	terms, err := termsFrom(body.Terms)
	if err == nil {
		err = s.queues(r).CreatePattern(ctx, body.Name, body.Expression, terms)
	}
	if err != nil {
		return api.Pattern{}, err
	}
	return s.findPattern(ctx, r, body.Name)
}

func (s *server) deletePattern(ctx context.Context, r *request) (api.Deletion, error) {
	name := r.PathValue("name")
	return api.Deletion{Name: name, DryRun: r.dryRun}, s.queues(r).DeletePattern(ctx, name, r.dryRun)
}
