#!/bin/sh
# Start OpenIPMI's simulator as one BMC on UDP 127.0.0.1:PORT, state in DIR.
#
#   ipmi-up.sh DIR PORT USER PASSWORD     runs in the foreground
#
# The machine is two files: DIR/power (0 or 1) and DIR/boot. Each change that comes over IPMI is
# a line of DIR/changes.
set -eu
[ $# -eq 4 ] || { echo "usage: $0 DIR PORT USER PASSWORD" >&2; exit 2; }
mkdir -p "$1/saved"
dir=$(cd "$1" && pwd)
[ -e "$dir/power" ] || echo 0 >"$dir/power"
[ -e "$dir/boot" ] || echo default >"$dir/boot"
touch "$dir/changes"

# The simulator calls this with "get NAME..." or "set NAME VALUE...".
cat >"$dir/chassis" <<'SH'
#!/bin/sh
cd "$(dirname "$0")" || exit
verb=$1
shift
while [ $# -gt 0 ]; do
    if [ "$verb" = get ]; then
        echo "$1:$(cat "$1")"
    else
        echo "$1 $2" >>changes
        case $1 in
        power|boot) echo "$2" >new && mv new "$1" ;;
        shutdown) echo 0 >new && mv new power ;;
        esac
        shift
    fi
    shift
done
SH
chmod +x "$dir/chassis"

cat >"$dir/lan.conf" <<CONF
name "lab"
set_working_mc 0x20
startlan 1
  addr 127.0.0.1 $2
  priv_limit admin
  allowed_auths_callback md5
  allowed_auths_user md5
  allowed_auths_operator md5
  allowed_auths_admin md5
  guid $(printf %032x "$2")
endlan
chassis_control "$dir/chassis"
user 2 true "$3" "$4" admin 32 md5
CONF
cat >"$dir/bmc.emu" <<'EMU'
mc_setbmc 0x20
mc_add 0x20 0 no-device-sdrs 1 1 0 0x9f 0 1
mc_enable 0x20
EMU

# -p: take the account from lan.conf each time, not from what an earlier run saved.
exec ipmi_sim -n -p -c "$dir/lan.conf" -f "$dir/bmc.emu" -s "$dir/saved"
