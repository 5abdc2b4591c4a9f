// Package machines drives the built binary against Ironic 29 and virtual machines that boot the
// real ramdisk, and judges it by the bytes on their disks and by what their guests print. Its
// tests carry the build tags e2e and machines, and "make e2e-machines" runs them.
//
// A boot of the ramdisk costs about a minute of a core, so each test tells several stories about
// one machine. METALSYNC_BIN names a binary to test instead of building one.
package machines
