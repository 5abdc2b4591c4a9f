package ironic

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"
	"go.yaml.in/yaml/v3"
)

// cloud is an entry of clouds.yaml, or the same settings from the environment.
type cloud struct {
	// source is the file, or the variables.
	source   string
	authType string
	// endpoint is Ironic's URL, where the entry gives one.
	endpoint  string
	auth      gophercloud.AuthOptions
	catalogue gophercloud.EndpointOpts
	tls       *tls.Config
	// soleRegion is set when the region is the only one under "regions".
	soleRegion bool
}

// useCloud sets up the login that the options name, and returns Ironic's URL if the cloud gives
// one. Credentials are read again for each login, so that a rotation needs no restart.
func (a *api) useCloud(o Options) (endpoint string, err error) {
	if o.Basic != nil || o.FromEnv && o.Cloud != "" {
		return "", errors.New("more than one way to log in to Ironic is configured: keep one")
	}
	first, err := o.loadCloud()
	if err != nil {
		return "", err
	}
	a.http.TLS = mergeTLS(a.http.TLS, first.tls)
	switch first.authType {
	case "none", "noauth":
	case "http_basic":
		if first.auth.Username == "" || first.auth.Password == "" {
			return "", errors.New("the auth_type http_basic needs a username and a password")
		}
		a.basic = func() (user, password string, err error) {
			current, err := o.loadCloud()
			return current.auth.Username, current.auth.Password, err
		}
	case "", "password", "v3password", "token", "v3token", "v3applicationcredential":
		a.keystone, err = newKeystone(a, first, o.loadCloud)
	default:
		// Taken for a password login, it would send Keystone a password that is meant for another.
		err = fmt.Errorf("the auth_type %q is not supported: use none, http_basic, password, token or v3applicationcredential", first.authType)
	}
	return first.endpoint, err
}

func (o Options) loadCloud() (cloud, error) {
	source, entry := "the OS_* variables", cloudFromEnv()
	if name := cmp.Or(o.Cloud, os.Getenv("OS_CLOUD")); name != "" || !o.FromEnv {
		var err error
		if source, entry, err = cloudFromFiles(name, o.CloudsFile); err != nil {
			return cloud{}, err
		}
	}
	found, err := entry.resolve()
	if err != nil {
		return cloud{}, fmt.Errorf("%s: %w", source, err)
	}
	found.source = source
	return found, nil
}

// incomplete names the setting that a login to Keystone lacks, or returns nil.
func (c cloud) incomplete() error {
	var lacks string
	switch a := c.auth; {
	case a.TokenID != "", a.ApplicationCredentialID != "":
		return nil
	case a.ApplicationCredentialSecret != "" && a.ApplicationCredentialName == "":
		lacks = "application_credential_id or application_credential_name"
	case a.Password == "" && a.ApplicationCredentialSecret == "":
		lacks = "password, token or application_credential_secret"
	case a.Username == "" && a.UserID == "":
		lacks = "username or user_id"
	case a.Username != "" && a.DomainID == "" && a.DomainName == "":
		lacks = "user_domain_name or user_domain_id"
	default:
		return nil
	}
	return fmt.Errorf("%s: no %s is set", c.source, lacks)
}

// resolve has gophercloud make the login, its scope and the TLS settings. gophercloud takes a cloud
// only as YAML, so it is given the entry in the one spelling that it knows.
func (e cloudEntry) resolve() (cloud, error) {
	const name = "chosen"
	authType := e.authType()
	verify := !e.flag("insecure", false) && e.flag("verify", true)
	plain, err := yaml.Marshal(clouds.Clouds{Clouds: map[string]clouds.Cloud{name: {
		AuthInfo:   e.login(authType),
		RegionName: e.forIronic("region_name"),
		Verify:     &verify, CACertFile: e.top("cacert"), ClientCertFile: e.top("cert"),
		// The certificate's file may hold the key too.
		ClientKeyFile: cmp.Or(e.top("key"), e.top("cert")),
	}}})
	if err != nil {
		return cloud{}, err
	}
	auth, catalogue, tlsConfig, err := clouds.Parse(clouds.WithCloudName(name), clouds.WithCloudsYAML(bytes.NewReader(plain)))
	if err != nil {
		return cloud{}, err
	}
	if auth.Username == "" {
		// gophercloud takes a domain that is the scope for the user's too, and then refuses it.
		auth.DomainID, auth.DomainName = "", ""
	}
	// OS_REGION_NAME and OS_INTERFACE replace the cloud's general settings, but not Ironic's own.
	catalogue.Region = cmp.Or(e.ofIronic("region_name"), catalogue.Region)
	// gophercloud would take a mistyped interface for "public".
	kind := cmp.Or(e.ofIronic("interface"), e.ofIronic("endpoint_type"), os.Getenv("OS_INTERFACE"), e.top("endpoint_type"), e.top("interface"))
	catalogue.Availability = gophercloud.Availability(strings.TrimSuffix(kind, "URL"))
	catalogue.Type, catalogue.Name = e.ofIronic("service_type"), e.ofIronic("service_name")
	return cloud{
		authType: authType, auth: auth, catalogue: catalogue, tls: tlsConfig,
		soleRegion: len(e.Regions) == 1 && e.Regions[0].Name == catalogue.Region,
		endpoint:   cmp.Or(e.ofIronic("endpoint_override"), e.ofIronic("endpoint"), e.top("endpoint"), e.Auth["endpoint"]),
	}, nil
}

