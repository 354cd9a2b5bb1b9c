package middleware_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// facts are an object's fields, each of which one write sets whole. An absent one has no entry.
type facts map[string]string

func factsOf(obj client.Object) facts {
	all := facts{"finalizers": fmt.Sprint(obj.GetFinalizers()), "owners": fmt.Sprint(obj.GetOwnerReferences())}
	for key, value := range obj.GetLabels() {
		all["label "+key] = "=" + value
	}
	for key, value := range obj.GetAnnotations() {
		all["annotation "+key] = "=" + value
	}
	delete(all, "annotation "+webhookStamp)
	spec, status := parts(obj)
	all["spec"], all["status"] = *spec, *status
	return all
}

// parts points at one field of an object's content and one of its status.
func parts(obj client.Object) (spec, status *string) {
	if pod, ok := obj.(*corev1.Pod); ok {
		return &pod.Spec.Containers[0].Image, &pod.Status.Message
	}
	return &obj.(*Widget).Spec.Note, &obj.(*Widget).Status.Phase
}

func (f facts) changedIn(other facts) (keys []string) {
	both := maps.Clone(f)
	maps.Copy(both, other)
	for key := range both {
		if f[key] != other[key] {
			keys = append(keys, key)
		}
	}
	return keys
}

// variable is one of a program's Go objects, with what its author knows of it.
type variable struct {
	client.Object
	// known is the object as it was last read or written.
	known facts
	// snapshot is a copy from the last read, for MergeFrom, and edited the facts changed since.
	snapshot client.Object
	edited   map[string]bool
	passed   bool
}

func deepCopy(obj client.Object) client.Object { return obj.DeepCopyObject().(client.Object) }

// program makes random calls on one object, and checks each against what the server held around it.
type program struct {
	*operator
	ctx       context.Context
	random    *rand.Rand
	target    client.Object
	variables []*variable
	steps     []string
	counts    map[string]int
}

func (p *program) failf(format string, args ...any) {
	p.t.Helper()
	p.t.Fatalf("%s: %s\nafter: %s", p.target.GetName(), fmt.Sprintf(format, args...), strings.Join(p.steps, "; "))
}

func (p *program) server() client.Object {
	current := deepCopy(p.target)
	if err := admin.Get(p.ctx, client.ObjectKeyFromObject(current), current); apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		p.failf("%v", err)
	}
	return current
}

func (p *program) fresh(v *variable) {
	v.known, v.snapshot, v.edited, v.passed = factsOf(v.Object), deepCopy(v.Object), map[string]bool{}, false
}

func (p *program) change(obj client.Object) {
	if spec, _ := parts(obj); p.random.IntN(10) == 0 {
		*spec = fmt.Sprint("v", p.random.IntN(1000))
	}
	edit(obj, p.random.Uint64(), 0)
}

// step reports false once the object is gone, or going.
func (p *program) step() bool {
	before := p.server()
	if before == nil || before.GetDeletionTimestamp() != nil {
		return false
	}
	at, to := p.random.IntN(len(p.variables)), p.random.IntN(len(p.variables))
	v := p.variables[at]
	name := strings.Fields("read read live copy assign rival rival rival-status update update update update update merge status delete")[p.random.IntN(16)]
	p.steps = append(p.steps, fmt.Sprint(name, " ", at, to))
	switch name {
	case "read":
		must(p.t, p.Get(p.ctx, client.ObjectKeyFromObject(v), v.Object)) // It may well be stale.
		p.fresh(v)
	case "live":
		must(p.t, p.GetAPIReader().Get(p.ctx, client.ObjectKeyFromObject(v), v.Object))
		p.fresh(v)
	case "copy", "assign":
		copied := &variable{Object: deepCopy(v.Object), known: v.known, snapshot: v.snapshot, edited: maps.Clone(v.edited)}
		// Assigning over an object that has passed a rival is an edit of it, like any other.
		if old := p.variables[to]; name == "assign" && !old.passed {
			reflect.ValueOf(old.Object).Elem().Set(reflect.ValueOf(copied.Object).Elem())
			copied.Object = old.Object
		}
		p.variables[to] = copied
	case "rival":
		p.change(before)
		must(p.t, admin.Update(p.ctx, before))
	case "rival-status":
		_, status := parts(before)
		*status = fmt.Sprint("theirs", p.random.IntN(1000))
		must(p.t, admin.Status().Update(p.ctx, before))
	case "update":
		p.update(v, before)
	case "merge":
		p.merge(v, before)
	case "status":
		written := deepCopy(v.Object)
		_, status := parts(written)
		*status = "ours"
		p.wantLocked(v, before, p.Status().Update(p.ctx, written))
	case "delete":
		p.wantLocked(v, before, p.Delete(p.ctx, v.Object, client.Preconditions{ResourceVersion: new(v.GetResourceVersion())}))
	}
	return true
}

