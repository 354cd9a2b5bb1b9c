package middleware_test

import (
	"context"
	"flag"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconciletrace/reconciletrace/middleware"
)

func ExampleNewManager() {
	var opts middleware.Options
	flags := flag.NewFlagSet("operator", flag.ExitOnError)
	opts.BindFlags(flags)
	_ = flags.Parse(nil) // With no flag set, the manager is controller-runtime's own.

	mgr, err := middleware.NewManager(cluster.Config, ctrl.Options{}, opts)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%T\n", mgr)
	// Output: *manager.controllerManager
}

func ExampleClient() {
	ctx := context.Background()
	c := middleware.Client(admin, middleware.Options{PatchMetadata: true})
	pod := newPod("default", "")
	pod.GenerateName = "db-"
	if err := c.Create(ctx, pod); err != nil {
		log.Fatal(err)
	}

	// The kubelet writes the status while the operator is busy.
	probed := pod.DeepCopy()
	probed.Status.Phase = corev1.PodRunning
	if err := admin.Status().Patch(ctx, probed, client.MergeFrom(pod)); err != nil {
		log.Fatal(err)
	}

	pod.Annotations = map[string]string{"config-hash": "5d41"}
	fmt.Println("with KeepLock, conflict:", c.Update(ctx, pod, middleware.KeepLock) != nil)
	fmt.Println("without, conflict:", c.Update(ctx, pod) != nil)
	if err := c.Get(ctx, client.ObjectKeyFromObject(pod), pod); err != nil {
		log.Fatal(err)
	}
	fmt.Println(pod.Annotations["config-hash"], pod.Status.Phase)
	// Output:
	// with KeepLock, conflict: true
	// without, conflict: false
	// 5d41 Running
}
