package inventory

// AsPooled returns the spec with the goal Pooled, and without what is then a tenant's to decide.
func (s Spec) AsPooled() Spec {
	s.State, s.Online, s.Reboot = Pooled, nil, ""
	s.Image, s.CustomDeploy, s.DeploySteps = nil, nil, nil
	s.UserData, s.NetworkData, s.MetaData = nil, nil, nil
	return s
}

// tenantFields are those that AsPooled drops, or for a group one that it must have.
var tenantFields = []string{"online", "reboot", "image.url", "customDeploy.method", "deploySteps", "userData.name", "networkData.name", "metaData.name",
	"userData.template", "networkData.template", "metaData.template"}

// pool warns only of the host's own fields. Its profile may also serve hosts that we deploy, and
// Kubernetes requires online in a BareMetalHost.
func (c *checker) pool() {
	if c.Spec.State != Pooled {
		return
	}
	for _, field := range tenantFields {
		if _, set := c.own().find(field); set && (field != "online" || c.own().kind == kindHost) {
			c.warn(field, "not acted on, because tenants deploy and power a pooled host")
		}
	}
	c.Spec = c.Spec.AsPooled()
}