func (e cloudEntry) authType() string {
	written, set := e.Rest["auth_type"]
	if set && written == "" && e.inner("auth_url") == "" {
		return "none"
	}
	return strings.ToLower(string(written))
}

// login keeps one way to log in and one name for each thing, since gophercloud refuses two.
func (e cloudEntry) login(authType string) *clouds.AuthInfo {
	auth := &clouds.AuthInfo{
		AuthURL: e.expand(e.inner("auth_url")), SystemScope: e.inner("system_scope"), TrustID: e.inner("trust_id"),
		ProjectID: e.outer("project_id", "tenant_id"), ProjectName: e.outer("project_name", "tenant_name"),
	}
	auth.ProjectDomainID, auth.ProjectDomainName = e.domain("project_domain")
	if auth.ProjectID == "" && auth.ProjectName == "" {
		auth.DomainID, auth.DomainName = idOrName(e.outer("domain_id"), e.outer("domain_name"))
	}
	password, secret := e.inner("password"), e.inner("application_credential_secret")
	switch {
	case authType == "v3applicationcredential" || password == "" && secret != "":
		auth.ApplicationCredentialSecret = secret
		auth.ApplicationCredentialID, auth.ApplicationCredentialName = idOrName(e.inner("application_credential_id"), e.inner("application_credential_name"))
	case strings.HasSuffix(authType, "token") || password == "" && e.outer("token", "auth_token") != "":
		auth.Token = e.outer("token", "auth_token")
		return auth
	default:
		auth.Password = password
	}
	auth.UserID, auth.Username = idOrName(e.inner("user_id"), e.inner("username", "user_name"))
	auth.UserDomainID, auth.UserDomainName = e.domain("user_domain")
	if auth.UserDomainID+auth.UserDomainName != "" && (auth.SystemScope != "" || auth.TrustID != "") {
		auth.DomainID, auth.DomainName = "", ""
	}
	return auth
}

// domain returns the ID or the name of the user's or the project's domain.
func (e cloudEntry) domain(whose string) (id, name string) {
	for _, pair := range [][2]string{
		{e.outer(whose + "_id"), e.outer(whose + "_name")},
		{e.outer("domain_id"), e.outer("domain_name")},
		{cmp.Or(e.inner("default_domain_id"), e.inner("default_domain")), e.inner("default_domain_name")},
	} {
		if pair != [2]string{} {
			return idOrName(pair[0], pair[1])
		}
	}
	return "", ""
}

func idOrName(id, name string) (string, string) {
	if id != "" {
		return id, ""
	}
	return "", name
}

// top returns a setting from outside the auth block.
func (e cloudEntry) top(key string) string { return e.expand(string(e.Rest[key])) }

// inner returns a login setting for which the auth block wins, by the first of its names that is set.
func (e cloudEntry) inner(keys ...string) (value string) {
	for _, key := range keys {
		value = cmp.Or(value, e.Auth[key], string(e.Rest[key]))
	}
	return value
}

// outer is inner for projects, domains and tokens, for which openstacksdk lets the auth block lose.
func (e cloudEntry) outer(keys ...string) (value string) {
	for _, key := range keys {
		value = cmp.Or(value, string(e.Rest[key]), e.Auth[key])
	}
	return value
}

// ofIronic returns a setting that is for the baremetal service alone.
func (e cloudEntry) ofIronic(key string) string {
	return cmp.Or(e.top("baremetal_"+key), e.top("bare_metal_"+key))
}

func (e cloudEntry) forIronic(key string) string { return cmp.Or(e.ofIronic(key), e.top(key)) }

// flag reads a boolean of YAML 1.1, which Python's parser follows.
func (e cloudEntry) flag(key string, otherwise bool) bool {
	switch strings.ToLower(e.top(key)) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
		return false
	}
	return otherwise
}

var placeholder = regexp.MustCompile(`\{\w+\}`)

// expand fills in other settings, as in "https://{region_name}.example.com".
func (e cloudEntry) expand(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(found string) string {
		key := strings.Trim(found, "{}")
		if key == "password" || strings.HasSuffix(key, "secret") || strings.HasSuffix(key, "token") {
			return found // URLs are logged and journaled
		}
		return cmp.Or(string(e.Rest[key]), found)
	})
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
