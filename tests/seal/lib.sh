# shellcheck shell=bash disable=SC2016
# What the tests of the seal share. `laptop` sources it before each.

trap 'echo "failed at ${BASH_SOURCE[0]}:$LINENO: $BASH_COMMAND" >&2' ERR

machine() { :; }

fail() {
  echo "line ${BASH_LINENO[-2]}: $*" >&2
  exit 1
}

# As root: puts programs that `.ci/install` has pinned on PATH.
use() {
  local program
  for program; do
    [[ -x /opt/tools/bin/$program ]] || fail "this test needs $program"
    ln -s "$(readlink "/opt/tools/bin/$program" | sed "s|^$TOOLS|/opt/tools|")" "/opt/bin/$program"
  done
}

sign_in() {
  git config --global user.name Pat
  git config --global user.email pat@example.invalid
  git config --global init.defaultBranch main
  ceiling agent add dev >/dev/null
  ceiling mode dev auto >/dev/null
}

# Makes ~/src/NAME, on `topic` and one commit ahead of `main`, and goes there. Its origin is ~/remotes/NAME.git.
project() {
  git init -q --bare ~/remotes/"$1".git
  git init -q ~/src/"$1"
  cd ~/src/"$1" || exit
  git remote add origin ~/remotes/"$1".git
  commit one
  git push -qu origin main
  git switch -qc topic
  commit two
}

commit() {
  echo "$1" >"$1"
  git add "$1"
  git commit -qm "$1"
}

# agent [OPTION...] LINE: runs a line in a seal.
agent() { timeout -k 5 300 ceiling run "${@:1:$#-1}" -- bash -ec "${*: -1}"; }

# exits STATUS COMMAND...: both of its streams are left in $said.
exits() {
  local status=0
  said=$("${@:2}" 2>&1) || status=$?
  [[ $status == "$1" || $1 == badly && $status != 0 ]] || fail "$status, not $1: ${*:2}: $said"
}

# says TEXT: the last command that `exits` ran has printed it.
says() { [[ $said == *"$1"* ]] || fail "no \`$1\` in: $said"; }
never_says() { [[ $said != *"$1"* ]] || fail "\`$1\` in: $said"; }
same() { [[ $1 == "$2" ]] || fail "\`$1\` is not \`$2\`"; }
absent() { [[ ! -e $1 ]] || fail "$1 exists"; }

eventually() {
  local tries=0
  until "$@" >/dev/null 2>&1; do
    ((tries++ < 600)) || fail "never: $*"
    sleep 0.1
  done
}

nothing_waits() { same "$(ceiling pending --json)" '[]'; }

# waiting TYPE: prints the id of the one action that waits.
waiting() {
  same "$(ceiling pending --json | jq -r 'map(.actionType) | join(" ")')" "$1"
  ceiling pending --json | jq -r '.[0].id'
}

# held TYPE LINE: the line waits as one action of that type, which is then approved.
held() {
  local id
  exits "${3-75}" agent "$2"
  id=$(waiting "$1")
  exits 0 ceiling approve "$id"
}

# In a seal: renames DIR/FROM to DIR/TO, from a mount namespace in which it is no mount point.
rename_mount_point() {
  unshare -Urm bash -ec 'exec 3<"$1"; mount -t tmpfs none /tmp; mkdir /tmp/{old,usr,proc}; cd /tmp
    mount --rbind /usr usr; mount --rbind /proc proc; cp -P /bin /lib* .
    /usr/sbin/pivot_root . old; umount -l /old; mv "/proc/self/fd/3/$2" "/proc/self/fd/3/$3"' bash "$@"
}
export -f rename_mount_point
