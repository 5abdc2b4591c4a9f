package convert

import (
	"cmp"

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
		bmc := f.child("bmc")
		h.login = login{bmc.text("username"), bmc.secret("password")}
		r.setAddress(h, bmc.lineOf("address"), bmc.text("address"))
		bmc.decode(&h.spec.BMC.DisableCertificateVerification, "disableCertificateVerification")
		bmc.close()
		r.finishOpenShift(h, f)
	}
}

func (r *reader) siteConfig(root *yaml.Node) {
	for _, cluster := range r.fields(yamldoc.Find(root, "spec"), "spec.").list("clusters") {
		r.cluster(cluster)
	}
}

// cluster reads the spec of a ClusterInstance, or one cluster of a SiteConfig.
func (r *reader) cluster(cluster *yaml.Node) {
	c := r.fields(cluster, "")
	r.drop(c.line, clusterSettings)
	name := c.text("clusterName")
	for _, node := range c.list("nodes") {
		f := r.fields(node, "")
		h := &host{name: f.text("hostName"), line: f.line}
		h.label("cluster", name)
		r.setAddress(h, f.lineOf("bmcAddress"), f.text("bmcAddress"))
		credentials := f.child("bmcCredentialsName")
		h.spec.BMC.CredentialsName = credentials.text("name")
		credentials.close()
		// Unlike a Host, these kinds do not clean unless they are told to.
		h.spec.AutomatedCleaningMode = cmp.Or(inventory.CleaningMode(f.text("automatedCleaningMode")), inventory.CleanDisabled)
		if yamldoc.Scalar(node, "ironicInspect") == "disabled" {
			h.spec.InspectionMode = inventory.InspectionMode(f.text("ironicInspect"))
		}
		h.spec.Architecture = f.text("cpuArchitecture")
		r.finishOpenShift(h, f)
	}
}

// finishOpenShift reads the fields that all three kinds took from the BareMetalHost.
func (r *reader) finishOpenShift(h *host, f *fields) {
	h.label("role", f.text("role"))
	r.addMAC(h, f.lineOf("bootMACAddress"), f.text("bootMACAddress"))
	h.spec.BootMode = inventory.BootMode(f.text("bootMode"))
	f.decode(&h.spec.RootDeviceHints, "rootDeviceHints")
	f.close()
	r.add(h)
}
