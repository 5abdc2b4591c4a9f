package lease

import (
	"context"

	coordination "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
)

// client reads and writes one Lease.
type client struct {
	rest            *rest.RESTClient
	namespace, name string
}

func newClient(config *rest.Config, namespace, name string) (*client, error) {
	scheme := runtime.NewScheme()
	if err := coordination.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config.APIPath, config.GroupVersion = "/apis", &coordination.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	restClient, err := rest.RESTClientFor(config)
	return &client{restClient, namespace, name}, err
}

func (c *client) String() string { return c.namespace + "/" + c.name }

func (c *client) get(ctx context.Context) (*coordination.Lease, error) {
	return c.do(ctx, c.rest.Get().Name(c.name))
}

// put creates a Lease that was never stored. Otherwise it replaces the version that was read, and
// fails with a conflict if anyone has written since.
func (c *client) put(ctx context.Context, lease *coordination.Lease) (*coordination.Lease, error) {
	if lease.ResourceVersion == "" {
		lease.Name = c.name
		return c.do(ctx, c.rest.Post().Body(lease))
	}
	return c.do(ctx, c.rest.Put().Name(c.name).Body(lease))
}

func (c *client) do(ctx context.Context, request *rest.Request) (*coordination.Lease, error) {
	lease := new(coordination.Lease)
	return lease, request.Namespace(c.namespace).Resource("leases").Do(ctx).Into(lease)
}
