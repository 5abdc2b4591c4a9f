#!/bin/sh
# Build a Debian tree, or add the packages that it lacks. Needs root, debootstrap and eatmydata.
#
#   debian-tree.sh SUITE DIR PACKAGE...
#
# A tree of sid is also brought up to date. DIR/lab.done exists while the tree is fit for use.
set -eu
[ $# -gt 2 ] || { echo "usage: $0 SUITE DIR PACKAGE..." >&2; exit 2; }
here=$(cd "$(dirname "$0")" && pwd)
suite=$1
mkdir -p "$2"
tree=$(cd "$2" && pwd)
shift 2
export DEBIAN_FRONTEND=noninteractive LC_ALL=C.UTF-8 PATH="$PATH:/usr/sbin:/sbin"

exec 9>"$tree.lock"
flock 9

states=$(dpkg-query --admindir="$tree/var/lib/dpkg" -W -f '${db:Status-Status}\n' "$@" 2>&1 | sort -u)
if [ -e "$tree/lab.done" ] && [ "$states" = installed ] && [ "$suite" != sid ]; then
    exit 0
fi
rm -f "$tree/lab.done"

# The archives are those of this machine's apt.
archive() {
    # shellcheck disable=SC2016 # apt expands it
    apt-get indextargets --format '$(REPO_URI)' "Label: $1" | head -n 1
}

if [ ! -e "$tree/base.done" ]; then
    mirror=$(archive Debian)
    security=$(archive Debian-Security)
    # With no mirror, debootstrap chooses one.
    eatmydata debootstrap --variant=minbase --include=eatmydata,ca-certificates "$suite" "$tree" ${mirror:+"$mirror"}
    if [ -n "$security" ] && [ "$suite" != sid ]; then
        echo "deb $security $suite-security main" >>"$tree/etc/apt/sources.list"
    fi
    : >"$tree/base.done"
fi

printf '#!/bin/sh\nexit 101\n' >"$tree/usr/sbin/policy-rc.d"
chmod +x "$tree/usr/sbin/policy-rc.d"
printf 'path-exclude /usr/share/%s/*\n' doc man locale >"$tree/etc/dpkg/dpkg.cfg.d/lab"
printf '127.0.0.1 localhost %s\n' "$(uname -n)" >"$tree/etc/hosts"
{
    echo 'Acquire::Languages "none";'
    echo 'Acquire::Retries "3";'
    # The archives are this machine's, so they are reached and judged by this machine's settings.
    apt-config dump | grep -iE '^Acquire::(https?::Proxy|Check-Valid-Until|Check-Date)' || true
} >"$tree/etc/apt/apt.conf.d/lab"

sh "$here/in-tree.sh" "$tree" '' eatmydata sh -ec '
dpkg --configure -a
apt-get -qq update
apt-get -qq dist-upgrade
apt-get -qq install --no-install-recommends "$@"
apt-get clean' sh "$@"
echo "$@" >"$tree/lab.done"
