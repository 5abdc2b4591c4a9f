package convert

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/yamldoc"
	"github.com/metalsync/metalsync/inventory"
)

const clusterSettings = "the settings of the cluster itself"

func (r *reader) installConfig(root *yaml.Node) {
	r.drop(root.Line, clusterSettings)
	for _, node := range r.fields(yamldoc.Find(root, "platform", "baremetal"), "platform.baremetal.").list("hosts") {
		f := r.fields(node, "")
		h := &host{name: f.text("name"), line: f.line}
		h.label("cluster", yamldoc.Scalar(root, "metadata", "name"))
		h.spec.Online = new(true) // as in the BareMetalHost that the installer makes
		bmc := f.child("bmc")
		h.login = login{bmc.text("username"), bmc.password("password")}
		r.setAddress(h, bmc.lineOf("address"), bmc.text("address"))
		bmc.decode(&h.spec.BMC.DisableCertificateVerification, "disableCertificateVerification")
		bmc.close()
		r.finishOpenShift(h, f)
	}
}

// hostSettings are those of a site or a cluster that bear on its BareMetalHosts.
var hostSettings = []string{"biosConfigRef", "crTemplates", "crAnnotations", "crSuppression", "extraAnnotations", "extraLabels", "suppressedManifests"}

func (r *reader) dropHostSettings(f *fields) {
	for _, key := range hostSettings {
		if value := f.unread[key]; !yamldoc.IsNull(value) && len(value.Content) > 0 {
			r.drop(value.Line, keyName(f.prefix, key))
		}
	}
}

func (r *reader) siteConfig(root *yaml.Node) {
	site := r.fields(yamldoc.Find(root, "spec"), "spec.")
	r.dropHostSettings(site)
	for _, cluster := range site.list("clusters") {
		r.cluster(root, cluster)
	}
}

// cluster reads the spec of a ClusterInstance, or one cluster of a SiteConfig.
func (r *reader) cluster(root, cluster *yaml.Node) {
	c := r.fields(cluster, "")
	r.drop(c.line, clusterSettings)
	r.dropHostSettings(c)
	name, architecture := c.text("clusterName"), c.text("cpuArchitecture")
	for _, node := range c.list("nodes") {
		f := r.fields(node, "")
		h := &host{name: f.text("hostName"), line: f.line}
		h.label("cluster", name)
		// The BareMetalHost and its Secret are in the cluster's namespace, unless the host has a place of its own.
		place := f.child("hostRef")
		h.namespace = cmp.Or(place.text("namespace"), name, yamldoc.Scalar(root, "metadata", "namespace"))
		place.close()
		r.setAddress(h, f.lineOf("bmcAddress"), f.text("bmcAddress"))
		credentials := f.child("bmcCredentialsName")
		h.spec.BMC.CredentialsName = credentials.text("name")
		credentials.close()
		if yamldoc.Scalar(node, "ironicInspect") == "disabled" {
			h.spec.InspectionMode = inventory.InspectionMode(f.text("ironicInspect"))
		}
		if h.spec.Architecture = f.text("cpuArchitecture"); architecture != "multi" {
			h.spec.Architecture = cmp.Or(h.spec.Architecture, architecture)
		}
		r.addTemplate(h, f)
		r.finishOpenShift(h, f)
	}
}

// addTemplate sets what the standard templates put in each BareMetalHost, unasked.
func (r *reader) addTemplate(h *host, f *fields) {
	h.label("role", "master")
	h.spec.BootMode = inventory.UEFI
	h.spec.AutomatedCleaningMode = cmp.Or(inventory.CleaningMode(f.text("automatedCleaningMode")), inventory.CleanDisabled)
	h.spec.BMC.DisableCertificateVerification = true
	r.warnOnce(h.line, "the BMC's certificate is not checked, as in the standard templates; remove disableCertificateVerification if it can be")
	templates := f.unread["templateRefs"]
	if templates != nil && slices.ContainsFunc(templates.Content, func(t *yaml.Node) bool { return strings.HasPrefix(yamldoc.Scalar(t, "name"), "ibi-") }) {
		// An image-based installation is on the disk already, and its operator sees to the power.
		h.spec.ExternallyProvisioned = true
	} else {
		h.spec.Online = new(true)
	}
}

// finishOpenShift reads the fields that all three kinds took from the BareMetalHost.
func (r *reader) finishOpenShift(h *host, f *fields) {
	h.label("role", f.text("role"))
	r.addMAC(h, f.lineOf("bootMACAddress"), f.text("bootMACAddress"))
	h.spec.BootMode = cmp.Or(inventory.BootMode(f.text("bootMode")), h.spec.BootMode)
	f.decode(&h.spec.RootDeviceHints, "rootDeviceHints")
	f.close()
	if !h.spec.ExternallyProvisioned {
		r.drop(h.line, "the installation of OpenShift; add externallyProvisioned: true to a host that runs it")
	}
	r.add(h)
}

// tellApart names hosts as Metal3 names their nodes, where two sites use one name.
func tellApart(hosts []*host) {
	namespaces, shared := map[string]string{}, map[string]bool{}
	for _, h := range hosts {
		first, seen := namespaces[h.name]
		namespaces[h.name], shared[h.name] = h.namespace, shared[h.name] || seen && first != h.namespace
	}
	for _, h := range hosts {
		if shared[h.name] && h.namespace != "" {
			h.name = h.namespace + "~" + h.name
		}
	}
}
