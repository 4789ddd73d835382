# shellcheck shell=bash disable=SC2016
# Where no seal can be made, nothing runs. `status` and `doctor` tell of the one that is.

without_namespaces() { unshare -Ur sh -c 'echo 0 >/proc/sys/user/max_user_namespaces; exec "$@"' sh "$@"; }

person() {
  project app
  exits 78 without_namespaces ceiling run -- touch ran
  says user.max_user_namespaces
  says --no-seal
  absent ran
  exits 0 without_namespaces ceiling run --no-seal -- true
  CEILING_SEAL=off exits 0 without_namespaces ceiling run -- true
  CEILING_SEAL=of exits 78 ceiling run -- true

  # Ubuntu's switch, in a /proc/sys/kernel of the test's own.
  exits 78 unshare -Urm sh -c 'mount -t tmpfs none /proc/sys/kernel
    echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns; ceiling run -- true'
  says 'ceiling apparmor | sudo tee /etc/apparmor.d/ceiling'
  exits 0 ceiling apparmor
  says /opt/bin/ceiling

  mkdir -p ~/.kube ~/.config/ceiling
  touch ~/.kube/config
  echo API_TOKEN=ghp_0123456789abcdefghijABCDEFGHIJ012345 >.env
  exits 0 agent 'ceiling status'
  says "$PWD"
  says 'ceiling exec --outside'
  printf '\xef\xbb\xbflend = ["docker"]\r\n' >~/.config/ceiling/policy.toml
  exits 0 agent 'ceiling doctor'
  says docker
  says .env
  never_says ghp_0123
  exits 78 agent --lend nothing-known true
  echo 'seal = false' >~/.config/ceiling/policy.toml
  exits 0 agent 'test -e ~/.kube/config'
}
