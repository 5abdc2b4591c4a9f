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

// useCloud sets up the login that the options name, and returns Ironic's URL if the cloud gives
// one. Credentials are read again for each login, so that a rotation needs no restart.
func (c *Client) useCloud(o Options) (endpoint string, err error) {
	if o.Basic != nil || o.FromEnv && o.Cloud != "" {
		return "", errors.New("more than one way to log in to Ironic is configured: keep one")
	}
	first, err := o.loadCloud()
	if err != nil {
		return "", err
	}
	c.http.TLS = mergeTLS(c.http.TLS, first.tls)
	switch first.authType {
	case "none", "noauth":
	case "http_basic":
		if first.auth.Username == "" || first.auth.Password == "" {
			return "", errors.New("the auth_type http_basic needs a username and a password")
		}
		c.basic = func() (user, password string, err error) {
			current, err := o.loadCloud()
			return current.auth.Username, current.auth.Password, err
		}
	case "", "password", "v3password", "token", "v3token", "v3applicationcredential":
		c.keystone, err = c.newKeystone(first, o.loadCloud)
	default:
		// Taken for a password login, it would send Keystone a password that is meant for another.
		err = fmt.Errorf("the auth_type %q is not supported: use none, http_basic, password, token or v3applicationcredential", first.authType)
	}
	return first.endpoint, err
}

func (o Options) loadCloud() (cloud, error) {
	name := cmp.Or(o.Cloud, os.Getenv("OS_CLOUD"))
	if name == "" && o.FromEnv {
		return cloudFromEnv()
	}
	return cloudFromFile(name, o.CloudsFile)
}

func cloudFromFile(name, path string) (cloud, error) {
	if name == "" {
		return cloud{}, errors.New("a clouds file is configured, but no cloud in it is named")
	}
	path = cmp.Or(path, os.Getenv("OS_CLIENT_CONFIG_FILE"), usualCloudsFile())
	if path == "" {
		return cloud{}, errors.New("no clouds.yaml is in the working directory, ~/.config/openstack or /etc/openstack")
	}
	entries, err := readCloudEntries(path)
	if err != nil {
		return cloud{}, err
	}
	entry, ok := entries[name]
	if !ok {
		return cloud{}, fmt.Errorf("%s: there is no cloud named %q", path, name)
	}
	secure, err := readCloudEntries(filepath.Join(filepath.Dir(path), "secure.yaml"))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return cloud{}, err
	}
	found, err := resolveCloud(entry, secure[name])
	if err != nil {
		return cloud{}, fmt.Errorf("%s: %w", path, err)
	}
	return found, nil
}

