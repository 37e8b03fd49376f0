// Package kubernetes follows the EndpointSlices of a Service. It uses client-go's untyped client, since the typed
// one would compile every API of Kubernetes for the sake of four fields.
package kubernetes

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/nativesandbox/nativesandbox/internal/api/router/membership"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
)

// portName picks the nodes' port from a Service that has several.
const portName = "api"

// Watch is a membership.Source. While the API server is away the last list stands, and the informer tries again.
func Watch(ctx context.Context, service membership.Service, found func([]membership.Endpoint)) error {
	source, err := slicesOf(service)
	if err != nil {
		return err
	}
	changed := make(chan struct{}, 1)
	signal := func(any) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: source,
		ObjectType:    &unstructured.Unstructured{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    signal,
			UpdateFunc: func(_, slice any) { signal(slice) },
			DeleteFunc: signal,
		},
	})
	go informer.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	for ctx.Err() == nil {
		endpoints, err := endpointsOf(store.List(), service.Scheme)
		if err != nil {
			return err
		}
		found(endpoints)
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return nil
}

func slicesOf(service membership.Service) (cache.ListerWatcher, error) {
	config, err := configOf(service.Kubeconfig)
	if err != nil {
		return nil, err
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	kind := schema.GroupVersionResource{Group: "discovery.k8s.io", Version: "v1", Resource: "endpointslices"}
	all := client.Resource(kind).Namespace(service.Namespace)
	selector := "kubernetes.io/service-name=" + service.Name
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.LabelSelector = selector
			return all.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = selector
			return all.Watch(ctx, options)
		},
	}, nil
}

// configOf never falls back to ~/.kube/config, which may name another cluster.
func configOf(kubeconfig string) (*rest.Config, error) {
	if kubeconfig != "" {
		return clientcmd.BuildConfigFromFlags("", kubeconfig)
	}
	config, err := rest.InClusterConfig()
	if err != nil {
		return nil, fmt.Errorf("%w; outside a pod, pass --kubeconfig", err)
	}
	return config, nil
}

// endpointSlice is what we read of one.
type endpointSlice struct {
	Ports     []port `json:"ports"`
	Endpoints []struct {
		Addresses  []string `json:"addresses"` // one or more, which all lead to the same pod
		Conditions struct {
			Ready       *bool `json:"ready"` // unset means that it is
			Terminating bool  `json:"terminating"`
		} `json:"conditions"`
	} `json:"endpoints"`
}

type port struct {
	Name string `json:"name"`
	Port int    `json:"port"`
}

// endpointsOf includes those that are not ready, since they may still serve the sandboxes that they have.
func endpointsOf(objects []any, scheme string) (endpoints []membership.Endpoint, err error) {
	for _, object := range objects {
		var slice endpointSlice
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.(*unstructured.Unstructured).Object, &slice)
		if err != nil {
			return nil, err
		}
		if len(slice.Ports) == 0 {
			continue
		}
		named := slices.IndexFunc(slice.Ports, func(p port) bool { return p.Name == portName })
		number := strconv.Itoa(slice.Ports[max(0, named)].Port)
		for _, endpoint := range slice.Endpoints {
			conditions := endpoint.Conditions
			endpoints = append(endpoints, membership.Endpoint{
				URL:     scheme + "://" + net.JoinHostPort(endpoint.Addresses[0], number),
				Leaving: conditions.Terminating || conditions.Ready != nil && !*conditions.Ready,
			})
		}
	}
	return endpoints, nil
}
