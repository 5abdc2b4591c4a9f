package engine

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
	"unicode/utf8"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/configdrive"
	"github.com/metalsync/metalsync/internal/hostfield"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/reason"
	"github.com/metalsync/metalsync/internal/secrets"
	"github.com/metalsync/metalsync/inventory"
)

// deploymentSecrets are the values whose versions a deployment was decided on.
type deploymentSecrets struct {
	// drive is keyed by field, such as "userData".
	drive        map[string]secrets.Value
	forTemplates []templateSecret
	// pull is the registry login, and pullFor the image that it was chosen for.
	pull    string
	pullFor inventory.Image
}

func (r *readJob) readDeploymentSecrets(ctx context.Context, result *reading) {
	spec := &r.host.Spec
	if spec.State.Ends() {
		return
	}
	if err := r.readDeployment(ctx, spec, result); err != nil {
		result.described.Missing = r.o.Secrets.Scrub(err.Error())
	}
}

// unusedNetwork says so if a secret in which no network data was found is there with other keys.
// Metal3 takes such a secret for empty, and OpenShift builds its nmstate into a ramdisk.
func (r *readJob) unusedNetwork(ctx context.Context, err error, namespace, name string) string {
	keys := r.view.OtherKeys(ctx, err, namespace, name, "nmstate")
	if len(keys) == 0 {
		return ""
	}
	return reason.Clip(fmt.Sprintf("the secret %s has no key networkData, and its %s is not acted on", name, strings.Join(keys, ", ")))
}

func (r *readJob) readRamdiskNetwork(ctx context.Context, name string, described *facts.Secrets) error {
	value, _, err := r.view.Data(ctx, r.host.Namespace, name, "networkData", "value")
	if described.RamdiskUnused = r.unusedNetwork(ctx, err, r.host.Namespace, name); described.RamdiskUnused != "" {
		return nil
	}
	if err == nil {
		described.RamdiskNetwork, err = mappingIn(value, name)
	}
	if err != nil {
		described.RamdiskLacks = true
		return fmt.Errorf("preprovisioningNetworkDataName: %w", err)
	}
	return nil
}

// readDrivePart reads the secret that one field puts on the config drive.
func (r *readJob) readDrivePart(ctx context.Context, field string, ref inventory.SecretRef, result *reading) error {
	if r.host.RefusesSecret(ref) {
		return nil
	}
	namespace := cmp.Or(ref.Namespace, r.host.Namespace)
	value, version, err := r.view.Data(ctx, namespace, ref.Name, field, "value")
	if field == "networkData" {
		if result.described.NetworkUnused = r.unusedNetwork(ctx, err, namespace, ref.Name); result.described.NetworkUnused != "" {
			return nil
		}
	}
	if err == nil && field != "userData" {
		_, err = mappingIn(value, ref.Name)
	} else if err == nil && !utf8.ValidString(value.Reveal()) {
		err = fmt.Errorf("the secret %s is not UTF-8 text, and would reach Ironic garbled; store it uncompressed", ref.Name)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", field, err)
	}
	result.deployment.drive[field], result.described.Versions[field] = value, version
	return nil
}

