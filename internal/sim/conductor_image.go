package sim

import (
	"net/http"
	"strings"
)

// maxRedirects is that of Python's requests.
const maxRedirects = 30

// errUnbound is how a mistake in Ironic's code reaches the client.
func errUnbound(variable string) error {
	return failf("cannot access local variable '%s' where it is not associated with a value", variable)
}

// probeImage is Ironic's look at whether image_source is a directory, which instance_info.image_type
// spares it. It ignores a missing image, but until Ironic 33 it crashes on a redirect.
func (co *conductor) probeImage(n *node) error {
	source := text(n.InstanceInfo["image_source"])
	if source == "" || n.hasInstanceInfo("image_type") {
		return nil
	}
	if scheme, _, _ := strings.Cut(source, "://"); !co.config.knowsScheme(scheme) {
		return failf("Validation of image href %s failed, reason: Image download protocol %s is not supported.", source, scheme)
	}
	if status, location := co.fleet.images.head(source); location != "" && co.config.followsRedirect(status) && !co.config.has(sinceAllRedirects) {
		return errUnbound("headers")
	}
	return nil
}

func (cfg *config) knowsScheme(scheme string) bool {
	switch scheme {
	case "http", "https", "file":
		return true
	case "oci":
		return cfg.has(sinceOCI)
	case "nfs", "cifs", "smb":
		return cfg.has(sinceFileShares)
	}
	return false
}

// resolveImage is Ironic's look at a disk image, once the deploy has begun and the machine is off.
func (j *job) resolveImage() error {
	co, n := j.conductor, j.node
	if n.Interfaces["deploy"] != "direct" {
		return nil
	}
	source := text(n.InstanceInfo["image_source"])
	var err error
	switch scheme, _, _ := strings.Cut(source, "://"); {
	case scheme == "http" || scheme == "https":
		source, err = co.followImage(source)
	case scheme == "oci" && co.config.has(sinceOCI):
		err = co.logInToRegistry(source, text(n.InstanceInfo["image_pull_secret"]))
	case !co.config.knowsScheme(scheme):
		err = failf("No connection adapters were found for '%s'", source)
	}
	if err != nil {
		return failf("Validation of image href %s failed, reason: %v", source, err)
	}
	n.InstanceInfo = merged(n.InstanceInfo, object{"image_source": source, "image_url": source})
	return nil
}

// followImage sends HEAD, and returns the URL that answered. Ironic puts that in image_source.
func (co *conductor) followImage(url string) (string, error) {
	for followed := 0; ; followed++ {
		status, location := co.fleet.images.head(url)
		switch {
		case status == http.StatusOK:
			return url, nil
		case location == "" || !co.config.followsRedirect(status):
			return url, failf("Got HTTP code %d instead of 200 in response to HEAD request.", status)
		case followed == maxRedirects || followed == 1 && !co.config.has(sinceAllRedirects):
			return url, failf("Received a URL redirect when attempting to evaluate image reference %s, pointing to %s.", url, location)
		}
		url = location
	}
}

func (cfg *config) followsRedirect(status int) bool {
	return status == http.StatusMovedPermanently || cfg.has(sinceAllRedirects) || cfg.has(sinceTemporaryRedirects) && status != http.StatusSeeOther
}

// logInToRegistry takes the secret for plain text. It once took all of it for the password.
func (co *conductor) logInToRegistry(reference, secret string) error {
	given := login{password: secret}
	if username, password, split := strings.Cut(secret, ":"); split && co.config.has(sinceRegistryUser) {
		given = login{username, password}
	}
	images := co.fleet.images
	if wanted, private := images.logins[fileName(reference)]; private && given != wanted {
		return failf("Got HTTP code 401 from the registry.")
	}
	if images.condition(reference) == ImageMissing {
		return failf("Got HTTP code 404 from the registry.")
	}
	return nil
}

// detectDeployInterface puts the interface that suits the image in the place of autodetect.
func (n *node) detectDeployInterface() {
	if n.Interfaces["deploy"] == "autodetect" {
		n.remember(object{"original_deploy_interface": "autodetect"})
		n.Interfaces = merged(n.Interfaces, map[string]string{"deploy": n.deployInterface()})
	}
}

// deployInterface looks through autodetect, which takes an ISO only if instance_info asks for that.
func (n *node) deployInterface() string {
	switch {
	case n.Interfaces["deploy"] != "autodetect":
		return n.Interfaces["deploy"]
	case n.hasInstanceInfo("boot_iso") && n.InstanceInfo["ironic_ramdisk_deploy"] != nil:
		return "ramdisk"
	}
	return "direct"
}

// restoreDeployInterface undoes detectDeployInterface. Ironic does so only when cleaning ends.
func (n *node) restoreDeployInterface() {
	if original := text(n.DriverInternalInfo["original_deploy_interface"]); original != "" {
		n.Interfaces = merged(n.Interfaces, map[string]string{"deploy": original})
		n.forget("original_deploy_interface")
	}
}
