package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/secrets"
	"github.com/metalsync/metalsync/inventory"
)

// templateSecret is a value that waits for a template to be sent.
type templateSecret struct {
	inventory.SecretKey
	value secrets.Value
}

// readTemplateSecrets reads what a rendering names. The text that has them is made only to be sent.
func (r *readJob) readTemplateSecrets(ctx context.Context, rendering *inventory.Rendering, result *reading) error {
	if len(rendering.Secrets) == 0 {
		return nil
	}
	field, found := rendering.Field, result.deployment
	var versions []string
	for _, key := range rendering.Secrets {
		value, version, err := r.view.ForTemplate(ctx, r.host.Namespace, key.Name, key.Key)
		if err != nil {
			return fmt.Errorf("%s: %w", field, err)
		}
		found.forTemplates, versions = append(found.forTemplates, templateSecret{key, value}), append(versions, version)
	}
	version := journal.Digest(versions)[:8]
	// A new value is tried now, so that no host is taken down for a drive that cannot be made.
	if r.triedVersions[field] != version {
		if _, err := r.host.Render(rendering, found.reveal); err != nil {
			return fmt.Errorf("%s: %w", field, err)
		}
	}
	result.described.Versions[field] = version
	return nil
}

func (d *deploymentSecrets) reveal(key inventory.SecretKey) string {
	i := slices.IndexFunc(d.forTemplates, func(s templateSecret) bool { return s.SecretKey == key })
	return d.forTemplates[i].value.Reveal()
}

// texts returns the parts of a host's config drive, by field, with their secrets.
func (d *deploymentSecrets) texts(host *inventory.Host) (map[string]string, error) {
	if d == nil {
		d = &deploymentSecrets{}
	}
	texts := map[string]string{}
	for field, value := range d.drive {
		texts[field] = value.Reveal()
	}
	for i := range host.Renderings {
		rendering := &host.Renderings[i]
		for _, key := range rendering.Secrets {
			if !slices.ContainsFunc(d.forTemplates, func(s templateSecret) bool { return s.SecretKey == key }) {
				return nil, fmt.Errorf("%s: the secret %s has not been read", rendering.Field, key.Name)
			}
		}
		var err error
		if texts[rendering.Field], err = host.Render(rendering, d.reveal); err != nil {
			return nil, fmt.Errorf("%s: %w", rendering.Field, err)
		}
	}
	return texts, nil
}

// sameTemplateSecrets reports whether two hosts' templates read the same secrets for some fields.
func sameTemplateSecrets(a, b *inventory.Host, fields ...string) bool {
	return !slices.ContainsFunc(fields, func(field string) bool {
		none := &inventory.Rendering{}
		return !slices.Equal(cmp.Or(a.Rendering(field), none).Secrets, cmp.Or(b.Rendering(field), none).Secrets)
	})
}
