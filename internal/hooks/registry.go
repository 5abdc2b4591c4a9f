package hooks

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/transport"
)

const (
	ociManifest = "application/vnd.oci.image.manifest.v1+json"
	ociIndex    = "application/vnd.oci.image.index.v1+json"
	emptyConfig = "application/vnd.oci.empty.v1+json"
	// anyManifest is more than Ironic accepts, so that a refusal can say what was there.
	anyManifest = ociManifest + ", " + ociIndex +
		", application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json"
)

// manifest is an OCI manifest, an index, or an entry of an index.
type manifest struct {
	MediaType, ArtifactType, Digest string
	Config                          struct{ MediaType string }
	Platform                        struct{ Architecture string }
	Annotations                     map[string]string
	Layers                          []layer
	Manifests                       []manifest
}

// layer is one file of a manifest.
type layer struct {
	MediaType   string
	Annotations map[string]string
}

// compressions are named by the end of a media type or a file name.
var compressions = map[string]string{
	"gzip": "gzip", "gz": "gzip", "tgz": "gzip", "zstd": "zstd", "zst": "zstd", "xz": "xz", "bzip2": "bzip2", "bz2": "bzip2", "lz4": "lz4", "zip": "zip",
}

// usable goes by what the manifest says of the file, which often lies at another origin.
func (l layer) usable(use Use) error {
	for _, name := range []string{l.MediaType, l.Annotations["org.opencontainers.image.title"]} {
		if compression := compressions[name[strings.LastIndexAny(name, "/+-.")+1:]]; compression != "" {
			return use.unpacks(compression)
		}
	}
	return nil
}

func (m *manifest) isArtifact() bool {
	return m.ArtifactType != "" || m.Config.MediaType == emptyConfig
}

// repository reads the manifests of one repository with the login that Ironic would use.
type repository struct {
	use    Use
	client interface {
		Do(*http.Request) (*http.Response, error)
	}
	host, name string
}

// findInRegistry finds the file that Ironic would choose (identify_specific_image).
func (c *ImageChecker) findInRegistry(ctx context.Context, source *url.URL, use Use) error {
	path, digest, pinned := strings.Cut(strings.TrimPrefix(source.Path, "/"), "@")
	name, tag, _ := strings.Cut(path, ":")
	r := repository{use: use, client: c.registries, host: source.Host, name: name}
	if use.PullSecret != "" || use.Reader == OwnStep {
		// Without a login, Ironic does not even ask for an anonymous token.
		login := use.login()
		r.client = &auth.Client{Client: c.registries, Credential: func(_ context.Context, host string) (auth.Credential, error) {
			if host != r.host {
				return auth.EmptyCredential, nil
			}
			return login, nil
		}}
	}
	m, err := r.get(ctx, cmp.Or(digest, tag, "latest"))
	switch {
	case err != nil, use.Reader == OwnStep:
		return err
	case pinned && tag != "" && use.PullSecret != "":
		return errors.New("with both a tag and a digest, Ironic asks for a login to the wrong repository; remove the tag")
	case use.Reader == Either && !m.isArtifact() && len(m.Manifests) == 0:
		return nil
	case m.MediaType != "" && m.MediaType != ociManifest && m.MediaType != ociIndex:
		return errors.New("it is in Docker's format, and Ironic reads only OCI manifests")
	case pinned && len(m.Manifests) > 0:
		return errors.New("the digest is that of an index; Ironic needs its tag, or the digest of one of its manifests")
	case len(m.Manifests) > 0:
		return r.findInIndex(ctx, m)
	case !pinned && use.Microversion < nodespec.TaggedManifestsSince:
		return fmt.Errorf("to be sure of a tag that names no index %s; pin the image by its digest", use.needs(nodespec.TaggedManifestsSince))
	case !m.isArtifact() && (use.Microversion >= nodespec.ArtifactsOnlySince || len(m.Layers) > 1):
		return errors.New("it is a container and no disk image; a bootable one needs ironic.interfaces.deploy: bootc")
	case len(m.Layers) == 0, len(m.Layers) > 1 && (!pinned || use.Reader == Conductor):
		return fmt.Errorf("it holds %d files, and Ironic needs one", len(m.Layers))
	}
	return m.Layers[0].usable(use)
}

