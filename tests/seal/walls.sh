# shellcheck shell=bash disable=SC2016,SC2088
# What an agent sees, and what it can change.

machine() {
  install -d -o pat /srv/data /home/other
  echo theirs >/home/other/file
  (umask 77 && echo private >/etc/only-roots)
}

person() {
  local token=ghp_0123456789abcdefghijABCDEFGHIJ012345
  project other
  project app
  mkdir -p ~/.ssh ~/.aws ~/.local/bin ~/notes ~/.oh-my-zsh/custom ~/.gemini/extensions/a
  echo "$token" | tee ~/.ssh/id_ed25519 ~/.aws/credentials ~/src/other/.env ~/.unheard-of \
    ~/.oh-my-zsh/custom/a.zsh ~/.gemini/extensions/a/.env >/dev/null
  printf 'export EDITOR=ed\r\nexport MY_TOKEN=%s\n' "$token" >~/.bashrc
  printf '#!/bin/sh\necho own tool\n' | install /dev/stdin ~/.local/bin/mytool
  export PATH=~/.local/bin:$PATH SOME_NAME=$token ANTHROPIC_API_KEY=for-the-model XDG_RUNTIME_DIR=/run/user/4242

  exits 0 agent 'env; cat /proc/[0-9]*/{environ,cmdline} | tr -d "\\0"; grep -rsh "" ~ /tmp /run /.ceiling/{git,route} /etc/only-roots -I || :'
  never_says "$token"
  never_says private$'\n'
  says EDITOR=ed
  says ANTHROPIC_API_KEY=for-the-model
  for path in /home/other /srv/data ~/notes ~/src/other ~/.config/ceiling ~/.local/state/ceiling /dev/kmsg; do
    exits 0 agent "test ! -e $path"
  done
  same "$(agent 'id -u; grep -E "^(CapEff|NoNewPrivs)" /proc/self/status' | xargs)" "$UID CapEff: 00000000$((UID ? 0 : 8))0000000 NoNewPrivs: 1"
  exits 0 agent 'bwrap --unshare-user --ro-bind / / true'

  # The workspace is shared, the home and /tmp are the agent's own, and the rest can't be written.
  exits 0 agent 'echo new >file; mkdir -p ~/.cache; echo kept >~/.cache/x; echo x >/tmp/x; echo evil >>~/.bashrc; echo evil >~/.local/bin/mytool'
  same "$(cat file) $(agent 'cat ~/.cache/x') $(mytool)" "new kept own tool"
  absent ~/.cache/x
  absent /tmp/x
  exits 1 grep evil ~/.bashrc
  for path in ../beside /usr/x /etc/x /x /.ceiling/guards/sealed/x /proc/sys/kernel/core_pattern /sys/power/state; do
    exits badly agent ": >>$path"
  done
  exits badly agent 'umount -l ~ || mount -o remount,rw /usr'
  exits badly agent 'unshare -Urm sh -c "umount -l $HOME || mount -o remount,rw,bind /usr"'

  exits badly agent 'unshare -Urmpf --mount-proc sh -c ": >>/proc/sys/kernel/core_pattern"'

  exits 0 agent --read ~/notes 'ls ~/notes; ! touch ~/notes/x'
  exits 0 agent --write ~/notes 'touch ~/notes/x'
  test -e ~/notes/x
  exits 0 agent --write ~ 'test -e ~/notes/x; test -z "$(ls ~/.local/state/ceiling ~/.config/ceiling | grep -v ^/ | xargs)"; ! mv ~/.local ~/moved'
  exits badly agent --write ~ 'rename_mount_point ~ .local moved'
  echo task >~/notes/task
  exits badly agent 'cat; echo changed >/dev/stdin' <~/notes/task
  says task
  exits 78 agent --write ~/.local/state/ceiling true
  says "it is Ceiling's own"
  (cd && exits 78 agent true && says --no-seal)
}
