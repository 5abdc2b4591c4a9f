package redfish

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/metalsync/metalsync/drift"
)

// complaint is what the body of an error says. Its text is left whole, since cutting it could leave
// half a password where a whole one would be found and removed.
type complaint struct {
	// keys are the last parts of its message IDs, such as InsufficientPrivilege.
	keys               []string
	detail, resolution string
}

func complaintOf(body []byte) complaint {
	if doc, err := parseDocument(body); err == nil {
		return doc.complaint()
	}
	// A web server's page says no more than its status does.
	if text := strings.TrimSpace(string(body)); utf8.ValidString(text) && !strings.ContainsAny(text, "<{") {
		return complaint{detail: text}
	}
	return complaint{}
}

func (d document) complaint() (c complaint) {
	e := d.object("error")
	if e == nil {
		e = d
	}
	var firstID string
	for _, info := range append(e.objects("@Message.ExtendedInfo"), e.objects("Messages")...) {
		id := cmp.Or(info.scalar("MessageId"), info.scalar("MessageID")) // as iLO 4 spells it
		c.keys, firstID = append(c.keys, messageKey(id)), cmp.Or(firstID, id)
		if message := info.scalar("Message"); c.detail == "" && message != "" {
			c.detail, c.resolution = message, info.scalar("Resolution")
		}
	}
	c.keys = append(c.keys, messageKey(e.scalar("code")))
	c.detail = cmp.Or(c.detail, firstID, e.scalar("message"), e.scalar("code"), d.scalar("error"))
	return c
}

func messageKey(id string) string { return id[strings.LastIndexByte(id, '.')+1:] }

// words are the BMC's own, with its advice.
func (c complaint) words() string {
	if isFiller(c.resolution) {
		return c.detail
	}
	return c.detail + " " + c.resolution
}

// standardRefusals are those of DMTF's Base message registry, 1.22, that a read or a login can meet.
var standardRefusals = map[string]drift.Refusal{
	"LicenseRequired": drift.RefusalLicence,

	"ResourceNotFound": drift.RefusalNotOffered, "ResourceMissingAtURI": drift.RefusalNotOffered, "ServiceDisabled": drift.RefusalNotOffered,
	"ResourceInStandby": drift.RefusalPoweredOff, "ChassisPowerStateOnRequired": drift.RefusalPoweredOff,
	"InsufficientPrivilege": drift.RefusalPrivilege, "AccessForbidden": drift.RefusalPrivilege,

	"PasswordChangeRequired":      drift.RefusalPasswordChange,
	"AuthenticationTokenRequired": drift.RefusalSecondFactor, "OneTimePasscodeSent": drift.RefusalSecondFactor,
	"GenerateSecretKeyRequired": drift.RefusalSecondFactor,
	"SessionLimitExceeded":      drift.RefusalSessionLimit, "CreateLimitReachedForResource": drift.RefusalSessionLimit,

	"ServiceTemporarilyUnavailable": drift.RefusalBusy, "ServiceShuttingDown": drift.RefusalBusy, "ResourceInUse": drift.RefusalBusy,
	"ResourceExhaustion": drift.RefusalBusy, "OperationTimeout": drift.RefusalBusy,
	"InternalError": drift.RefusalFault, "ServiceInUnknownState": drift.RefusalFault,
}

// vendorRefusals are tried in turn on the keys and the text of other registries' messages. The
// standard has no message for a locked account.
var vendorRefusals = []struct {
	words   *regexp.Regexp
	refusal drift.Refusal
}{
	{regexp.MustCompile(`(?i)licen[cs]`), drift.RefusalLicence},
	{regexp.MustCompile(`(?i)(account|user).{0,40}locked|lock(ed)? ?out|LoginAttemptDelayed|(too many|maximum).{0,30}(attempts|failures|failed)`), drift.RefusalLocked},
	{regexp.MustCompile(`(?i)password.{0,30}(expired|must be changed|change ?(is )?required)`), drift.RefusalPasswordChange},
	{regexp.MustCompile(`(?i)(maximum|too many).{0,40}sessions|session.{0,40}(limit|maximum)`), drift.RefusalSessionLimit},
	{regexp.MustCompile(`(?i)not ?ready|initiali[sz]ing|is starting|is busy`), drift.RefusalBusy},
}

var blamesPassword = regexp.MustCompile(`(?i)password|credential`)

// refusal prefers what an answer says to its status, which BMCs choose freely.
func (e *statusError) refusal() drift.Refusal {
	var standard drift.Refusal
	for _, key := range e.keys {
		standard = cmp.Or(standard, standardRefusals[key])
	}
	// Vendors send these general ones along with a cause of their own.
	if standard != "" && standard != drift.RefusalPrivilege && standard != drift.RefusalFault {
		return standard
	}
	said := strings.Join(e.keys, " ") + " " + e.detail
	for _, vendor := range vendorRefusals {
		// Words that leave it open whether the password was wrong must count as a failed login.
		if vendor.words.MatchString(said) && (vendor.refusal != drift.RefusalSessionLimit || !blamesPassword.MatchString(said)) {
			return vendor.refusal
		}
	}
	if e.code == http.StatusUnauthorized {
		// Some BMCs call a wrong password a lack of privilege.
		return ""
	}
	return cmp.Or(standard, refusalOfStatus(e.code))
}

func refusalOfStatus(code int) drift.Refusal {
	switch code {
	case http.StatusPaymentRequired:
		return drift.RefusalLicence
	case http.StatusForbidden:
		return drift.RefusalPrivilege
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusGone, http.StatusNotImplemented:
		return drift.RefusalNotOffered
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return drift.RefusalBusy
	case http.StatusInternalServerError:
		return drift.RefusalFault
	}
	return ""
}

// judgesPassword reports whether a BMC may have counted a login as failed. One that names such a
// cause has taken the password, or has not looked at it.
func (e *statusError) judgesPassword() bool {
	r := e.refusal()
	return r != drift.RefusalLicence && r != drift.RefusalPasswordChange && r != drift.RefusalSessionLimit
}

// memberError is the failure of something that a collection lists. It never means that the whole is absent.
type memberError struct{ error }

func (e memberError) Unwrap() error { return e.error }

func ofMember(err error) error {
	if err == nil {
		return nil
	}
	return memberError{err}
}

func refusalOf(err error) drift.Refusal {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Refusal
	}
	answer, answered := errors.AsType[*statusError](err)
	_, isMember := errors.AsType[memberError](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return drift.RefusalSlow
	case !answered:
		return ""
	case isMember && answer.refusal() == drift.RefusalNotOffered:
		return drift.RefusalMissingMember
	}
	return answer.refusal()
}
