package config

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // the container image has no zone files

	"github.com/robfig/cron/v3"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

// Schedule is a cron expression. It is in UTC unless it, or its window, names a zone.
type Schedule struct {
	text  string
	times cron.Schedule
}

// UnmarshalText only keeps the text. Parse compiles it, once it knows the time zone.
func (s *Schedule) UnmarshalText(text []byte) error {
	s.text = strings.Join(strings.Fields(string(text)), " ")
	return nil
}

func (s Schedule) String() string { return s.text }

// Next returns the first scheduled time after t.
func (s Schedule) Next(t time.Time) time.Time { return s.times.Next(t) }

// Window is a recurring time in which disruptive work may start.
type Window struct {
	Schedule Schedule      `json:"schedule"`
	Duration time.Duration `json:"duration"`
	TimeZone string        `json:"timeZone"`
}

// Open reports whether now is at or after an opening, and less than Duration after it.
func (w Window) Open(now time.Time) bool {
	start := w.Schedule.Next(now.Add(-w.Duration))
	return !start.IsZero() && !start.After(now)
}

// Next returns the first opening after now, whether or not the window is open.
func (w Window) Next(now time.Time) time.Time { return w.Schedule.Next(now) }

// compile handles zones and intervals itself. The library panics on a zone with nothing after it,
// and turns an interval that it cannot keep into another.
func (s *Schedule) compile(zone *time.Location) (err error) {
	text := s.text
	if strings.HasPrefix(text, "CRON_TZ=") || strings.HasPrefix(text, "TZ=") {
		setting, rest, _ := strings.Cut(text, " ")
		_, name, _ := strings.Cut(setting, "=")
		text = rest
		if zone, err = loadZone(name); err != nil {
			return err
		}
	}
	text = strings.ToLower(text)
	if interval, isInterval := strings.CutPrefix(text, "@every"); isInterval {
		s.times, err = parseInterval(interval)
	} else {
		s.times, err = parseCalendar(text, zone)
	}
	return err
}

func parseInterval(text string) (cron.Schedule, error) {
	interval, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil || interval < time.Second || interval%time.Second != 0 {
		return nil, errors.New("@every takes whole seconds, minutes or hours, such as 30s, 5m or 24h")
	}
	return cron.Every(interval), nil
}

var descriptors = []string{"@hourly", "@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually"}

func parseCalendar(text string, zone *time.Location) (cron.Schedule, error) {
	if !strings.HasPrefix(text, "@") {
		if err := checkFields(strings.Fields(text)); err != nil {
			return nil, err
		}
	}
	parsed, err := cron.ParseStandard(text)
	spec, ok := parsed.(*cron.SpecSchedule)
	if err != nil || !ok {
		return nil, errors.New("expected @every, or one of " + strings.Join(descriptors, ", ") + yamldoc.Suggest(text, descriptors))
	}
	// The library looks five years ahead, which always takes in a 29 February.
	if spec.Next(time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, errors.New("this date never comes; check the day and the month")
	}
	spec.Location = zone
	return spec, nil
}

var (
	cronFields = []struct {
		name, values string
		count        int
	}{
		{"minute", "0 to 59", 60},
		{"hour", "0 to 23", 24},
		{"day", "1 to 31", 31},
		{"month", "1 to 12 or JAN to DEC", 12},
		{"weekday", "0 to 6 or SUN to SAT, where Sunday is 0", 7},
	}
	// The library passes over an empty item, and the end of a range that starts with a star.
	cronItem = regexp.MustCompile(`^(?:[*?]|\w+(?:-\w+)?)(?:/(\d+))?$`)
)

// checkFields tries each field on its own, so that the message can name it.
func checkFields(fields []string) error {
	if len(fields) != len(cronFields) {
		return fmt.Errorf(`expected five fields (minute hour day month weekday) such as "*/5 * * * *", or "@every 30s"; found %d`, len(fields))
	}
	for i, field := range cronFields {
		alone := []string{"*", "*", "*", "*", "*"}
		alone[i] = fields[i]
		_, err := cron.ParseStandard(strings.Join(alone, " "))
		for part := range strings.SplitSeq(fields[i], ",") {
			match := cronItem.FindStringSubmatch(part)
			if err != nil || match == nil {
				return fmt.Errorf("the %s must be %s, in lists, steps or ranges that run upwards", field.name, field.values)
			}
			if step, _ := strconv.Atoi(match[1]); step > field.count {
				return fmt.Errorf("the %s's step is over %d, and a step does not carry into the next field", field.name, field.count)
			}
		}
	}
	return nil
}

// loadZone gives UTC for an empty name, and beside an error.
func loadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	// "Local" would differ between a leader and its standby.
	if err != nil || name == "Local" {
		return time.UTC, errors.New("unknown time zone; expected a name such as Europe/London or UTC")
	}
	return zone, nil
}
