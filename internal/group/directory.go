package group

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/tenure"
)

const (
	// maxPatternSize bounds a pattern's bytes, and its terms once repeats are
	// written out.
	maxPatternSize = 16 << 10
	// maxNodePatterns bounds the work that each change of a topic causes.
	maxNodePatterns = 4096
	// patternIdleTime is how long a pattern that nobody asks about is kept current.
	patternIdleTime = 5 * time.Minute
	// maxTopicChanges bounds the queue. When it overflows, every pattern is
	// matched against every topic again.
	maxTopicChanges = 1 << 16

	// Rough costs in memory.
	termOverheadBytes  = 64
	matchOverheadBytes = 32
)

// directory knows which topics match the patterns in use on this node. A pattern
// meets all the topics once, and from then on only those that change. One
// goroutine does all matching, with no lock held.
type directory struct {
	catalog   *catalog.Catalog
	usedBytes *atomic.Int64
	version   atomic.Uint64

	// mu is taken with the catalog locked, so its holder must not use the catalog.
	mu         sync.Mutex
	patterns   map[patternKey]*pattern
	changes    []topicChange
	overflowed bool

	wake chan struct{}
	ctx  context.Context // ends at close
	stop context.CancelFunc
	done chan struct{}
}

type patternKey struct{ namespace, expression string }

type topicChange struct{ before, after *catalog.Topic }

type pattern struct {
	prefix string
	regexp *regexp.Regexp
	// ready is closed once matches is first filled in.
	ready        chan struct{}
	matches      map[partition.TopicID]*catalog.Topic
	extent       extent
	used         time.Time
	terms        int
	countedBytes int
}

func newDirectory(c *catalog.Catalog, usedBytes *atomic.Int64) *directory {
	d := &directory{
		catalog: c, usedBytes: usedBytes, patterns: map[patternKey]*pattern{},
		wake: make(chan struct{}, 1), done: make(chan struct{}),
	}
	d.ctx, d.stop = context.WithCancel(context.Background())
	d.version.Store(1)
	c.ObserveTopics(d.observe)
	go d.run()
	return d
}

func (d *directory) close() {
	d.stop()
	<-d.done
	d.dropPatterns(func(*pattern) bool { return true })
}

// compilePattern returns a matcher of whole names, and its size in terms.
func compilePattern(expression string) (*regexp.Regexp, int, error) {
	if len(expression) > maxPatternSize {
		return nil, 0, fmt.Errorf("%w: it has %d bytes, and the limit is %d", ErrInvalidPattern, len(expression), maxPatternSize)
	}
	tree, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil, 0, fmt.Errorf("%w: %w", ErrInvalidPattern, err)
	}
	terms := countTerms(tree)
	if terms > maxPatternSize {
		return nil, 0, fmt.Errorf("%w: written out it has %d terms, and the limit is %d", ErrInvalidPattern, terms, maxPatternSize)
	}
	matcher, err := regexp.Compile("^(?:" + tree.String() + ")$")
	if err != nil {
		return nil, 0, fmt.Errorf("%w: %w", ErrInvalidPattern, err)
	}
	return matcher, terms, nil
}

func countTerms(tree *syntax.Regexp) int {
	n := max(1, len(tree.Rune))
	for _, sub := range tree.Sub {
		n += countTerms(sub)
	}
	return n * max(1, tree.Min, tree.Max)
}

// await starts following a pattern if need be, and waits until its matches are known.
func (d *directory) await(ctx context.Context, key patternKey, limitBytes int64) error {
	p, err := d.follow(key, d.usedBytes.Load() >= limitBytes)
	if err != nil {
		return err
	}
	select {
	case <-p.ready:
		return nil
	case <-d.ctx.Done():
		return ErrNotCoordinator
	case <-ctx.Done():
		return tenure.Translate(ctx.Err())
	}
}

// follow returns a pattern. A new one is refused if memory is full, or if there
// are too many.
func (d *directory) follow(key patternKey, full bool) (*pattern, error) {
	if p := d.lookup(key); p != nil {
		return p, nil
	}
	d.mu.Lock()
	full = full || len(d.patterns) >= maxNodePatterns
	d.mu.Unlock()
	if full {
		return nil, ErrFull
	}
	return d.add(key)
}

func (d *directory) lookup(key patternKey) *pattern {
	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.patterns[key]
	if p != nil {
		p.used = time.Now()
	}
	return p
}

func (d *directory) add(key patternKey) (*pattern, error) {
	matcher, terms, err := compilePattern(key.expression)
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ctx.Err() != nil {
		return nil, ErrNotCoordinator
	}
	if d.patterns[key] == nil {
		p := &pattern{prefix: key.namespace + "/", regexp: matcher, terms: terms, ready: make(chan struct{}), used: time.Now()}
		d.patterns[key] = p
		d.count(p)
		d.prod()
	}
	return d.patterns[key], nil
}