func (p *program) edit(v *variable) {
	was := factsOf(v.Object)
	p.change(v.Object)
	for _, key := range was.changedIn(factsOf(v.Object)) {
		v.edited[key] = true
	}
}

func (p *program) wantLocked(v *variable, before client.Object, err error) {
	if current := v.GetResourceVersion() == before.GetResourceVersion(); current && err != nil || !current && !apierrors.IsConflict(err) {
		p.failf("a locked write from version %s to %s gave %v", v.GetResourceVersion(), before.GetResourceVersion(), err)
	}
}

func (p *program) update(v *variable, before client.Object) {
	p.edit(v)
	sent := deepCopy(v.Object)
	err := p.Update(p.ctx, v.Object)
	after, raced := p.server(), sent.GetResourceVersion() != before.GetResourceVersion()
	if raced && !reflect.DeepEqual(v.Object, sent) {
		p.failf("a raced Update changed the caller's object from %+v to %+v", sent, v.Object)
	}
	if err != nil {
		if p.counts["refused"]++; !raced || !apierrors.IsConflict(err) || after.GetResourceVersion() != before.GetResourceVersion() {
			p.failf("Update = %v", err)
		}
		return
	}
	want, theirs := factsOf(before), factsOf(before)
	for _, key := range append(v.known.changedIn(factsOf(sent)), "spec", "owners") {
		if theirs[key] != v.known[key] {
			p.failf("the Update passed a rival's change of %s from %q to %q", key, v.known[key], theirs[key])
		}
		want[key] = factsOf(sent)[key]
	}
	if wrong := want.changedIn(factsOf(after)); len(wrong) > 0 {
		p.failf("the server holds %v, want %v", factsOf(after), want)
	}
	if !raced && v.GetResourceVersion() != after.GetResourceVersion() {
		p.failf("with no rival the caller has version %s of %s", v.GetResourceVersion(), after.GetResourceVersion())
	}
	p.counts[fmt.Sprint("raced ", raced)]++
	v.known, v.passed = factsOf(v.Object), raced
}

func (p *program) merge(v *variable, before client.Object) {
	p.edit(v)
	ours := factsOf(v.Object)
	if err := p.Patch(p.ctx, v.Object, client.MergeFrom(v.snapshot)); err != nil {
		p.wantLocked(v, before, err) // A resourceVersion that has moved since the snapshot is in the patch.
		return
	}
	for _, key := range factsOf(before).changedIn(factsOf(v.Object)) {
		// A merge patch that empties a map removes it whole, with or without us.
		emptied := ours[key] == "" && (len(v.GetLabels()) == 0 || len(v.GetAnnotations()) <= 1)
		if !v.edited[key] && !emptied {
			p.failf("MergeFrom sent %s, which the program never changed", key)
		}
	}
	p.fresh(v)
}

func TestRandomProgramsLoseNoWrite(t *testing.T) {
	const programs, steps = 40, 30
	for name, change := range map[string]func(*setup){"traced": patching, "untraced": patchingUntraced} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			op, counts := newOperator(t, change).start(), map[string]int{}
			admit(t, op.namespace, func(req admission.Request) admission.Response {
				if strings.HasPrefix(req.Name, "stamped") {
					return stampEachWrite(req)
				}
				return admission.Allowed("")
			})
			for seed := range uint64(programs) {
				objectName := fmt.Sprint([]string{"plain-", "stamped-"}[seed/2%2], seed)
				target := []client.Object{newPod(op.namespace, objectName), &Widget{ObjectMeta: named(op.namespace, objectName)}}[seed%2]
				op.run(func(ctx context.Context) {
					p := &program{operator: op, ctx: ctx, random: rand.New(rand.NewPCG(seed, uint64(len(name)))), target: deepCopy(target), counts: counts}
					create(t, edit(target, seed, 1))
					for range 2 {
						v := &variable{Object: deepCopy(target)}
						op.read(ctx, v.Object)
						p.fresh(v)
						p.variables = append(p.variables, v)
					}
					for i := 0; i < steps && p.step(); i++ {
						continue
					}
				})
			}
			if counts["raced true"] == 0 || counts["raced false"] == 0 || counts["refused"] == 0 {
				t.Errorf("the programs did not reach every case: %v", counts)
			}
			t.Log(counts)
		})
	}
}