func (r *readJob) readDeployment(ctx context.Context, spec *inventory.Spec, result *reading) error {
	namespace := r.host.Namespace
	if name := spec.PreprovisioningNetworkDataName; name != "" {
		if err := r.readRamdiskNetwork(ctx, name, &result.described); err != nil {
			return err
		}
	}
	refs := hostfield.ConfigDrive(spec)
	templated := slices.ContainsFunc(r.host.Renderings, func(r inventory.Rendering) bool { return len(r.Secrets) > 0 })
	if len(refs) == 0 && !templated && !pulls(spec) || spec.ExternallyProvisioned {
		return nil
	}
	found := &deploymentSecrets{drive: map[string]secrets.Value{}}
	result.deployment, result.described.Versions = found, map[string]string{}
	for _, field := range slices.Sorted(maps.Keys(refs)) {
		if err := r.readDrivePart(ctx, field, refs[field], result); err != nil {
			return err
		}
	}
	for i := range r.host.Renderings {
		if err := r.readTemplateSecrets(ctx, &r.host.Renderings[i], result); err != nil {
			return err
		}
	}
	if !pulls(spec) {
		return nil
	}
	value, _, err := r.view.Data(ctx, namespace, spec.Image.OCIAuthSecretName, ".dockerconfigjson", ".dockercfg")
	if err == nil {
		found.pull, err = registryLogin(value, spec)
	}
	if err != nil {
		return fmt.Errorf("image.ociAuthSecretName: %w", err)
	}
	found.pullFor = *spec.Image
	return nil
}

// pulls reports whether Ironic is given a registry login. It uses none for a live ISO.
func pulls(spec *inventory.Spec) bool {
	image := spec.Image
	return image != nil && image.OCIAuthSecretName != "" && strings.HasPrefix(image.URL, "oci://") && !nodespec.Live(spec)
}

func mappingIn(value secrets.Value, name string) (map[string]any, error) {
	mapping, err := configdrive.Mapping(value.Reveal())
	if err != nil {
		return nil, fmt.Errorf("the secret %s %w", name, err)
	}
	return mapping, nil
}

// dockerLogin is an entry of a Docker configuration.
type dockerLogin struct{ Auth, Username, Password string }

// registryLogin returns the entry of a Docker configuration for a host's image, as Ironic takes it.
func registryLogin(config secrets.Value, spec *inventory.Spec) (string, error) {
	var wrapped struct{ Auths map[string]dockerLogin }
	if json.Unmarshal([]byte(config.Reveal()), &wrapped) != nil || wrapped.Auths == nil {
		if json.Unmarshal([]byte(config.Reveal()), &wrapped.Auths) != nil {
			return "", errors.New("the secret is not a Docker configuration")
		}
	}
	wanted := registryOf(spec.Image.URL)
	for _, registry := range slices.Sorted(maps.Keys(wrapped.Auths)) {
		entry := wrapped.Auths[registry]
		switch {
		case registryOf(registry) != wanted, entry.Auth+entry.Password == "":
		case spec.Ironic.Interfaces["deploy"] == "bootc":
			// The ramdisk copies it into a Docker configuration of its own.
			return cmp.Or(entry.Auth, base64.StdEncoding.EncodeToString([]byte(entry.Username+":"+entry.Password))), nil
		default:
			return entry.plain(), nil
		}
	}
	return "", fmt.Errorf("the secret has no login for %s", wanted)
}

// plain returns "user:password", or a token alone, which is all that older Ironics can send.
func (l dockerLogin) plain() string {
	pair := l.Username + ":" + l.Password
	if l.Auth != "" {
		decoded, err := base64.StdEncoding.DecodeString(l.Auth)
		if pair = string(decoded); err != nil || !utf8.ValidString(pair) || !strings.Contains(pair, ":") {
			// Ironic's guide puts a token here as it is.
			return l.Auth
		}
	}
	if token, nameless := strings.CutPrefix(pair, ":"); nameless && !strings.Contains(token, ":") {
		return token
	}
	return pair
}

func registryOf(address string) string {
	if _, rest, found := strings.Cut(address, "://"); found {
		address = rest
	}
	host, _, _ := strings.Cut(strings.ToLower(address), "/")
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		// Docker files its own registry's login under another name than it pulls from.
		return "docker.io"
	}
	return host
}

// configDrive returns what Ironic builds the config drive from, or nil if the host has none.
func (d *deploymentSecrets) configDrive(host *inventory.Host, node *drift.Node) (map[string]any, error) {
	texts, err := d.texts(host)
	if err != nil {
		return nil, err
	}
	return configdrive.Assemble(host, node, texts)
}
