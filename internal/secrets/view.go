package secrets

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/standin"
)

// Credentials are a BMC's login.
type Credentials struct {
	Username string
	Password Value
	// Version is 8 hex digits that change with the user name or the password.
	Version string
}

// View reads each secret once and keeps the answer, also an error. It is safe for concurrent use.
type View struct {
	store       *Store
	sources     []source
	declared    declaredSource
	credentials memo[reference, Credentials]
	passwords   memo[reference, Value]
	data        memo[dataRequest, versioned]
	templated   memo[dataRequest, versioned]
}

type dataRequest struct {
	reference
	keys string
}

type versioned struct {
	value   Value
	version string
}

// source is one place that holds secrets.
type source interface {
	// read returns at least those of keys that the secret has, or nothing if it is not there.
	read(ctx context.Context, ref reference, keys []string) (fields, error)
	// place says where read looks.
	place(ref reference) string
}

// fields are a secret's values by key.
type fields map[string][]byte

// reference names a secret. Only checked ones reach a source.
type reference struct{ namespace, name string }

func (r reference) String() string {
	if r.namespace == "" {
		return r.name
	}
	return r.namespace + "/" + r.name
}

var (
	// A name is one path element, and neither hidden nor a flag.
	validName = regexp.MustCompile(`^\w[\w.~-]*$`)
	validKey  = regexp.MustCompile(`^\.?\w[\w.-]*$`)
)

const maxName = 253

func (r reference) check() error {
	valid := func(s string) bool { return len(s) <= maxName && validName.MatchString(s) }
	if !valid(r.name) || r.namespace != "" && !valid(r.namespace) {
		// Not quoted: what is no name may be a password in the wrong field.
		return fmt.Errorf("a secret's name and namespace take up to %d letters, digits and _ . ~ -, and start with a letter, a digit or _", maxName)
	}
	return nil
}

// Credentials returns the keys "username" and "password", without the space around them.
func (v *View) Credentials(ctx context.Context, namespace, name string) (Credentials, error) {
	ref := reference{namespace, name}
	return v.credentials.get(ctx, ref, func() (Credentials, error) {
		found, place, err := v.find(ctx, ref, []string{"username", "password"})
		if err != nil {
			return Credentials{}, err
		}
		username, password, err := found.login(v.judge(ref, standin.Value))
		if err != nil {
			return Credentials{}, fmt.Errorf("secret %s: %s: %w", ref, place, err)
		}
		v.store.seen.addLogin(username, password)
		version, err := v.store.versions.of(ref, "credentials", username+"\n"+password)
		return Credentials{Username: username, Password: newValue(password), Version: version}, err
	})
}

// Password returns the key "password" alone, without the space around it.
func (v *View) Password(ctx context.Context, namespace, name string) (Value, error) {
	ref := reference{namespace, name}
	return v.passwords.get(ctx, ref, func() (Value, error) {
		found, place, err := v.find(ctx, ref, []string{"password"})
		if err != nil {
			return Value{}, err
		}
		password, err := found.line("password", v.judge(ref, standin.Value))
		if err != nil {
			return Value{}, fmt.Errorf("secret %s: %s: %w", ref, place, err)
		}
		v.store.seen.add(password)
		return newValue(password), nil
	})
}

func (f fields) login(judge func(string) string) (username, password string, err error) {
	if username, err = f.line("username", judge); err != nil {
		return "", "", err
	}
	password, err = f.line("password", judge)
	return username, password, err
}

func (f fields) line(key string, judge func(string) string) (string, error) {
	data, ok := f[key]
	if !ok {
		return "", fmt.Errorf("the key %s is missing", key)
	}
	text, err := singleLine(data, judge)
	if err != nil {
		return "", fmt.Errorf("the %s %w", key, err)
	}
	return text, nil
}

// Data returns the first of keys that the secret has, and its version. It reads no other key.
// The value is as stored, except that text with a byte order mark becomes plain UTF-8.
func (v *View) Data(ctx context.Context, namespace, name string, keys ...string) (value Value, version string, err error) {
	if len(keys) == 0 || slices.ContainsFunc(keys, func(key string) bool { return !validKey.MatchString(key) }) {
		return Value{}, "", fmt.Errorf("%q are not keys of a secret", keys)
	}
	ref := reference{namespace, name}
	answer, err := v.data.get(ctx, dataRequest{ref, strings.Join(keys, "/")}, func() (versioned, error) {
		found, place, err := v.find(ctx, ref, keys)
		if err != nil {
			return versioned{}, err
		}
		key := found.first(keys)
		data := withoutMark(found[key])
		asDocument := func(text string) string { return standin.Document([]byte(text)) }
		if what := v.judge(ref, asDocument)(string(data)); what != "" {
			return versioned{}, fmt.Errorf("secret %s: %s: the key %s %s", ref, place, key, what)
		}
		v.store.seen.addData(data)
		version, err := v.store.versions.of(ref, "data "+keys[0], string(data))
		return versioned{newValue(string(data)), version}, err
	})
	return answer.value, answer.version, err
}

// first returns "" if none of keys is there.
func (f fields) first(keys []string) string {
	for _, key := range keys {
		if _, ok := f[key]; ok {
			return key
		}
	}
	return ""
}

// find takes the first place that has any of keys, so that a secret is never put together from two.
func (v *View) find(ctx context.Context, ref reference, keys []string) (found fields, place string, err error) {
	if err := ref.check(); err != nil {
		return nil, "", err
	}
	candidates := slices.Compact([]reference{ref, {name: ref.name}})
	var tried []string
	for _, source := range v.sources {
		for _, candidate := range candidates {
			if _, declared := source.(declaredSource); declared && candidate != ref {
				break // it has its own rule for namespaces
			}
			found, err := source.read(ctx, candidate, keys)
			if err != nil {
				return nil, "", fmt.Errorf("secret %s: %w", ref, err)
			}
			if found.first(keys) != "" {
				return found, source.place(candidate), nil
			}
			tried = append(tried, source.place(candidate))
		}
	}
	wanted, places := strings.Join(keys, " or "), strings.Join(tried, " or in ")
	return nil, "", fmt.Errorf("the secret %s was %w: there is no %s in %s", ref, ErrNotFound, wanted, places)
}
