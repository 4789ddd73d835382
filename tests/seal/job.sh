# shellcheck shell=bash disable=SC2016
# Terminals, signals, Ctrl-Z and exit statuses pass through.

keys() { tmux send-keys "$@"; }
screen_has() { eventually sh -c "tmux capture-pane -p | grep -q '$1'"; }

person() {
  project app
  exits 7 agent 'exit 7'
  exits 127 ceiling run -- no-such-program
  same "$(echo in | ceiling run -- cat)" in
  same "$(python3 -c 'import subprocess as s; print(s.call(["ceiling", "run", "--", "sh", "-c", "kill -TERM $$"]))')" -15
  for signal in TERM HUP USR1; do
    rm -f ready
    ceiling run -- bash -c "trap 'exit 9' $signal; touch ready; sleep 60 & wait" &
    eventually test -e ready
    kill -$signal $!
    status=0
    wait $! || status=$?
    same $status 9
  done

  tmux new -d -x 100 -y 40 'bash --norc'
  keys 'ceiling run -- bash -c "tty -s && stty size; read -r x; echo got \$x; sleep 60"' Enter
  screen_has '^40 100'
  keys C-z
  screen_has Stopped
  keys fg Enter
  sleep 0.5
  keys typed Enter
  screen_has '^got typed'
  keys C-c
  keys 'echo ended $?' Enter
  screen_has '^ended 130'

  # A shell in the seal has jobs of its own, and the person's gets the terminal back.
  keys 'clear; ceiling run -- env PS1=inner: bash --norc' Enter
  screen_has '^inner:'
  keys 'sleep 61' Enter
  eventually pgrep -xf 'sleep 61'
  keys C-z
  screen_has 'Stopped.*sleep 61'
  keys 'kill -9 %1; disown %1; exit 3' Enter
  eventually sh -c '! pgrep -f "ceiling ru[n]"'
  keys 'echo back $?' Enter
  screen_has '^back 3'

  exits 0 agent 'tmux new -d "echo inside >from-tmux; sleep 5"; until test -s from-tmux; do sleep 0.1; done; tmux ls | wc -l'
  says 1
}
