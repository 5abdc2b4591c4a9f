package ironic

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"
	"go.yaml.in/yaml/v3"
)

// cloud is an entry of clouds.yaml, or the same settings from the environment.
type cloud struct {
	authType string
	// endpoint is Ironic's URL, where the entry gives one.
	endpoint  string
	auth      gophercloud.AuthOptions
	catalogue gophercloud.EndpointOpts
	tls       *tls.Config
}

// useCloud sets up the login that the options name. Credentials are read again for each login.
func (c *Client) useCloud(o Options) (cloud, error) {
	if o.Basic != nil || o.FromEnv && o.Cloud != "" {
		return cloud{}, errors.New("more than one way to log in to Ironic is configured: keep one")
	}
	load := func() (cloud, error) {
		name := cmp.Or(o.Cloud, os.Getenv("OS_CLOUD"))
		if name == "" && o.FromEnv {
			return cloudFromEnv()
		}
		return cloudFromFile(name, o.CloudsFile)
	}
	first, err := load()
	if err != nil {
		return cloud{}, err
	}
	c.http.TLS = mergeTLS(c.http.TLS, first.tls)
	switch first.authType {
	case "none", "noauth":
	case "http_basic":
		c.basic = func() (string, string, error) { return first.auth.Username, first.auth.Password, nil }
	default:
		c.keystone, err = c.newKeystone(first, load)
	}
	return first, err
}

func cloudFromFile(name, file string) (cloud, error) {
	if name == "" {
		return cloud{}, errors.New("a clouds file is configured, but no cloud in it is named")
	}
	file = cmp.Or(file, os.Getenv("OS_CLIENT_CONFIG_FILE"), usualCloudsFile())
	if file == "" {
		return cloud{}, errors.New("no clouds.yaml is in the working directory, ~/.config/openstack or /etc/openstack")
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return cloud{}, fmt.Errorf("read the clouds file: %w", err)
	}
	secure, err := os.ReadFile(filepath.Join(filepath.Dir(file), "secure.yaml"))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return cloud{}, fmt.Errorf("read the clouds file: %w", err)
	}
	found, err := parseCloud(name, data, secure)
	if err != nil {
		// The YAML libraries quote the values that they cannot use.
		return cloud{}, fmt.Errorf("%s: %s", file, oneLine(quotedValue.ReplaceAllString(err.Error(), "")))
	}
	return found, nil
}

var quotedValue = regexp.MustCompile("(?s)`.*`|'.*'")

func usualCloudsFile() string {
	home, _ := os.UserHomeDir() // without one, that place is simply not found
	config := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	for _, dir := range []string{".", filepath.Join(config, "openstack"), "/etc/openstack"} {
		file := filepath.Join(dir, "clouds.yaml")
		if _, err := os.Stat(file); err == nil {
			return file
		}
	}
	return ""
}

// cloudFromEnv goes through clouds.yaml's rules: gophercloud's own reader of the environment
// ignores the two domain variables that every openrc file sets.
func cloudFromEnv() (cloud, error) {
	auth := map[string]string{}
	for _, key := range strings.Fields(`auth_url token username user_id password system_scope trust_id
		project_name project_id user_domain_name user_domain_id project_domain_name project_domain_id domain_name domain_id
		application_credential_id application_credential_name application_credential_secret`) {
		auth[key] = os.Getenv("OS_" + strings.ToUpper(key))
	}
	auth["project_name"] = cmp.Or(auth["project_name"], os.Getenv("OS_TENANT_NAME"))
	auth["project_id"] = cmp.Or(auth["project_id"], os.Getenv("OS_TENANT_ID"))
	entry := object{"auth": auth, "auth_type": os.Getenv("OS_AUTH_TYPE"), "endpoint": os.Getenv("OS_ENDPOINT")}
	data, err := yaml.Marshal(object{"clouds": object{"env": entry}})
	if err != nil {
		return cloud{}, err
	}
	found, err := parseCloud("env", data, nil)
	if err != nil {
		return cloud{}, fmt.Errorf("the OS_* variables: %w", err)
	}
	return found, nil
}

// cloudEntry is what gophercloud leaves out: the settings of an Ironic without Keystone.
type cloudEntry struct {
	AuthType string `yaml:"auth_type"`
	Endpoint string `yaml:"endpoint"`
	Override string `yaml:"baremetal_endpoint_override"`
	Auth     struct {
		Endpoint string `yaml:"endpoint"`
	} `yaml:"auth"`
}

func parseCloud(name string, data, secure []byte) (cloud, error) {
	var file struct{ Clouds map[string]cloudEntry }
	if err := yaml.Unmarshal(data, &file); err != nil {
		return cloud{}, err
	}
	entry, ok := file.Clouds[name]
	if !ok {
		return cloud{}, fmt.Errorf("there is no cloud named %q", name)
	}
	// gophercloud panics on an entry without an auth block, so secure.yaml always supplies one.
	if !hasAuth(name, secure) {
		secure = fmt.Appendf(nil, "clouds: {%q: {auth: {}}}", name)
	}
	found := cloud{authType: entry.AuthType, endpoint: cmp.Or(entry.Override, entry.Endpoint, entry.Auth.Endpoint)}
	var err error
	found.auth, found.catalogue, found.tls, err = clouds.Parse(clouds.WithCloudName(name),
		clouds.WithCloudsYAML(bytes.NewReader(data)), clouds.WithSecureYAML(bytes.NewReader(secure)))
	if found.auth.ApplicationCredentialSecret != "" {
		// Keystone refuses a scope here: an application credential has its own.
		found.auth.Scope = &gophercloud.AuthScope{}
	}
	return found, err
}

// hasAuth is also true of a file that cannot be parsed, so that the error is reported.
func hasAuth(name string, data []byte) bool {
	var file clouds.Clouds
	return yaml.Unmarshal(data, &file) != nil || file.Clouds[name].AuthInfo != nil
}

// mergeTLS fills what the agent's configuration leaves unset from the cloud's.
func mergeTLS(own, cloud *tls.Config) *tls.Config {
	if own == nil {
		return cloud
	}
	merged := own.Clone()
	if merged.RootCAs == nil {
		merged.RootCAs = cloud.RootCAs
		merged.InsecureSkipVerify = own.InsecureSkipVerify || cloud.InsecureSkipVerify
	}
	if merged.GetClientCertificate == nil && len(merged.Certificates) == 0 {
		merged.Certificates = cloud.Certificates
	}
	return merged
}
