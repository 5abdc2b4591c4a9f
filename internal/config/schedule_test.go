package config

import (
	"testing"
	"time"
)

func at(t *testing.T, text string) time.Time {
	t.Helper()
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestScheduleIgnoresTheZoneOfTheClock(t *testing.T) {
	now := at(t, "2027-07-01T19:02:10+09:00")
	for schedule, want := range map[string]string{
		"*/5 * * * *":                      "2027-07-01T10:05:00Z",
		"@every 1m 30s":                    "2027-07-01T10:03:40Z",
		"@Daily":                           "2027-07-02T00:00:00Z",
		"0\t6  * *  SUN":                   "2027-07-04T06:00:00Z",
		"0 0 29 2 *":                       "2028-02-29T00:00:00Z",
		"CRON_TZ=Europe/London 0 12 * * *": "2027-07-01T11:00:00Z",
	} {
		if got := mustParse(t, with("schedule: '"+schedule+"'")).Schedule.Next(now); !got.Equal(at(t, want)) {
			t.Errorf("%s: got %s, want %s", schedule, got, want)
		}
	}
}

func TestWindow(t *testing.T) {
	window := mustParse(t, with("rollout: {windows: [{schedule: '0 22 * * SAT', duration: 6h, timeZone: Europe/London}]}")).Rollout.Windows[0]
	for _, c := range []struct {
		now  string
		open bool
		next string
	}{
		{"2027-07-03T20:59:59.9Z", false, "2027-07-03T21:00:00Z"},
		{"2027-07-03T21:00:00Z", true, "2027-07-10T21:00:00Z"},
		{"2027-07-04T02:59:59.9Z", true, "2027-07-10T21:00:00Z"},
		{"2027-07-04T03:00:00Z", false, "2027-07-10T21:00:00Z"},
		// The clocks go forward during this night, and the window still lasts six hours.
		{"2027-03-28T03:59:00Z", true, "2027-04-03T21:00:00Z"},
		{"2027-03-28T04:00:00Z", false, "2027-04-03T21:00:00Z"},
	} {
		now := at(t, c.now)
		if open, next := window.Open(now), window.Next(now); open != c.open || !next.Equal(at(t, c.next)) {
			t.Errorf("at %s: open is %t and the next is %s", c.now, open, next)
		}
	}
}

func FuzzSchedule(f *testing.F) {
	for _, seed := range []string{"1-5/2,9 * ? jan mon", "TZ=Asia/Tokyo @every 1h", "@weekly"} {
		f.Add(seed)
	}
	now := time.Date(2027, time.March, 1, 0, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, text string) {
		var s Schedule
		if s.UnmarshalText([]byte(text)) == nil && s.compile(time.UTC) == nil && !s.Next(now).After(now) {
			t.Fatalf("%q is accepted and never comes", text)
		}
	})
}
