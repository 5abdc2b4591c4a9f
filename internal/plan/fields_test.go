package plan

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/inventory"
)

// bearsOnLoss says of each host field whether a grant made before a change to it still fits. An
// entry stands for all the fields below it. Whoever adds a field must decide: if it can change
// which disks are written, it belongs in the request that the kernel prices, or in the claim.
var bearsOnLoss = map[string]bool{
	"State": true, "Online": true, "ExternallyProvisioned": true, "Reimage": true, "AutomatedCleaningMode": true,
	"Image.Checksum": true, "Image.Format": true, "CustomDeploy": true, "DeploySteps": true, "RootDeviceHints": true, "RAID": true,
	// The deploy interface, root_device and skip_block_devices.
	"Ironic.Interfaces": true, "Ironic.Properties": true,

	// Only a retirement and a full reimage use the first, and only an empty machine gets the second.
	"Erase": false, "UnconfirmedDrives": false, "BurnIn": false,
	// With a digest, the URL only says where the image is.
	"Image.URL": false, "Image.ChecksumType": false, "Image.OCIAuthSecretName": false,
	// These are written to the root disk along with the image.
	"UserData": false, "NetworkData": false, "MetaData": false, "Network": false, "Vars": false,
	// The machine is named by what its BMC says, which these are checked against.
	"BMC": false, "BootMACAddress": false, "Expect": false,
	// These set how the machine boots, and no step for them touches a disk.
	"BootMode": false, "Architecture": false, "DisablePowerOff": false, "PreprovisioningNetworkDataName": false,
	"InspectionMode": false, "BIOS": false, "FirmwareVersions": false, "Rescue": false,
	"Profile": false, "Description": false, "Reason": false, "TakeOver": false, "Hold": false, "Retry": false, "Reboot": false, "Reinspect": false,
	// Only traits in instance_info bring deploy templates in, and we set none there.
	"Ironic.Traits": false, "Ironic.ResourceClass": false, "Ironic.ConductorGroup": false, "Ironic.Shard": false, "Ironic.Driver": false,
	"Ironic.Owner": false, "Ironic.Lessee": false,
}

// otherValues are for the fields in which not just any value means something.
var otherValues = map[string]any{
	"State": inventory.Retired, "Image.Format": inventory.LiveISO, "Ironic.Interfaces": map[string]string{"deploy": "ramdisk"},
	"Ironic.Properties": map[string]any{"root_device": map[string]any{"serial": "D"}}, "Ironic.Driver": "other",
}

func TestEveryHostFieldSaysHowItBearsOnLoss(t *testing.T) {
	granted := tokenFor(deployed())
	var walk func(prefix string, of reflect.Type)
	walk = func(prefix string, of reflect.Type) {
		for field := range of.Fields() {
			path := prefix + field.Name
			bears, listed := bearsOnLoss[path]
			if inner := field.Type; !listed && hasEntryBelow(path) {
				if inner.Kind() == reflect.Pointer {
					inner = inner.Elem()
				}
				walk(path+".", inner)
				continue
			}
			s := deployed()
			value := reflect.ValueOf(s.Spec())
			for name := range strings.SplitSeq(path, ".") {
				value = reflect.Indirect(value).FieldByName(name)
			}
			if fill(value); otherValues[path] != nil {
				value.Set(reflect.ValueOf(otherValues[path]).Convert(value.Type()))
			}
			if voids := tokenFor(s) != granted; !listed || voids != bears {
				t.Errorf("say in bearsOnLoss how %s bears on loss: a change to it voids a grant: %t", path, voids)
			}
		}
	}
	walk("", reflect.TypeFor[inventory.Spec]())
}

func hasEntryBelow(path string) bool {
	for entry := range bearsOnLoss {
		if strings.HasPrefix(entry, path+".") {
			return true
		}
	}
	return false
}

// fill gives a value, and everything in it, other than its zero value. A *bool becomes false.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString("other")
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int:
		v.SetInt(7)
	case reflect.Pointer:
		if v.Set(reflect.New(v.Type().Elem())); v.Elem().Kind() != reflect.Bool {
			fill(v.Elem())
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		entry := reflect.New(v.Type().Elem()).Elem()
		if fill(entry); entry.Kind() == reflect.Interface {
			entry.Set(reflect.ValueOf("other"))
		}
		v.SetMapIndex(reflect.ValueOf("other"), entry)
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Type() != reflect.TypeFor[time.Time]() {
				fill(v.Field(i))
			}
		}
	}
}
