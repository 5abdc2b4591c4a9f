package lab

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// clockTick is the unit of the times in /proc.
const clockTick = 10 * time.Millisecond

// cpu adds up the user and system time of the server's process group, which holds the API's workers.
func (s *server) cpu() (used time.Duration) {
	if s.process == nil {
		return 0
	}
	// These count from the field after the command's name, which may have spaces.
	const group, firstTime, lastTime = 2, 11, 14
	files, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, file := range files {
		// A process may have ended by now.
		stat, _ := os.ReadFile(file)
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if len(fields) <= lastTime || fields[group] != strconv.Itoa(s.process.Pid) {
			continue
		}
		for _, field := range fields[firstTime : lastTime+1] {
			ticks, _ := strconv.Atoi(field)
			used += time.Duration(ticks) * clockTick
		}
	}
	return used
}
