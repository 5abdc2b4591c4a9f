//go:build e2e

package charts

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/lab"
)

type object = map[string]any

func TestInstall(t *testing.T) {
	cluster := lab.StartKubernetes(t)
	cluster.API(http.MethodPost, "/api/v1/namespaces", object{"metadata": object{
		"name": "metal", "labels": object{"pod-security.kubernetes.io/enforce": "restricted"},
	}}, nil)
	defineOperatorTypes(cluster)
	helm := func(args ...string) (string, error) {
		return run(t, "helm", append(args, "--kubeconfig", cluster.Kubeconfig, "--namespace", "metal")...)
	}
	install := []string{"upgrade", "--install", "metalsync", "metalsync", "--values", "example-values.yaml"}

	_, err := helm(install...)
	must(t, err)
	checkAccess(t, cluster)
	_, err = helm(append(install, "--values", "testdata/everything.yaml")...)
	must(t, err)
	checkPods(t, cluster)

	// The schema lets this through, so the refusal shows that the server checks what it is sent.
	_, err = helm(append(install, "--set", "defaults.cronJob.schedule=often")...)
	if err == nil || !strings.Contains(err.Error(), "spec.schedule") {
		t.Errorf("a bad schedule gave %v", err)
	}
}

// defineOperatorTypes stands in for the Prometheus Operator's definitions, and checks no field.
func defineOperatorTypes(cluster *lab.Kubernetes) {
	for _, kind := range []string{"ServiceMonitor", "PrometheusRule"} {
		plural := strings.ToLower(kind) + "s"
		cluster.API(http.MethodPost, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", object{
			"metadata": object{"name": plural + ".monitoring.coreos.com"},
			"spec": object{
				"group": "monitoring.coreos.com", "scope": "Namespaced", "names": object{"kind": kind, "plural": plural},
				"versions": []object{{"name": "v1", "served": true, "storage": true, "schema": object{
					"openAPIV3Schema": object{"type": "object", "x-kubernetes-preserve-unknown-fields": true},
				}}},
			},
		}, nil)
	}
}

// checkPods does the controllers' job, since only a Pod meets the "restricted" standard's check.
func checkPods(t *testing.T, cluster *lab.Kubernetes) {
	type owner struct{ Spec struct{ Template object } }
	var deployments struct{ Items []owner }
	var cronJobs struct {
		Items []struct{ Spec struct{ JobTemplate owner } }
	}
	cluster.API(http.MethodGet, "/apis/apps/v1/namespaces/metal/deployments", nil, &deployments)
	cluster.API(http.MethodGet, "/apis/batch/v1/namespaces/metal/cronjobs", nil, &cronJobs)
	if len(deployments.Items) != 2 || len(cronJobs.Items) != 2 {
		t.Fatalf("got %d Deployments and %d CronJobs, want 2 of each", len(deployments.Items), len(cronJobs.Items))
	}
	owners := deployments.Items
	for _, cronJob := range cronJobs.Items {
		owners = append(owners, cronJob.Spec.JobTemplate)
	}
	for i, owner := range owners {
		pod := owner.Spec.Template
		pod["metadata"].(object)["name"] = fmt.Sprint("pod-", i)
		cluster.API(http.MethodPost, "/api/v1/namespaces/metal/pods", pod, nil)
		container := pod["spec"].(object)["containers"].([]any)[0].(object)
		if container["securityContext"].(object)["readOnlyRootFilesystem"] != true {
			t.Errorf("the root file system is writable in %v", pod)
		}
	}
}

func checkAccess(t *testing.T, cluster *lab.Kubernetes) {
	const leases = "coordination.k8s.io"
	for _, c := range []struct {
		site, verb, group, resource, name string
		allowed                           bool
	}{
		{"lab", "create", leases, "leases", "", true},
		{"lab", "get", leases, "leases", "metalsync-lab", true},
		{"lab", "update", leases, "leases", "metalsync-lab", true},
		{"lab", "update", leases, "leases", "metalsync-edge", false},
		{"lab", "delete", leases, "leases", "metalsync-lab", false},
		{"lab", "list", leases, "leases", "", false},
		{"lab", "get", "", "secrets", "r1", false},
		{"edge", "create", leases, "leases", "", false},
	} {
		var review struct{ Status struct{ Allowed bool } }
		cluster.API(http.MethodPost, "/apis/authorization.k8s.io/v1/subjectaccessreviews", object{"spec": object{
			"user":               "system:serviceaccount:metal:metalsync-" + c.site,
			"resourceAttributes": object{"namespace": "metal", "verb": c.verb, "group": c.group, "resource": c.resource, "name": c.name},
		}}, &review)
		if review.Status.Allowed != c.allowed {
			t.Errorf("%+v: got the opposite", c)
		}
	}
}
