//go:build linux

package machines

import (
	"os"
	"regexp"
	"strings"
)

// The firmware's escape codes may come before a line.
var labLine = regexp.MustCompile(`LAB ([^\r\n]*)\r?\n`)

// Console returns all that the serial port has printed since the last power-on.
func (m *Machine) Console() (string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	text, err := os.ReadFile(m.path(consoleFile))
	if err != nil {
		return "", err
	}
	return strings.ToValidUTF8(string(text[m.consoleStart:]), ""), nil
}

// Said returns the lines that images/guest-init or images/agent-init has printed since the last
// power-on, such as "guest image a" and "guest ready".
func (m *Machine) Said() ([]string, error) {
	text, err := m.Console()
	return Lines(text), err
}

// Lines picks such lines from a console's text.
func Lines(console string) (lines []string) {
	for _, match := range labLine.FindAllStringSubmatch(console, -1) {
		lines = append(lines, match[1])
	}
	return lines
}

// ConsoleLog returns what the serial port has printed in all boots.
func (m *Machine) ConsoleLog() string {
	text, _ := os.ReadFile(m.path(consoleFile)) // what cannot be read has said nothing
	return string(text)
}
