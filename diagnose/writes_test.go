package diagnose_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconciletrace/reconciletrace/trace"
)

func TestDiscardedWrite(t *testing.T) {
	t.Parallel()
	write := func(l *lab, kind string, do func(context.Context, custom) error) {
		control(l, l.custom(kind, "x"), func(ctx context.Context, obj custom) (ctrl.Result, error) { return done(do(ctx, obj)) }, byGeneration)
		l.start(l.custom(kind, "x"))
		l.settle()
	}
	faulty(t, "discarded-write", "status through the main resource", func(l *lab) {
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			return poll(l.Update(ctx, set(w, "status.phase", "Ready")))
		})
		l.start(l.widget())
		l.reconciles(6)
	}, "status.phase", "Status().Update")
	faultyBothWays(t, "discarded-write", "metadata through a subresource", func(l *lab) {
		write(l, "Widget", func(ctx context.Context, w custom) error {
			return l.Status().Patch(ctx, set(annotate(clone(w), "hash", "1"), "status.phase", "Ready"), client.MergeFrom(w))
		})
	}, `metadata.annotations["hash"]`, "main resource", "dropped part of the change", "Stored   status.phase")
	faulty(t, "discarded-write", "a retry of it loses a race", func(l *lab) {
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			_ = trace.Action(ctx, w, "reload", func(context.Context) error { return nil })
			if l.finished.Load() == 1 {
				l.touch(w)
			}
			return poll(l.Status().Update(ctx, annotate(w, "hash", "1")))
		})
		l.start(l.widget())
		l.reconciles(6)
	}, "It led to", "lost to")
	faulty(t, "discarded-write", "pruned field", func(l *lab) {
		write(l, "Chart", func(ctx context.Context, c custom) error { return l.Update(ctx, set(c, "spec.chanel", "beta")) })
	}, "spec.chanel", "unknown field", "CRD")
	faulty(t, "discarded-write", "built-in status in a patch", func(l *lab) {
		control(l, &appsv1.Deployment{}, func(ctx context.Context, d *appsv1.Deployment) (ctrl.Result, error) {
			base := clone(d)
			d.Status.Replicas = 2
			return done(l.Patch(ctx, d, client.StrategicMergeFrom(base)))
		})
		l.start(l.deployment())
		l.settle()
	}, "status.replicas")

	healthy(t, "unchanged status carried along", func(l *lab) {
		write(l, "Widget", func(ctx context.Context, w custom) error {
			return errors.Join(l.setStatus(ctx, w, "phase", "Ready"), l.Update(ctx, annotate(w, "done", "yes")))
		})
	})
	healthy(t, "no status subresource", func(l *lab) {
		write(l, "Gadget", func(ctx context.Context, g custom) error { return l.Update(ctx, set(g, "status.phase", "Ready")) })
	})
	healthy(t, "dry run", func(l *lab) {
		write(l, "Widget", func(ctx context.Context, w custom) error {
			return l.Update(ctx, set(w, "status.phase", "Ready"), client.DryRunAll)
		})
	})
	healthyBothWays(t, "sent to both endpoints", func(l *lab) {
		write(l, "Widget", func(ctx context.Context, w custom) error {
			patch := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"a":"b"}},"status":{"phase":"Ready"}}`))
			return errors.Join(l.Patch(ctx, clone(w), patch), l.Status().Patch(ctx, clone(w), patch))
		})
	})
}

func TestNoOpWrite(t *testing.T) {
	t.Parallel()
	faultyBothWays(t, "no-op-write", "defaults come back", func(l *lab) {
		control(l, l.widget(), func(ctx context.Context, _ custom) (ctrl.Result, error) {
			d := l.deployment()
			_, err := controllerutil.CreateOrUpdate(ctx, l.Client, d, func() error {
				d.Spec = l.deployment().Spec
				return nil
			})
			return poll(client.IgnoreAlreadyExists(err))
		})
		l.start(l.widget())
		l.reconciles(7)
	}, "Updates stored nothing", "The server puts back", "spec.")
	faulty(t, "no-op-write", "empty patches", func(l *lab) {
		control(l, configMapMetadata(), func(ctx context.Context, cm *metav1.PartialObjectMetadata) (ctrl.Result, error) {
			return poll(l.Patch(ctx, annotate(clone(cm), "done", "yes"), client.MergeFrom(cm)))
		})
		l.start(l.configMap("c"))
		l.reconciles(10)
	}, "Patches stored nothing")

	faulty(t, "no-op-write", "after one that stored a change", func(l *lab) {
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			return poll(l.Update(ctx, annotate(w, "done", "yes")))
		}, byGeneration)
		l.start(l.widget())
		l.reconciles(10)
	}, "Updates stored nothing", "You changed  nothing")

	healthyBothWays(t, "unconditional Apply", func(l *lab) {
		control(l, l.widget(), func(ctx context.Context, _ custom) (ctrl.Result, error) {
			return poll(l.Apply(ctx, corev1ac.ConfigMap("c", l.namespace).WithData(map[string]string{"k": "v"}), client.FieldOwner("operator")))
		})
		l.start(l.widget())
		l.reconciles(8)
	})
	healthy(t, "the spare write after a real one", func(l *lab) {
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			return done(l.Status().Update(ctx, set(w, "status.observedGeneration", w.GetGeneration())))
		})
		l.start(l.widget())
		for size := range int64(6) {
			l.edit(l.widget(), `{"spec":{"size":%d}}`, size)
			await(l, l.widget(), is("status.observedGeneration", size+2))
		}
	})
}

func TestOwnershipDrift(t *testing.T) {
	t.Parallel()
	install := func(l *lab, spec map[string]any, change func(*Chart)) {
		l.must(l.rival.Apply(l.Context(), client.ApplyConfigurationFromUnstructured(set(l.custom("Chart", "c"), "spec", spec)), client.FieldOwner("helm")))
		control(l, &Chart{}, func(ctx context.Context, c *Chart) (ctrl.Result, error) {
			if annotated(c) {
				return done(nil)
			}
			change(c)
			return done(l.Update(ctx, annotate(c, "done", "yes")))
		})
		l.start()
		await(l, l.custom("Chart", "c"), annotated)
		l.settle()
	}
	lossy := func() map[string]any {
		return map[string]any{"releases": []any{map[string]any{"name": "a", "notes": ""}}}
	}
	apply := func(l *lab, force func(error) bool) {
		desired := func(value string) *corev1ac.ConfigMapApplyConfiguration {
			return corev1ac.ConfigMap("c", l.namespace).WithData(map[string]string{"k": value})
		}
		l.must(l.rival.Apply(l.Context(), desired("theirs"), client.FieldOwner("helm")))
		control(l, l.widget(), func(ctx context.Context, _ custom) (ctrl.Result, error) {
			err := l.Apply(ctx, desired("ours"), client.FieldOwner("operator"))
			if force(err) {
				err = l.Apply(ctx, desired("ours"), client.FieldOwner("operator"), client.ForceOwnership)
			}
			return poll(err)
		})
		l.start(l.widget())
		l.reconciles(6)
	}

	faultyBothWays(t, "ownership-drift", "lossy round trip", func(l *lab) { install(l, lossy(), func(*Chart) {}) },
		"spec.releases", `was "helm", now "operator"`, "Helm upgrade")
	faulty(t, "ownership-drift", "field unknown to the struct", func(l *lab) {
		install(l, map[string]any{"channel": "stable", "vendor": "acme"}, func(*Chart) {})
	}, "spec.vendor")
	faulty(t, "ownership-drift", "Apply conflict", func(l *lab) { apply(l, func(error) bool { return false }) }, `conflicted on ownership with "helm"`, "data")

	faultyBothWays(t, "ownership-drift", "one Apply conflicts, and the client gives up", func(l *lab) {
		data := func(value string) *corev1ac.ConfigMapApplyConfiguration {
			return corev1ac.ConfigMap("c", l.namespace).WithData(map[string]string{"k": value})
		}
		l.must(l.rival.Apply(l.Context(), data("theirs"), client.FieldOwner("other")))
		control(l, l.widget(), func(ctx context.Context, _ custom) (ctrl.Result, error) {
			return done(reconcile.TerminalError(l.Apply(ctx, data("ours"), client.FieldOwner("helm"))))
		})
		l.start(l.widget())
		l.settle()
	}, `conflicted on ownership with "other"`)

	healthyBothWays(t, "deliberate change", func(l *lab) {
		install(l, map[string]any{"channel": "stable"}, func(c *Chart) { c.Spec.Channel = "beta" })
	})
	healthy(t, "metadata patch", func(l *lab) {
		l.tracing.PatchMetadata = true
		install(l, lossy(), func(*Chart) {})
	})
	healthy(t, "one forced takeover", func(l *lab) { apply(l, apierrors.IsConflict) })
}

func TestListClobber(t *testing.T) {
	t.Parallel()
	const ours, theirs = "example.com/ours", `{"metadata":{"finalizers":["example.com/theirs"]}}`
	addFinalizer := func(l *lab, from func(client.Object) client.Patch) {
		races := firstTimes(1)
		control(l, &corev1.ConfigMap{}, func(ctx context.Context, cm *corev1.ConfigMap) (ctrl.Result, error) {
			base := clone(cm)
			if !controllerutil.AddFinalizer(cm, ours) {
				return done(nil)
			}
			if races() {
				l.edit(cm, theirs)
			}
			return done(l.Patch(ctx, cm, from(base)))
		})
		l.start(l.configMap("c"))
		await(l, l.configMap("c"), func(cm *corev1.ConfigMap) bool { return slices.Contains(cm.Finalizers, ours) })
		l.settle()
	}
	faultyBothWays(t, "list-clobber", "finalizer", func(l *lab) { addFinalizer(l, client.MergeFrom) },
		"(proven)", `metadata.finalizers["example.com/theirs"]`, `"rival"`, "OptimisticLock")
	faulty(t, "list-clobber", "condition", func(l *lab) {
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			l.edit(w, `{"status":{"conditions":[{"type":"Backup","status":"True"}]}}`)
			conditions := []any{map[string]any{"type": "Synced", "status": "True"}}
			return done(l.Status().Patch(ctx, set(clone(w), "status.conditions", conditions), client.MergeFrom(w)))
		}, byGeneration)
		l.start(l.widget())
		l.settle()
	}, "(proven)", "status.conditions[type=Backup]")
	faulty(t, "list-clobber", "owner, in a raw patch", func(l *lab) {
		const owner = `{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"Secret","name":%[1]q,"uid":%[1]q}]}}`
		control(l, configMapMetadata(), func(ctx context.Context, cm *metav1.PartialObjectMetadata) (ctrl.Result, error) {
			return done(l.Patch(ctx, cm, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, owner, "ours"))))
		}, byGeneration)
		l.create(l.configMap("c"))
		l.edit(l.configMap("c"), owner, "theirs")
		l.start()
		l.settle()
	}, "metadata.ownerReferences[uid=theirs]", `"rival"`)

	faulty(t, "list-clobber", "conditions built afresh", func(l *lab) {
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			conditions := []any{map[string]any{"type": "Synced", "status": "True"}}
			return done(l.Status().Patch(ctx, set(clone(w), "status.conditions", conditions), client.MergeFrom(w)))
		})
		l.start(l.widget())
		l.settle()
		l.edit(l.widget(), `{"status":{"conditions":[{"type":"Synced","status":"True"},{"type":"Backup","status":"True"}]}}`)
		l.settle()
	}, "status.conditions[type=Backup]", `"rival"`)
	faulty(t, "list-clobber", "all finalizers cleared", func(l *lab) {
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			base := clone(w)
			if w.GetDeletionTimestamp() != nil {
				w.SetFinalizers(nil)
			} else if !controllerutil.AddFinalizer(w, ours) {
				return done(nil)
			}
			return done(client.IgnoreNotFound(l.Patch(ctx, w, client.MergeFrom(base))))
		})
		w := l.widget()
		w.SetFinalizers([]string{"example.com/theirs"})
		l.start(w)
		l.settle()
		l.must(l.rival.Delete(l.Context(), w))
		l.awaitGone(w)
		l.settle()
	}, `Erased       metadata.finalizers["example.com/theirs"]`+"\n")

	healthy(t, "locked patch", func(l *lab) {
		addFinalizer(l, func(base client.Object) client.Patch {
			return client.MergeFromWithOptions(base, client.MergeFromWithOptimisticLock{})
		})
	})
	healthy(t, "strategic patch", func(l *lab) {
		addFinalizer(l, func(base client.Object) client.Patch { return client.StrategicMergeFrom(base) })
	})
	healthyBothWays(t, "removes its own entry", func(l *lab) {
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			if base := clone(w); controllerutil.RemoveFinalizer(w, ours) {
				return done(l.Patch(ctx, w, client.MergeFrom(base)))
			}
			return done(nil)
		})
		w := l.widget()
		w.SetFinalizers([]string{ours, "example.com/theirs"})
		l.start(w)
		l.settle()
	})
}

func TestNeedlessRestart(t *testing.T) {
	t.Parallel()
	rewrite := func(l *lab, change func(*corev1.PodTemplateSpec)) {
		d := l.deployment()
		d.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "A", Value: "1"}, {Name: "B", Value: "2"}}
		d.Spec.Template.Spec.Containers[0].Args = []string{"--a", "--b"}
		control(l, &appsv1.Deployment{}, func(ctx context.Context, d *appsv1.Deployment) (ctrl.Result, error) {
			change(&d.Spec.Template)
			return done(l.Update(ctx, d))
		}, func(b *builder.Builder) {
			b.WithEventFilter(predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.GetGeneration() == 1 }))
		})
		l.start(d)
		l.settle()
	}
	replace := func(l *lab, change func(*corev1.Pod)) {
		control(l, l.widget(), func(ctx context.Context, w custom) (ctrl.Result, error) {
			old, replacement := l.pod("p"), owned(w, l.pod("p"))
			change(replacement)
			return done(errors.Join(l.Get(ctx, client.ObjectKeyFromObject(old), old), l.Delete(ctx, old), l.Create(ctx, replacement)))
		})
		l.start(l.pod("p"), l.widget())
		l.settle()
	}
	faultyBothWays(t, "needless-restart", "env order", func(l *lab) {
		rewrite(l, func(t *corev1.PodTemplateSpec) { slices.Reverse(t.Spec.Containers[0].Env) })
	}, "(proven)", "spec.template.spec.containers[name=app].env")
	faulty(t, "needless-restart", "args order", func(l *lab) {
		rewrite(l, func(t *corev1.PodTemplateSpec) { slices.Reverse(t.Spec.Containers[0].Args) })
	}, ".args")
	faulty(t, "needless-restart", "order that loops", func(l *lab) {
		control(l, &appsv1.Deployment{}, func(ctx context.Context, d *appsv1.Deployment) (ctrl.Result, error) {
			slices.Reverse(d.Spec.Template.Spec.Containers)
			return done(l.Update(ctx, d))
		})
		l.start(l.deployment())
		await(l, l.deployment(), func(d *appsv1.Deployment) bool { return d.Generation > 20 })
	}, "It led to", "woke the controller")
	faultyBothWays(t, "needless-restart", "sidecar image", func(l *lab) {
		replace(l, func(p *corev1.Pod) { p.Spec.Containers[1].Image = "helper:2" })
	}, "(suspected)", `spec.containers[name=helper].image "helper:1" → "helper:2"`)

	healthyBothWays(t, "real template change", func(l *lab) {
		rewrite(l, func(t *corev1.PodTemplateSpec) {
			slices.Reverse(t.Spec.Containers[0].Env)
			t.Spec.Containers[0].Image = "app:2"
		})
	})
	healthy(t, "requested restart", func(l *lab) {
		rewrite(l, func(t *corev1.PodTemplateSpec) { metav1.SetMetaDataAnnotation(&t.ObjectMeta, "restartedAt", now()) })
	})
	healthy(t, "Pod restarted as it was", func(l *lab) { replace(l, func(*corev1.Pod) {}) })
	healthy(t, "main image", func(l *lab) {
		replace(l, func(p *corev1.Pod) { p.Spec.Containers[0].Image, p.Spec.Containers[1].Image = "app:2", "helper:2" })
	})
}
