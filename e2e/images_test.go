//go:build e2e

package e2e

import (
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/hooks"
	"github.com/metalsync/metalsync/internal/hooks/imagetest"
	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/inventory"
)

// imageLab is an Ironic, and the servers that its images are on.
type imageLab struct {
	ironic   *lab.IronicServer
	web      string
	registry *imagetest.Registry
}

func TestImages(t *testing.T) {
	t.Parallel()
	conf := noPowerSync + "[DEFAULT]\nwebserver_verify_ca = False\n"
	if lab.ChosenRelease() == lab.IronicNewest {
		conf += "[DEFAULT]\nenabled_deploy_interfaces = fake,ramdisk,direct,custom-agent,bootc,autodetect\n"
	}
	l := imageLab{lab.StartIronic(t, lab.IronicOptions{ExtraConf: conf}).IronicServer, imagetest.NewWeb(t), imagetest.NewRegistry(t)}
	t.Run("the check agrees with Ironic", l.checkAgreesWithIronic)
	t.Run("a host stays up until its image can be fetched", l.hostStaysUp)
	t.Run("a redirected image is known as ours", l.redirectedImage)
	t.Run("a private registry", l.privateRegistry)
	t.Run("schemes", l.schemes)
	t.Run("a machine that must stay on", l.mustStayOn)
	t.Run("autodetect", l.autodetect)
}

func (l imageLab) site(t *testing.T) *site {
	s := newSite(t, siteOptions{ironic: l.ironic, config: "limits: {attempts: 1}"})
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: l.registry.Certificate().Raw})
	s.configure("images: {tls: {caFile: %q}}", s.write("registry.pem", string(ca)))
	return s
}

func (l imageLab) setLogin(s *site, name, user, password string) {
	s.setSecret(name, ".dockerconfigjson", fmt.Sprintf(`{"auths": {%q: {"username": %q, "password": %q}}}`, l.registry.Host(), user, password))
}

func (l imageLab) hasRegistries() bool { return l.ironic.Release != lab.Ironic21 }

// conductorCases are images that the conductor judges. The simulated ramdisk fetches none.
func (l imageLab) conductorCases() (uses []hooks.Use) {
	for _, dir := range []string{"plain", "get-only", "unsized", "html", "301", "relative", "twice"} {
		uses = append(uses, hooks.Use{Image: inventory.Image{URL: l.web + "/" + dir + "/os.img", Checksum: imagetest.Digest}})
	}
	for _, dir := range []string{"plain", "get-only", "unsized", "301"} {
		uses = append(uses, hooks.Use{Image: inventory.Image{URL: l.web + "/" + dir + "/os.iso", Format: inventory.LiveISO}, Reader: hooks.Conductor})
	}
	if !l.hasRegistries() {
		return uses
	}
	stored := func(reference string) inventory.Image { return inventory.Image{URL: l.registry.Image(reference)} }
	for _, reference := range []string{"open:index", "open@single", "open@index", "open:pair", "open:docker", "public:index"} {
		uses = append(uses, hooks.Use{Image: stored(reference)})
	}
	if l.ironic.Release == lab.IronicNewest {
		// With older ones these depend on the patch release, so the check refuses them.
		uses = append(uses, hooks.Use{Image: stored("open:single")}, hooks.Use{Image: inventory.Image{URL: l.web + "/302/os.img", Checksum: imagetest.Digest}})
	}
	return append(uses,
		hooks.Use{Image: stored("open:index"), Architecture: "aarch64"},
		hooks.Use{Image: stored("private:index"), PullSecret: imagetest.User + ":" + imagetest.Password},
		hooks.Use{Image: stored("private:index"), PullSecret: imagetest.Token},
		hooks.Use{Image: stored("private:index@single"), PullSecret: imagetest.Token})
}