func (d *directory) count(p *pattern) {
	bytes := groupOverheadBytes + p.terms*termOverheadBytes + len(p.matches)*matchOverheadBytes
	d.usedBytes.Add(int64(bytes - p.countedBytes))
	p.countedBytes = bytes
}

func (d *directory) dropPatterns(doomed func(*pattern) bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for key, p := range d.patterns {
		if doomed(p) {
			delete(d.patterns, key)
			d.usedBytes.Add(int64(-p.countedBytes))
		}
	}
}

func (d *directory) prod() {
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

func (d *directory) observe(before, after *catalog.Topic) {
	d.version.Add(1)
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case len(d.patterns) == 0:
		return
	case len(d.changes) >= maxTopicChanges:
		d.changes, d.overflowed = nil, true
	default:
		d.changes = append(d.changes, topicChange{before, after})
	}
	d.prod()
}

func (d *directory) run() {
	defer close(d.done)
	ticker := time.NewTicker(patternIdleTime)
	defer ticker.Stop()
	for {
		select {
		case <-d.ctx.Done():
			return
		case <-ticker.C:
			d.dropPatterns(func(p *pattern) bool { return time.Since(p.used) >= patternIdleTime })
		case <-d.wake:
			d.catchUp()
		}
	}
}

// catchUp takes the queue before it lists the topics, so no change is missed.
// One that a listing already showed is applied again later, to no effect.
func (d *directory) catchUp() {
	d.mu.Lock()
	patterns, changes, overflowed := slices.Collect(maps.Values(d.patterns)), d.changes, d.overflowed
	d.changes, d.overflowed = nil, false
	d.mu.Unlock()

	for _, p := range patterns {
		if d.ctx.Err() != nil {
			return
		}
		if p.matches == nil || overflowed {
			d.scan(p)
		} else {
			d.update(p, changes)
		}
	}
}

func (p *pattern) accepts(t *catalog.Topic) bool {
	return (t.Internal() || strings.HasPrefix(t.Name, p.prefix)) && p.regexp.MatchString(t.ShortName())
}

// scan looks only at the topics that begin as the pattern does.
func (d *directory) scan(p *pattern) {
	matches, sum := map[partition.TopicID]*catalog.Topic{}, extent{}
	literal, _ := p.regexp.LiteralPrefix()
	for _, topics := range []iter.Seq[*catalog.Topic]{d.catalog.Topics.Ascend(p.prefix+literal, ""), slices.Values(catalog.InternalTopics())} {
		for t := range topics {
			if p.accepts(t) {
				matches[t.ID] = t
				sum.add(t, 1)
			}
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if p.matches == nil {
		close(p.ready)
	}
	p.matches, p.extent = matches, sum
	d.count(p)
}

func (d *directory) update(p *pattern, changes []topicChange) {
	var relevant []topicChange
	for _, change := range changes {
		if p.accepts(cmp.Or(change.after, change.before)) {
			relevant = append(relevant, change)
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, change := range relevant {
		for _, t := range []*catalog.Topic{change.before, change.after} {
			if t != nil && p.matches[t.ID] != nil {
				p.extent.add(p.matches[t.ID], -1)
				delete(p.matches, t.ID)
			}
		}
		if t := change.after; t != nil {
			p.matches[t.ID] = t
			p.extent.add(t, 1)
		}
	}
	d.count(p)
}

// namespaceView is a directory as a topicView.
type namespaceView struct {
	directory *directory
	namespace string
}

func (d *directory) in(namespace string) topicView { return namespaceView{d, namespace} }

func (v namespaceView) version() uint64 { return v.directory.version.Load() }

func (v namespaceView) named(name string) *catalog.Topic {
	return cmp.Or(catalog.InternalTopic(name), v.directory.catalog.Topics.Get(v.namespace+"/"+name).Value)
}

func (v namespaceView) byID(id partition.TopicID) *catalog.Topic {
	return v.directory.catalog.TopicByID(id)
}

// survey follows, whatever the limits, a pattern that a group brought with it.
func (v namespaceView) survey(expression string) (extent, bool) {
	d, key := v.directory, patternKey{v.namespace, expression}
	p := d.lookup(key)
	if p == nil {
		_, _ = d.add(key) // it compiled when its member joined
		return extent{}, false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return p.extent, p.matches != nil
}

func (v namespaceView) matching(expression string) []*catalog.Topic {
	p := v.directory.lookup(patternKey{v.namespace, expression})
	if p == nil {
		return nil
	}
	v.directory.mu.Lock()
	defer v.directory.mu.Unlock()
	return slices.Collect(maps.Values(p.matches))
}
