package journal

import (
	"encoding/json"
	"reflect"
	"testing"
)

// everyField is a record in which nothing is zero, as the files hold it.
const everyField = `{"file":"f","labels":{"rack":"1"},"bmc":{"endpoint":"b:443"},"identity":{"serial":"S"},"macs":["m"],` +
	`"parts":{"for":"k","health":"Critical","since":"2030-01-16T00:00:00Z","incomplete":true,"failed":[{"kind":"memory","slot":"A1"}],` +
	`"log":[{"message":"m"}],"drives":"0\tD","disks":"1 x 480 GB","bmc":"1","cards":"2"},"bootMAC":"m",` +
	`"node":"n","owned":true,"lost":true,"wasActive":true,"provided":true,"ports":[{"mac":"m"}],"properties":{"cpus":"2"},` +
	`"replaced":{"m":"n"},"cabling":{"at":"2030-01-16T00:00:00Z","neighbours":[{"mac":"m","switch":"s","switchID":"i","port":"p","portDescription":"d"}],"retry":"1","waived":true},` +
	`"clock":{"state":"active"},"disks":{"wipeOwed":true},"approval":{"token":"t","commit":"c","pullRequest":1,"url":"u","author":"a","commenter":"b","approvers":["c"]},"pin":"p","badPin":"q","rewound":true,"seenOffInUse":true,"nameless":true,"leftOff":true,` +
	`"powerUnsynced":true,"rival":"w","blindSince":"2030-01-01T00:00:00Z","stopNeedsGrant":true,` +
	`"rescued":true,"recovery":{"incident":"2030-01-16T00:00:00Z","at":"2030-01-17T00:00:00Z","ended":true,"failure":"f"},` +
	`"outage":{"change":"c","since":"2030-01-02T00:00:00Z","drained":true,"acted":true,"healthy":true,"failed":true},"drained":true,"completed":"d",` +
	`"turns":[{"change":"d","since":"2030-01-13T00:00:00Z","back":"2030-01-14T00:00:00Z","acted":true,"follower":true,` +
	`"checked":"2030-01-15T00:00:00Z","on":true,"faults":["Warning"],"failure":"f","retry":"2"}],` +
	`"pending":{"action":"deploy","risk":"safe","stage":"s","trying":"t","at":"2030-01-03T00:00:00Z","expires":"2030-01-04T00:00:00Z"},` +
	`"did":"1","didWork":"2","staged":"3","softFailed":true,"trouble":{"for":"4","failures":{"s":1}},"counted":"5",` +
	`"busy":{"since":"2030-01-05T00:00:00Z","until":"2030-01-06T00:00:00Z","message":"6"},"repairs":{"for":"7","counts":{"8":1},"last":"2030-01-07T00:00:00Z"},` +
	`"confirmed":"9","relogin":true,"faulted":true,"inspection":{"owed":true,"asked":true,"token":"i","after":"2030-01-08T00:00:00Z"},` +
	`"primed":true,"reboot":"r","served":["v"],"raid":"a","flashed":{"bios":"u"},` +
	`"burnIn":{"result":"failed","at":"2030-01-16T00:00:00Z","cause":"c","retry":"1"},` +
	`"erasureCheck":{"method":"full","drives":"d","expected":[{"slot":"1","serial":"s","bytes":1,"volumes":[{"number":1,"bytes":1}],"outOfReach":true}],"earlier":{"found":"f"},"overwrite":"o","formats":true,"doubt":"d",` +
	`"inspectedAt":"2030-01-16T00:00:00Z","comparison":{"found":"f","missing":[{"slot":"1"}],"why":"w","otherKinds":true}},"received":"2030-01-09T00:00:00Z","formerNode":"o",` +
	`"inherited":true,"instance":"i","fingerprint":"f","intrusion":{"at":"2030-01-12T00:00:00Z","fields":["name"],"retry":"1"},"tenant":true,"recalled":true,` +
	`"ended":{"host":"h","state":"retired","erased":"e","power":"off","at":"2030-01-10T00:00:00Z"},` +
	`"past":[{"host":"h","state":"released","erased":"e","power":"on","at":"2030-01-11T00:00:00Z"}]}`

func TestARecordIsWrittenAsItWasRead(t *testing.T) {
	const outage = `{"outage":{"change":"c","since":"2030-01-02T00:00:00Z"`
	for _, text := range []string{
		everyField, `{}`, `{"lost":true}`, `{"inspection":{"owed":true}}`, outage + `}}`, outage + `,"drained":true}}`,
	} {
		var read stored
		if err := json.Unmarshal([]byte(text), &read); err != nil {
			t.Fatal(err)
		}
		if written, err := json.Marshal(toStored(new(read.record()))); err != nil || string(written) != text {
			t.Errorf("read\n%s\nand wrote\n%s (%v)", text, written, err)
		}
		if text == everyField {
			requireFilled(t, "Record", reflect.ValueOf(read.record()))
		}
	}
}

// requireFilled finds a field that the format does not hold. A struct with tags is stored as it is.
func requireFilled(t *testing.T, name string, v reflect.Value) {
	if v.IsZero() {
		t.Errorf("%s is not stored", name)
	} else if v = reflect.Indirect(v); v.Kind() == reflect.Struct && v.Type().Field(0).IsExported() && v.Type().Field(0).Tag == "" {
		for field, value := range v.Fields() {
			requireFilled(t, name+"."+field.Name, value)
		}
	}
}