func (l imageLab) checkAgreesWithIronic(t *testing.T) {
	s := l.site(t)
	checker, err := hooks.NewImageChecker(nil, nil, l.registry.Client().Transport)
	must(t, err)
	uses := l.conductorCases()
	for i, use := range uses {
		s.addQuick(fmt.Sprint("h", i), "").Architecture = use.Architecture
	}
	s.converge()
	for i, use := range uses {
		use.Microversion = l.ironic.Microversion
		refusal, failure := checker.Check(t.Context(), use), deployUnchecked(s, s.hosts[i].name, use)
		t.Logf("%s\nIronic: %v\nthe check: %v", use.Image.URL, failure, refusal)
		if (refusal == nil) != (failure == nil) {
			t.Errorf("the check and Ironic disagree on %s", use.Image.URL)
		}
	}
}

// deployUnchecked deploys an available node as a person would, as far as the conductor takes it alone.
func deployUnchecked(s *site, name string, use hooks.Use) error {
	// That is Ironic's default for a live ISO, which the lab changes.
	info := object{"ramdisk_image_download_source": "local"}
	for _, field := range nodespec.Source(&use.Image) {
		if field.Value != nil {
			info[path.Base(field.Path)] = field.Value
		}
	}
	if use.PullSecret != "" {
		info["image_pull_secret"] = use.PullSecret
	}
	if use.Image.Format == inventory.LiveISO {
		s.person.patch(name, "/deploy_interface", "ramdisk")
	} else if strings.HasPrefix(use.Image.URL, "http") {
		info["image_type"] = "whole-disk"
	}
	s.person.patch(name, "/instance_info", info)
	if _, err := s.person.tryAPI(http.MethodPut, "/nodes/"+name+"/states/provision", object{"target": "active"}, nil); err != nil {
		return err
	}
	var n node
	eventually(s.t, name+" is past the conductor", func() bool {
		n = s.person.node(name)
		return slices.Contains([]string{"wait call-back", "active", "deploy failed"}, n.ProvisionState) && n.Reservation == ""
	})
	if n.ProvisionState == "deploy failed" {
		return errors.New(n.LastError)
	}
	return nil
}

func (l imageLab) hostStaysUp(t *testing.T) {
	s := l.site(t)
	h := s.addQuick("a", "v1.qcow2")
	s.converge()
	untouched := s.watch(h)
	h.Image = &inventory.Image{URL: l.web + "/get-only/os.img", Checksum: imagetest.Digest}
	s.grant()
	mentions(t, s.apply().expect("blocked image-unreachable", h).of(h).Message, "403", "HEAD")
	untouched()

	h.Image.URL = l.web + "/plain/os.img"
	s.converge()
	s.expectRunning(h, h.Image.URL)
}

func (l imageLab) redirectedImage(t *testing.T) {
	s := l.site(t)
	h := s.addQuick("a", "v1.qcow2")
	s.converge()
	h.Image = &inventory.Image{URL: l.web + "/302/latest.img", Checksum: l.web + "/SUMS"}
	s.grant()
	if l.ironic.Microversion < nodespec.RedirectsSince {
		untouched := s.watch(h)
		mentions(t, s.apply().expect("blocked image-unreachable", h).of(h).Message, "needs Ironic API 1.102")
		untouched()
		h.Image.URL = l.web + "/301/latest.img"
		s.grant()
	}
	s.converge()
	s.expectRunning(h, l.web+"/plain/os.img")
	if !s.person.node(h.name).Protected {
		t.Error("its node is not protected")
	}
	s.quiet()
}

