//go:build linux

package machines

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/metalsync/metalsync/internal/sim"
)

const firmwareDir = "/usr/share/OVMF"

// qemu is one boot of a machine. It ends at a reboot too, so that each boot obeys the override of its time.
type qemu struct {
	cmd     *exec.Cmd
	monitor io.Writer
	// events is what the monitor printed. It may be read once ended is closed.
	events bytes.Buffer
	ended  chan struct{}
}

func startQEMU(dir string, args []string) (*qemu, error) {
	q := &qemu{cmd: exec.Command("qemu-system-x86_64", args...), ended: make(chan struct{})}
	q.cmd.Dir, q.cmd.Stdout, q.cmd.Stderr = dir, &q.events, os.Stderr
	// A test that panics runs no cleanup, and an interrupt at a terminal is not meant for the machines.
	// Linux also shares the CPU between sessions, so a machine does not slow Ironic down, nor the other way round.
	q.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setsid: true}
	var err error
	if q.monitor, err = q.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := q.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = q.cmd.Wait()
		close(q.ended)
	}()
	q.tell(`{"execute": "qmp_capabilities"}`)
	return q, nil
}

// tell fails only if QEMU has just ended, which ended shows.
func (q *qemu) tell(command string) { _, _ = fmt.Fprintln(q.monitor, command) }

func (q *qemu) pressPowerButton() { q.tell(`{"execute": "system_powerdown"}`) }

func (q *qemu) pause() { q.tell(`{"execute": "stop"}`) }

func (q *qemu) eject() { q.tell(`{"execute": "eject", "arguments": {"id": "cd", "force": true}}`) }

func (q *qemu) kill() {
	_ = q.cmd.Process.Kill()
	<-q.ended
}

// waitForReboot returns when QEMU has ended, and reports whether that was for a reboot.
func (q *qemu) waitForReboot() bool {
	<-q.ended
	return strings.Contains(q.events.String(), "guest-reset")
}

// arguments describes the hardware. Paths are relative to the machine's directory.
func (m *Machine) arguments(fromCD bool) []string {
	s := m.bmc.State()
	text := fmt.Sprintf(`-nodefaults -display none -no-reboot -qmp stdio
		-machine q35,sata=off,smm=off -accel tcg -cpu qemu64,+rdrand -m %dG
		-uuid %s -smbios type=1,manufacturer=%s,product=%s,serial=%s
		-drive if=pflash,format=raw,readonly=on,file=%s/OVMF_CODE.fd
		-drive if=pflash,format=raw,file=%s -boot menu=on,splash-time=0
		-chardev file,id=console,path=%s,append=on -serial chardev:console
		-netdev tap,id=net,ifname=%s,script=no,downscript=no
		-device virtio-net-pci,netdev=net,mac=%s,romfile=
		-device virtio-scsi-pci`,
		s.MemoryGiB, s.UUID, s.Manufacturer, s.Model, s.Serial, firmwareDir, nvramFile, consoleFile, m.Name, m.MAC)
	// One target with several LUNs: OVMF 2022.11 finds no disk on a second target.
	for lun, d := range m.slots {
		text += fmt.Sprintf(`
			-drive if=none,id=disk%[1]d,format=raw,cache=unsafe,detect-zeroes=unmap,discard=unmap,file=%[2]s
			-device scsi-hd,drive=disk%[1]d,scsi-id=0,lun=%[1]d,serial=%[3]s,wwn=0x%[4]s`, lun, d.file, d.Serial, sim.WWN(d.Serial))
		if fromCD {
			// OVMF forgets a disk that a boot order leaves out, and later prefers its shell to it.
			text += fmt.Sprint(",bootindex=", lun+1)
		}
	}
	text += fmt.Sprint(" -device scsi-cd,id=cd,scsi-id=0,lun=", len(m.slots))
	// Other boots get an empty tray and no order, so that the firmware follows its own entries.
	if fromCD {
		text += ",drive=iso,bootindex=0 -drive if=none,id=iso,format=raw,readonly=on,file=" + isoFile
	}
	args := strings.Fields(text)
	if fromCD {
		args = append(args, "-device", fmt.Sprint("scsi-cd,drive=agent,scsi-id=0,lun=", len(m.slots)+1),
			"-drive", "if=none,id=agent,format=raw,readonly=on,file="+strings.ReplaceAll(agentRoot(), ",", ",,"))
	}
	return args
}
