package queuestate

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconciletrace/reconciletrace/model"
)

var key = Key{NamespacedName: types.NamespacedName{Name: "p"}}

func at(seconds int64) time.Time { return time.Unix(1000+seconds, 0) }

func update(watch *Watch, version string) *Event {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p", UID: "u", ResourceVersion: version}}
	return &Event{Watch: watch, Why: model.Updated, Old: pod, New: pod}
}

func TestWhyAndSinceWhenAKeyIsReady(t *testing.T) {
	for want, play := range map[string]func(*Queue, *Watch){
		"ready at 1s after 0s: update@6+1": func(q *Queue, pods *Watch) {
			q.Add(key, update(pods, "5"), 0, false, at(1))
			q.Add(key, update(pods, "6"), 0, false, at(2))
		},
		"ready at 5s after 4s: retry@+0": func(q *Queue, _ *Watch) {
			q.Add(key, nil, 0, true, at(1))
			q.Backoff(key, 4*time.Second)
		},
		"ready at 4s after 0s: timer@+0": func(q *Queue, _ *Watch) {
			q.Add(key, nil, time.Hour, false, at(1))
			q.Add(key, nil, 3*time.Second, false, at(1))
		},
		"ready at 2s after 0s: update@5+0": func(q *Queue, pods *Watch) { // An event overtakes a timer.
			q.Add(key, nil, time.Hour, false, at(1))
			q.Add(key, update(pods, "5"), 0, false, at(2))
		},
		"ready at 7s after 0s: other@+0": func(q *Queue, _ *Watch) { // It cannot wait for a worker while it runs.
			q.Take(key, at(1))
			q.Add(key, nil, 0, false, at(2))
			q.Done(key, at(7))
		},
	} {
		q := New()
		play(q, q.Watch(kschema.GroupKind{Kind: "Pod"}, true))
		wake := q.Take(key, at(9))
		got := fmt.Sprintf("ready at %s after %s:", wake.ReadyAt.Sub(at(0)), wake.Backoff)
		for _, trigger := range wake.Triggers {
			got += fmt.Sprintf(" %s@%s+%d", trigger.Why, trigger.Version, trigger.Folded)
		}
		if q.Done(key, at(10)); got != want || len(q.keys) > 0 || q.Ready() != 0 {
			t.Errorf("got %q with %d keys left, want %q", got, len(q.keys), want)
		}
	}
}

func TestATimerIsNotOverdue(t *testing.T) {
	q, other := New(), Key{NamespacedName: types.NamespacedName{Name: "other"}}
	q.Add(key, nil, time.Minute, false, at(0))
	q.Add(other, nil, 0, false, at(20))
	if overdue := q.Overdue(at(30), 5*time.Second); overdue.Count != 1 || overdue.Oldest != other {
		t.Errorf("got %+v", overdue)
	}
	if overdue := q.Overdue(at(70), 5*time.Second); overdue.Count != 2 || overdue.Since != at(20) {
		t.Errorf("got %+v", overdue)
	}
}

func TestAnEventIsFilteredOnlyIfNoHandlerActs(t *testing.T) {
	q := New()
	pods := q.Watch(kschema.GroupKind{Kind: "Pod"}, true)
	q.Watch(kschema.GroupKind{Kind: "Pod"}, false)
	q.Handled(update(pods, "5"), at(1))
	q.Add(key, update(pods, "5"), 0, false, at(1))
	if event, _ := q.TakeFiltered(at(2)); event != nil {
		t.Errorf("got %+v", event)
	}
	q.Handled(update(pods, "6"), at(3))
	q.Handled(update(pods, "7"), at(3))
	if event, more := q.TakeFiltered(at(4)); event == nil || event.Count != 2 || more {
		t.Errorf("got %+v", event)
	}
}
