package warm

import "slices"

// queue holds a pool's waiting runs. Tenants take turns, since with a pipelineNamespace they share the pool.
type queue struct {
	// turns are the tenants that have runs, the next one first.
	turns []string
	lines map[string][]*run
	size  int
}

func (q *queue) push(r *run) {
	tenant := r.ref.Owner.Namespace
	if q.lines == nil {
		q.lines = map[string][]*run{}
	}
	if len(q.lines[tenant]) == 0 {
		q.turns = append(q.turns, tenant)
	}
	q.lines[tenant], r.queued = append(q.lines[tenant], r), true
	q.size++
}

// next and pop need a queue that is not empty.
func (q *queue) next() *run { return q.lines[q.turns[0]][0] }

func (q *queue) pop() *run {
	tenant := q.turns[0]
	line := q.lines[tenant]
	r := line[0]
	line[0], q.lines[tenant], q.turns, r.queued = nil, line[1:], q.turns[1:], false
	if q.size--; len(line) > 1 {
		q.turns = append(q.turns, tenant)
	} else {
		delete(q.lines, tenant)
	}
	return r
}

func (q *queue) remove(r *run) {
	if !r.queued {
		return
	}
	tenant := r.ref.Owner.Namespace
	q.lines[tenant], r.queued = slices.DeleteFunc(q.lines[tenant], func(one *run) bool { return one == r }), false
	if q.size--; len(q.lines[tenant]) == 0 {
		delete(q.lines, tenant)
		q.turns = slices.DeleteFunc(q.turns, func(one string) bool { return one == tenant })
	}
}

func (q *queue) all(yield func(*run) bool) {
	for _, line := range q.lines {
		for _, r := range line {
			if !yield(r) {
				return
			}
		}
	}
}
