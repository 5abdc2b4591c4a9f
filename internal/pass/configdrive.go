package pass

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/secrets"
	"github.com/metalsync/metalsync/inventory"
)

// deploymentSecrets are the values whose versions a deployment was decided on.
type deploymentSecrets struct {
	// drive is keyed by field, such as "userData".
	drive map[string]secrets.Value
	pull  string
}

func (r *read) readDeploymentSecrets(ctx context.Context, result *reading) {
	spec := &r.host.Spec
	if spec.State.Ends() {
		return
	}
	if err := r.readDeployment(ctx, spec, result); err != nil {
		result.described.Missing = r.o.Secrets.Scrub(err.Error())
	}
}

func (r *read) readDeployment(ctx context.Context, spec *inventory.Spec, result *reading) error {
	namespace := r.host.Namespace
	if name := spec.PreprovisioningNetworkDataName; name != "" {
		value, _, err := r.view.Data(ctx, namespace, name, "networkData", "value")
		if err == nil {
			result.described.RamdiskNetwork, err = mappingIn(value, name)
		}
		if err != nil {
			result.described.RamdiskLacks = true
			return fmt.Errorf("preprovisioningNetworkDataName: %w", err)
		}
	}
	refs := nodespec.ConfigDrive(spec)
	pulls := spec.Image != nil && spec.Image.OCIAuthSecretName != ""
	if len(refs) == 0 && !pulls || spec.ExternallyProvisioned {
		return nil
	}
	found := &deploymentSecrets{drive: map[string]secrets.Value{}}
	result.deployment, result.described.Versions = found, map[string]string{}
	for _, field := range slices.Sorted(maps.Keys(refs)) {
		ref := refs[field]
		value, version, err := r.view.Data(ctx, cmp.Or(ref.Namespace, namespace), ref.Name, field, "value")
		if err == nil && field != "userData" {
			_, err = mappingIn(value, ref.Name)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", field, err)
		}
		found.drive[field], result.described.Versions[field] = value, version
	}
	if !pulls {
		return nil
	}
	value, _, err := r.view.Data(ctx, namespace, spec.Image.OCIAuthSecretName, ".dockerconfigjson", ".dockercfg")
	if err == nil {
		found.pull, err = registryLogin(value, spec.Image.URL)
	}
	if err != nil {
		return fmt.Errorf("image.ociAuthSecretName: %w", err)
	}
	return nil
}

func mappingIn(value secrets.Value, name string) (map[string]any, error) {
	var mapping map[string]any
	if yaml.Unmarshal([]byte(value.Reveal()), &mapping) != nil {
		// The parser's own message may quote the secret.
		return nil, fmt.Errorf("the secret %s is not a YAML or JSON mapping", name)
	}
	return mapping, nil
}

// registryLogin returns the entry of a Docker configuration for an image's registry, as Ironic takes it.
func registryLogin(config secrets.Value, imageURL string) (string, error) {
	type login struct{ Auth, Username, Password string }
	var wrapped struct{ Auths map[string]login }
	if json.Unmarshal([]byte(config.Reveal()), &wrapped) != nil || wrapped.Auths == nil {
		if json.Unmarshal([]byte(config.Reveal()), &wrapped.Auths) != nil {
			return "", errors.New("the secret is not a Docker configuration")
		}
	}
	hostOf := func(address string) string {
		if _, rest, found := strings.Cut(address, "://"); found {
			address = rest
		}
		host, _, _ := strings.Cut(address, "/")
		return host
	}
	for _, registry := range slices.Sorted(maps.Keys(wrapped.Auths)) {
		if entry := wrapped.Auths[registry]; hostOf(registry) == hostOf(imageURL) {
			return cmp.Or(entry.Auth, base64.StdEncoding.EncodeToString([]byte(entry.Username+":"+entry.Password))), nil
		}
	}
	return "", fmt.Errorf("the secret has no login for %s", hostOf(imageURL))
}

// configDrive returns what Ironic builds the config drive from, or nil if the host has none.
func (d *deploymentSecrets) configDrive(host *inventory.Host, nodeUUID string) map[string]any {
	if d == nil || len(d.drive) == 0 {
		return nil
	}
	name := strings.TrimPrefix(host.Name, host.Namespace+"~")
	meta := map[string]any{"uuid": nodeUUID, "name": name, "hostname": name, "local-hostname": name, "local_hostname": name}
	drive := map[string]any{"meta_data": meta}
	for field, value := range d.drive {
		if field == "userData" {
			drive["user_data"] = value.Reveal()
			continue
		}
		// readDeployment has parsed it already.
		mapping, _ := mappingIn(value, "")
		if field == "metaData" {
			maps.Copy(meta, mapping)
		} else if mapping != nil {
			drive["network_data"] = mapping
		}
	}
	return drive
}