func usualCloudsFile() string {
	home, _ := os.UserHomeDir() // without one, that place is simply not found
	config := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	for _, dir := range []string{".", filepath.Join(config, "openstack"), "/etc/openstack"} {
		path := filepath.Join(dir, "clouds.yaml")
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// cloudEntry is one cloud in one file.
type cloudEntry struct {
	// keystone is what gophercloud knows of it, and standalone what it leaves out.
	keystone   clouds.Cloud
	standalone standaloneSettings
}

// standaloneSettings describe an Ironic without Keystone.
type standaloneSettings struct {
	Endpoint string `yaml:"endpoint"`
	Override string `yaml:"baremetal_endpoint_override"`
	Auth     struct {
		Endpoint string `yaml:"endpoint"`
	} `yaml:"auth"`
	// OpenStack's client also takes these two from outside the auth block.
	Username string `yaml:"username"`
	Password string `yaml:"password"`
}

func (e *cloudEntry) UnmarshalYAML(node *yaml.Node) error {
	return cmp.Or(node.Decode(&e.keystone), node.Decode(&e.standalone))
}

// quotedValue is how the YAML library shows a value that it cannot use, which may be a password.
var quotedValue = regexp.MustCompile("(?s)`.*`|'.*'")

func readCloudEntries(path string) (map[string]cloudEntry, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the clouds file: %w", err)
	}
	var file struct{ Clouds map[string]cloudEntry }
	if err := yaml.Unmarshal(data, &file); err != nil {
		return nil, fmt.Errorf("%s: %s", path, oneLine(quotedValue.ReplaceAllString(err.Error(), "")))
	}
	return file.Clouds, nil
}

// cloudFromEnv goes through clouds.yaml's rules: gophercloud's own reader of the environment
// ignores the two domain variables that every openrc file sets.
func cloudFromEnv() (cloud, error) {
	env := func(name string) string { return os.Getenv("OS_" + name) }
	entry := cloudEntry{standalone: standaloneSettings{Endpoint: env("ENDPOINT")}}
	entry.keystone.AuthType = clouds.AuthType(env("AUTH_TYPE"))
	entry.keystone.AuthInfo = &clouds.AuthInfo{
		AuthURL:                     env("AUTH_URL"),
		Token:                       env("TOKEN"),
		Username:                    env("USERNAME"),
		UserID:                      env("USER_ID"),
		Password:                    env("PASSWORD"),
		SystemScope:                 env("SYSTEM_SCOPE"),
		TrustID:                     env("TRUST_ID"),
		ProjectName:                 cmp.Or(env("PROJECT_NAME"), env("TENANT_NAME")),
		ProjectID:                   cmp.Or(env("PROJECT_ID"), env("TENANT_ID")),
		UserDomainName:              env("USER_DOMAIN_NAME"),
		UserDomainID:                env("USER_DOMAIN_ID"),
		ProjectDomainName:           env("PROJECT_DOMAIN_NAME"),
		ProjectDomainID:             env("PROJECT_DOMAIN_ID"),
		DomainName:                  env("DOMAIN_NAME"),
		DomainID:                    env("DOMAIN_ID"),
		ApplicationCredentialID:     env("APPLICATION_CREDENTIAL_ID"),
		ApplicationCredentialName:   env("APPLICATION_CREDENTIAL_NAME"),
		ApplicationCredentialSecret: env("APPLICATION_CREDENTIAL_SECRET"),
	}
	found, err := resolveCloud(entry, cloudEntry{})
	if err != nil {
		return cloud{}, fmt.Errorf("the OS_* variables: %w", err)
	}
	return found, nil
}

// resolveCloud lays a cloud's entry in secure.yaml over the one in clouds.yaml.
func resolveCloud(entry, secure cloudEntry) (cloud, error) {
	const name = "chosen"
	if secure.keystone.AuthInfo == nil {
		// gophercloud panics on a cloud without an auth block.
		secure.keystone.AuthInfo = &clouds.AuthInfo{}
	}
	entryYAML, entryErr := yaml.Marshal(clouds.Clouds{Clouds: map[string]clouds.Cloud{name: entry.keystone}})
	secureYAML, secureErr := yaml.Marshal(clouds.Clouds{Clouds: map[string]clouds.Cloud{name: secure.keystone}})
	if err := cmp.Or(entryErr, secureErr); err != nil {
		return cloud{}, err
	}
	auth, catalogue, tlsConfig, err := clouds.Parse(
		clouds.WithCloudName(name),
		clouds.WithCloudsYAML(bytes.NewReader(entryYAML)),
		clouds.WithSecureYAML(bytes.NewReader(secureYAML)))
	if err != nil {
		return cloud{}, err
	}
	over, under := secure.standalone, entry.standalone
	auth.Username = cmp.Or(auth.Username, over.Username, under.Username)
	auth.Password = cmp.Or(auth.Password, over.Password, under.Password)
	if auth.ApplicationCredentialSecret != "" {
		// Keystone refuses a scope here: an application credential has its own.
		auth.Scope = &gophercloud.AuthScope{}
	}
	return cloud{
		authType:  strings.ToLower(string(cmp.Or(secure.keystone.AuthType, entry.keystone.AuthType))),
		endpoint:  cmp.Or(over.Override, under.Override, over.Endpoint, under.Endpoint, over.Auth.Endpoint, under.Auth.Endpoint),
		auth:      auth,
		catalogue: catalogue,
		tls:       tlsConfig,
	}, nil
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
