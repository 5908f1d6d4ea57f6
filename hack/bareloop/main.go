// Bareloop is the baseline of make bench: the least that client-go can do to create, delete and
// watch the same pods as podchurn. It checks and measures nothing.
//
//	bareloop QPS PODS
package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

func main() {
	var qps, count int
	if _, err := fmt.Sscan(strings.Join(os.Args[1:], " "), &qps, &count); err != nil {
		log.Fatal("usage: bareloop QPS PODS")
	}
	if err := run(qps, count); err != nil {
		log.Fatal(err)
	}
}

func run(qps, count int) error {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return err
	}
	config.QPS = -1
	config.ContentType = runtime.ContentTypeProtobuf
	client, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	templates, err := defaultPods()
	if err != nil {
		return err
	}
	pods := client.Pods("default")
	group, ctx := errgroup.WithContext(context.Background())
	list, err := pods.List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return err
	}
	group.Go(func() error { return awaitRemovals(ctx, pods, list.ResourceVersion, count) })
	// The burst makes up for timers that fire late, so that the rate is met.
	pace := rate.NewLimiter(rate.Limit(qps), 5)
	for i := 0; i < count && pace.Wait(ctx) == nil; i++ {
		group.Go(func() error {
			p := *templates[i%len(templates)]
			p.Name = "bare-" + strconv.Itoa(i)
			if _, err := pods.Create(ctx, &p, metav1.CreateOptions{}); err != nil {
				return err
			}
			time.Sleep(rand.N(2 * time.Second)) //nolint:gosec // It need not be unpredictable.
			return pods.Delete(ctx, p.Name, metav1.DeleteOptions{})
		})
	}
	return group.Wait()
}

const selector = model.RunLabel + "=bare"

func defaultPods() ([]*corev1.Pod, error) {
	catalog := scenario.Builtin()
	mix, err := catalog.Find(scenario.DefaultGroup)
	options := scenario.Options{Image: scenario.DefaultImage, User: new(int64(65534)), Labels: map[string]string{model.RunLabel: "bare"}}
	var pods []*corev1.Pod
	for _, s := range mix {
		pods = append(pods, s.Build(options))
	}
	return pods, err
}

func awaitRemovals(ctx context.Context, pods corev1client.PodInterface, version string, count int) error {
	for {
		stream, err := pods.Watch(ctx, metav1.ListOptions{LabelSelector: selector, ResourceVersion: version})
		if err != nil {
			return err
		}
		for event := range stream.ResultChan() {
			p, ok := event.Object.(*corev1.Pod)
			if !ok {
				return fmt.Errorf("the watch failed: %v", event.Object)
			}
			version = p.ResourceVersion
			if event.Type == watch.Deleted {
				count--
			}
			if count == 0 {
				stream.Stop()
				return nil
			}
		}
	}
}