var (
	diskTypes   = []string{"raw", "applehv", "qcow2", "qemu"}
	kernelNames = map[string]string{"amd64": "x86_64", "arm64": "aarch64"}
)

func (r repository) findInIndex(ctx context.Context, index *manifest) error {
	kernelName := func(architecture string) string { return cmp.Or(kernelNames[architecture], architecture) }
	wanted := kernelName(r.use.Architecture)
	slices.SortStableFunc(index.Manifests, func(a, b manifest) int { return r.rank(a) - r.rank(b) })
	for _, entry := range index.Manifests {
		if has := kernelName(entry.Platform.Architecture); wanted != "" && has != "" && has != wanted {
			continue
		}
		diskType := entry.Annotations["disktype"]
		if diskType == "" && r.use.Reader == Either {
			return nil
		}
		untyped := diskType == "" && entry.isArtifact() && r.use.Microversion >= nodespec.ArtifactsOnlySince
		if !untyped && !slices.Contains(diskTypes, diskType) {
			continue
		}
		switch m, err := r.get(ctx, entry.Digest); {
		case err != nil:
			return err
		case len(m.Layers) == 1:
			return m.Layers[0].usable(r.use)
		}
	}
	return fmt.Errorf("its index has no single file for %s with a disktype annotation of %s", cmp.Or(wanted, "any architecture"), strings.Join(diskTypes, ", "))
}

// rank is Ironic's order of choice (_filter_manifests): the conductor likes a small file, and the
// ramdisk one that it can stream.
func (r repository) rank(entry manifest) int {
	order := diskTypes
	if r.use.Reader == Conductor {
		order = []string{"qcow2", "qemu", "raw", "applehv"}
	}
	if i := slices.Index(order, entry.Annotations["disktype"]); i >= 0 {
		return i
	}
	return len(order)
}

func (r repository) get(ctx context.Context, reference string) (*manifest, error) {
	address := url.URL{Scheme: "https", Host: r.host, Path: "/v2/" + r.name + "/manifests/" + reference}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, networkError(err)
	}
	req.Header.Set("User-Agent", userAgent)
	req.Header.Set("Accept", anyManifest)
	resp, err := r.client.Do(req)
	if err != nil {
		return nil, r.explain(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, r.refusal(resp.StatusCode)
	}
	var m manifest
	if json.NewDecoder(resp.Body).Decode(&m) != nil {
		return nil, errors.New("the registry's answer is not a manifest")
	}
	return &m, nil
}

var errReferredAway = errors.New("the registry refers to an origin that is not permitted")

// explain quotes none of the library's words, since those quote the registry's.
func (r repository) explain(err error) error {
	if answer, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		return r.refusal(answer.StatusCode)
	}
	failed, ok := errors.AsType[*url.Error](err)
	if !ok {
		// It gives up by itself on a challenge that the login cannot meet.
		return r.refusal(http.StatusUnauthorized)
	}
	if target, parseErr := url.Parse(failed.URL); parseErr == nil && errors.Is(err, transport.ErrOrigin) {
		return fmt.Errorf("%w: %s", errReferredAway, originOf(target))
	}
	return networkError(err)
}

func (r repository) refusal(code int) error {
	refused := "the registry " + status(code)
	switch use := r.use; {
	case code != http.StatusUnauthorized && code != http.StatusForbidden:
		return errors.New(refused)
	case use.PullSecret == "":
		return errors.New(refused + "; name a login in image.ociAuthSecretName")
	case use.login().Username == "" && strings.Contains(use.PullSecret, ":"):
		return fmt.Errorf("%s; a login with a user name %s", refused, use.needs(nodespec.RegistryUsersSince))
	}
	return fmt.Errorf("%s to the login in %s", refused, r.use.Image.OCIAuthSecretName)
}

// login reads the pull secret as Ironic does (get_image_service_auth_override), or as bootc does.
func (u Use) login() auth.Credential {
	pair := u.PullSecret
	if decoded, err := base64.StdEncoding.DecodeString(pair); err == nil && u.Reader == OwnStep && strings.Contains(string(decoded), ":") {
		pair = string(decoded)
	}
	if user, password, found := strings.Cut(pair, ":"); found && (u.Reader == OwnStep || u.Microversion >= nodespec.RegistryUsersSince) {
		return auth.Credential{Username: user, Password: password}
	}
	return auth.Credential{Password: pair}
}
