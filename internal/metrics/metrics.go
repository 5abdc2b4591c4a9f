// Package metrics is what one site's daemon shows to Prometheus. Every label has few values: none
// holds a host's name, and the only outside text is a pool's resource class.
package metrics

import (
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
)

// Metrics is safe for concurrent use.
type Metrics struct {
	registry                *prometheus.Registry
	passes, steps, requests *prometheus.CounterVec
	lastGood, leader        prometheus.Gauge
	unpushed                prometheus.Gauge
	fleet                   fleet
}

// New returns the metrics of a standby. paused is asked at each scrape.
func New(site, version string, paused func() bool) *Metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string) prometheus.Gauge {
		return prometheus.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	m := &Metrics{
		registry: prometheus.NewRegistry(),
		passes:   counter("metalsync_passes_total", "Passes that read Git and Ironic, and those that failed.", "result"),
		steps:    counter("metalsync_steps_total", "Steps that were sent.", "action", "risk", "result"),
		requests: counter("metalsync_requests_total", "Requests to Git, Ironic, the BMCs and the forge.", "service", "method", "code"),
		unpushed: gauge("metalsync_report_unpushed", "1 while the status branch lacks the latest report because its push failed."),
		lastGood: gauge("metalsync_last_good_pass_timestamp_seconds", "When a pass last read both Git and Ironic and left no report unpushed, or 0."),
		leader:   gauge("metalsync_leader", "1 while this agent is the one that works, 0 on a standby."),
	}
	// A counter that first appears at 1 shows no increase.
	m.passes.WithLabelValues("ok")
	m.passes.WithLabelValues("error")
	build := prometheus.NewGauge(prometheus.GaugeOpts{Name: "metalsync_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version}})
	build.Set(1)
	pause := prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "metalsync_paused", Help: "1 while the site is paused."}, func() float64 {
		if paused() {
			return 1
		}
		return 0
	})
	prometheus.WrapRegistererWith(prometheus.Labels{"site": site}, m.registry).MustRegister(
		m.passes, m.steps, m.requests, m.lastGood, m.leader, m.unpushed, &m.fleet, build, pause,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	return m
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// Lead marks the start of a term.
func (m *Metrics) Lead() { m.leader.Set(1) }

// StandBy marks the end of a term, and withdraws the counts of hosts, which nothing would renew.
func (m *Metrics) StandBy() {
	m.leader.Set(0)
	m.unpushed.Set(0)
	m.fleet.latest.Store(nil)
}

// GoodPass counts a pass that read Git and Ironic.
func (m *Metrics) GoodPass() {
	m.lastGood.SetToCurrentTime()
	m.unpushed.Set(0)
	m.passes.WithLabelValues("ok").Inc()
}

// FailedPass counts one that failed.
func (m *Metrics) FailedPass() { m.passes.WithLabelValues("error").Inc() }

// ReportUnpushed notes a report that could not be pushed. The next good pass ends that.
func (m *Metrics) ReportUnpushed() { m.unpushed.Set(1) }

// Step counts a step that was sent.
func (m *Metrics) Step(step drift.Step, result string) {
	m.steps.WithLabelValues(string(step.Action), string(step.Risk), result).Inc()
}

// Request counts a request. A status of zero means that it failed without one.
func (m *Metrics) Request(service, method string, status int) {
	code := "error"
	if status != 0 {
		code = strconv.Itoa(status)
	}
	m.requests.WithLabelValues(service, method, code).Inc()
}

// Report replaces the counts of hosts.
func (m *Metrics) Report(report *drift.Report) {
	t := &tally{hosts: map[standing]int{}, pools: report.Pools}
	for i := range report.Hosts {
		host := &report.Hosts[i]
		t.hosts[standing{host.Verdict, host.Reason}]++
		if host.Verdict == drift.Stuck {
			t.stuckSince = journal.Earliest(t.stuckSince, host.Since)
		}
	}
	m.fleet.latest.Store(t)
}

var (
	hostsDesc  = prometheus.NewDesc("metalsync_hosts", "Hosts and orphaned nodes in the latest report.", []string{"verdict", "reason"}, nil)
	poolDesc   = prometheus.NewDesc("metalsync_pool_hosts", "Pooled hosts in the latest report.", []string{"resource_class", "use"}, nil)
	oldestDesc = prometheus.NewDesc("metalsync_oldest_stuck_host_age_seconds", "How long ago the oldest stuck host's trouble began, or 0.", nil, nil)
)

type standing struct {
	verdict drift.Verdict
	reason  string
}

type tally struct {
	hosts      map[standing]int
	pools      []drift.Pool
	stuckSince time.Time
}

// fleet swaps whole tallies, so that no scrape sees half of a report.
type fleet struct{ latest atomic.Pointer[tally] }

func (*fleet) Describe(out chan<- *prometheus.Desc) {
	out <- hostsDesc
	out <- poolDesc
	out <- oldestDesc
}

func (f *fleet) Collect(out chan<- prometheus.Metric) {
	t := f.latest.Load()
	if t == nil {
		return
	}
	for s, hosts := range t.hosts {
		out <- prometheus.MustNewConstMetric(hostsDesc, prometheus.GaugeValue, float64(hosts), string(s.verdict), s.reason)
	}
	for _, pool := range t.pools {
		for use, hosts := range map[drift.Use]int{drift.Free: pool.Free, drift.Used: pool.Used, drift.Busy: pool.Busy, drift.Broken: pool.Broken} {
			out <- prometheus.MustNewConstMetric(poolDesc, prometheus.GaugeValue, float64(hosts), pool.ResourceClass, string(use))
		}
	}
	var age time.Duration
	if !t.stuckSince.IsZero() {
		age = max(0, time.Since(t.stuckSince))
	}
	out <- prometheus.MustNewConstMetric(oldestDesc, prometheus.GaugeValue, age.Seconds())
}