func (l imageLab) privateRegistry(t *testing.T) {
	s := l.site(t)
	h := s.addQuick("a", "v1.qcow2")
	s.converge()
	s.proxy.forget()
	untouched := s.watch(h)
	h.Image = &inventory.Image{URL: l.registry.Image("private:index"), OCIAuthSecretName: "pull"}
	l.setLogin(s, "pull", imagetest.User, "not-the-password")
	if !l.hasRegistries() {
		mentions(t, s.apply().expect("blocked unsupported", h).of(h).Message, "needs Ironic API 1.96")
		untouched()
		return
	}
	s.grant()
	mentions(t, s.apply().expect("blocked image-unreachable", h).of(h).Message, "401")
	l.setLogin(s, "pull", imagetest.User, imagetest.Password)
	if l.ironic.Microversion < nodespec.RegistryUsersSince {
		mentions(t, s.apply().expect("blocked image-unreachable", h).of(h).Message, "needs Ironic API 1.105")
		l.setLogin(s, "pull", "", imagetest.Token)
	}
	untouched()
	s.converge()
	s.expectVerbs(h, "deleted", "active")
	s.quiet()
}

// schemes holds validate's lists to what Ironic's own validation says.
func (l imageLab) schemes(t *testing.T) {
	s := l.site(t)
	h := s.addQuick("a", "")
	s.converge()
	s.person.patch(h.name, "/deploy_interface", "ramdisk")
	for scheme, known := range map[string]bool{"https": true, "swift": false, "oci": l.hasRegistries(), "nfs": l.ironic.Release == lab.IronicNewest} {
		s.person.patch(h.name, "/instance_info", object{"boot_iso": scheme + "://127.0.0.1:1/os.iso"})
		var answer struct {
			Deploy struct {
				Result bool
				Reason string
			}
		}
		s.person.api(http.MethodGet, "/nodes/"+h.name+"/validate", nil, &answer)
		if answer.Deploy.Result != known || !known && !strings.Contains(answer.Deploy.Reason, "protocol "+scheme) {
			t.Errorf("of %s://, Ironic says %+v", scheme, answer.Deploy)
		}
	}
}

func (l imageLab) mustStayOn(t *testing.T) {
	s := l.site(t)
	disk, live := s.addQuick("disk", "v1.qcow2"), s.addQuick("live", "v1.iso")
	if l.ironic.Microversion < nodespec.DisablePowerOffSince {
		disk.DisablePowerOff = true
		mentions(t, s.apply().expect("blocked unsupported", disk).of(disk).Message, "needs Ironic API 1.95")
		return
	}
	s.converge()
	untouched := s.watch(disk, live)
	disk.DisablePowerOff, live.DisablePowerOff = true, true
	s.converge()
	disk.Image, live.Image = s.image("v2.qcow2"), s.image("v2.iso")
	r := s.apply()
	untouched()

	// What the agent has spared them.
	for _, h := range []*host{disk, live} {
		info := s.person.node(h.name).InstanceInfo
		s.person.patch(h.name, "/protected", false)
		if l.ironic.Release == lab.IronicNewest {
			s.person.provision(h.name, "deleted", "error")
			continue
		}
		s.person.provision(h.name, "deleted", "available")
		s.person.patch(h.name, "/instance_info", info)
		s.person.provision(h.name, "active", "deploy failed")
		mentions(t, s.person.node(h.name).LastError, "power state to power off")
	}
	r.expect("blocked unsupported", disk, live)
	mentions(t, r.of(disk).Message, "disablePowerOff")
}

func (l imageLab) autodetect(t *testing.T) {
	s := l.site(t)
	disk, live := s.addQuick("disk", "v1.qcow2"), s.addQuick("live", "v1.iso")
	for _, h := range s.hosts {
		h.Ironic.Interfaces = map[string]string{"deploy": "autodetect"}
	}
	if l.ironic.Release != lab.IronicNewest {
		mentions(t, s.apply().expect("blocked unsupported", disk, live).of(disk).Message, "autodetect is not enabled")
		return
	}
	s.converge()
	s.quiet()
	disk.Image = s.image("v2.qcow2")
	s.grant()
	s.converge()
	s.expectRunning(disk, disk.Image.URL)
	detected := []string{s.person.node(disk.name).DeployInterface, s.person.node(live.name).DeployInterface}
	if !slices.Equal(detected, []string{"direct", "ramdisk"}) {
		t.Errorf("Ironic chose %q", detected)
	}
}
