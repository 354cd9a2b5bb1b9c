package middleware_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const propertyCases = 60

// subject makes one of five sorts of object, with or without a generation and a status.
func subject(sort int, namespace, name string) client.Object {
	switch sort % 5 {
	case 0:
		return newPod(namespace, name)
	case 1:
		return &corev1.ConfigMap{ObjectMeta: named(namespace, name), Data: map[string]string{"a": "b"}}
	case 2:
		return &Widget{ObjectMeta: named(namespace, name)}
	case 3:
		deployment := newDeployment(namespace, "same")
		deployment.Name = name
		return deployment
	}
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Secret", "metadata": map[string]any{"namespace": namespace, "name": name},
	}}
}

// edit makes the same few random changes to any object, given the same seed.
func edit(obj client.Object, seed, stream uint64) client.Object {
	random := rand.New(rand.NewPCG(seed, stream))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	editMap := func(m map[string]string, values ...string) map[string]string {
		if m = maps.Clone(m); m == nil {
			m = map[string]string{}
		}
		if key := pick("a", "b", "example.com/c", "0"); random.IntN(3) == 0 {
			delete(m, key)
		} else {
			m[key] = pick(values...)
		}
		return m
	}
	for range random.IntN(4) {
		switch random.IntN(8) {
		case 0, 1, 2:
			obj.SetLabels(editMap(obj.GetLabels(), "", "x", "y"))
		case 3, 4, 5:
			obj.SetAnnotations(editMap(obj.GetAnnotations(), "", "null", `{"q":"~1/é\n"}`))
		case 6:
			name, all := pick("example.com/f", "example.com/g", "example.com/h"), obj.GetFinalizers()
			if i := slices.Index(all, name); i >= 0 {
				obj.SetFinalizers(slices.Delete(slices.Clone(all), i, i+1))
			} else {
				obj.SetFinalizers(append(slices.Clone(all), name))
			}
		case 7:
			name := pick("one", "two")
			obj.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: name, UID: types.UID(name)}}[:random.IntN(2)])
		}
	}
	return obj
}

// content is a stored object without what differs between twins.
func content(t *testing.T, obj client.Object) (content map[string]any) {
	t.Helper()
	obj = stored(t, obj)
	obj.SetName("")
	obj.SetUID("")
	obj.SetResourceVersion("")
	obj.SetCreationTimestamp(metav1.Time{})
	fields := obj.GetManagedFields()
	for i := range fields {
		fields[i].Time = nil
	}
	slices.SortFunc(fields, func(a, b metav1.ManagedFieldsEntry) int { return len(a.Manager) - len(b.Manager) })
	obj.SetManagedFields(fields)
	data, err := json.Marshal(obj)
	must(t, err)
	must(t, json.Unmarshal(data, &content))
	return content
}

func TestPatchStoresWhatTheUpdateWould(t *testing.T) {
	withPatch(t, func(ctx context.Context, op *operator) {
		for seed := range uint64(propertyCases) {
			patched := create(t, edit(subject(int(seed), op.namespace, fmt.Sprint("patched-", seed)), seed, 1))
			updated := create(t, edit(subject(int(seed), op.namespace, fmt.Sprint("updated-", seed)), seed, 1))
			op.read(ctx, patched)
			for round := range uint64(2) { // The second starts from the first one's response.
				must(t, op.Update(ctx, edit(patched, seed, 2+round)))
				must(t, admin.Update(ctx, edit(updated, seed, 2+round), client.FieldOwner("operator")))
				if diff := cmp.Diff(content(t, updated), content(t, patched)); diff != "" {
					t.Fatalf("seed %d, round %d (-Update +patch):\n%s", seed, round, diff)
				}
				equal(t, "version handed back", patched.GetResourceVersion(), stored(t, patched).GetResourceVersion())
			}
		}
		if patches := len(op.requests.with("PATCH ")); patches < propertyCases/2 {
			t.Errorf("only %d Updates were sent as patches", patches)
		}
	})
}

// merged is theirs with the changes from base to ours.
func merged(base, ours, theirs map[string]string) map[string]string {
	result := map[string]string{}
	maps.Copy(result, theirs)
	for key := range base {
		if _, kept := ours[key]; !kept {
			delete(result, key)
		}
	}
	for key, value := range ours {
		if old, had := base[key]; !had || old != value {
			result[key] = value
		}
	}
	return result
}

func TestPatchLosesNothingOfARival(t *testing.T) {
	withPatch(t, func(ctx context.Context, op *operator) {
		passed, refused := 0, 0
		for seed := range uint64(2 * propertyCases) {
			base := create(t, edit(subject(int(seed), op.namespace, fmt.Sprint("raced-", seed)), seed, 1))
			op.read(ctx, base)
			ours := edit(base.DeepCopyObject().(client.Object), seed, 2)
			must(t, admin.Update(ctx, edit(stored(t, base), seed, 3)))
			if _, isPod := base.(*corev1.Pod); isPod {
				rival(t, base, "status", `{"status":{"message":"theirs"}}`)
			}
			theirs, want := stored(t, base), content(t, base)
			wantLabels := merged(base.GetLabels(), ours.GetLabels(), theirs.GetLabels())
			wantAnnotations := merged(base.GetAnnotations(), ours.GetAnnotations(), theirs.GetAnnotations())

			err := op.Update(ctx, ours)
			now := stored(t, base)
			switch {
			case theirs.GetResourceVersion() == base.GetResourceVersion():
				must(t, err)
				continue
			case apierrors.IsConflict(err):
				refused++
				equal(t, "version after a conflict", now.GetResourceVersion(), theirs.GetResourceVersion())
				continue
			}
			must(t, err)
			passed++
			// Both sides' changes are there, whichever is taken to have come first.
			for _, pair := range [][2]any{
				{wantLabels, now.GetLabels()}, {wantAnnotations, now.GetAnnotations()},
				{merged(base.GetLabels(), theirs.GetLabels(), now.GetLabels()), now.GetLabels()},
				{merged(base.GetAnnotations(), theirs.GetAnnotations(), now.GetAnnotations()), now.GetAnnotations()},
				{theirs.GetOwnerReferences(), now.GetOwnerReferences()},
				{want["status"], content(t, base)["status"]},
				{theirs.GetFinalizers(), slices.DeleteFunc(now.GetFinalizers(), func(f string) bool {
					return !slices.Contains(theirs.GetFinalizers(), f) && !slices.Contains(base.GetFinalizers(), f)
				})},
			} {
				if diff := cmp.Diff(pair[0], pair[1], cmpopts.EquateEmpty()); diff != "" {
					t.Errorf("seed %d (-want +stored):\n%s", seed, diff)
				}
			}
			equal(t, fmt.Sprint("version handed back, seed ", seed), ours.GetResourceVersion(), base.GetResourceVersion())
		}
		if passed < 10 || refused < 10 {
			t.Errorf("%d patches passed a rival and %d were refused: too few to show anything", passed, refused)
		}
	})
}
