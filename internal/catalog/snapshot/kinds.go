package snapshot

import "github.com/tidings/tidings/internal/catalog"

// plainKind compiles and stores the objects of a kind that are looked up only by ID and name.
type plainKind struct {
	copyOnWrite func()
	put         func(Env, catalog.Object) error
	remove      func(id int64)
}

// getPlainKind registers the plain kinds. It returns nil for a kind with further indexes, which put and remove maintain.
func (s *Snapshot) getPlainKind(kind catalog.Kind) *plainKind {
	switch kind {
	case catalog.Templates:
		return newPlainKind(&s.templates, compileTemplate)
	case catalog.Schedules:
		return newPlainKind(&s.schedules, compileSchedule)
	case catalog.EscalationPolicies:
		return newPlainKind(&s.policies, compileEscalationPolicy)
	case catalog.Heartbeats:
		return newPlainKind(&s.heartbeats, compileHeartbeat)
	}
	return nil
}

func newPlainKind[D catalog.Object, T any](objects *table[T], compile func(Env, D) (*T, error)) *plainKind {
	return &plainKind{
		copyOnWrite: objects.copyOnWrite,
		remove:      func(id int64) { objects.remove(id) },
		put: func(env Env, obj catalog.Object) error {
			compiled, err := compile(env, obj.(D))
			if err == nil {
				objects.put(*obj.Head(), compiled)
			}
			return err
		},
	}
}
