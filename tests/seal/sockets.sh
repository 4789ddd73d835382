# shellcheck shell=bash disable=SC2016
# Nothing of the person's that listens, runs or has a terminal can be reached.

connect() { echo "python3 -c 'import socket as s; s.socket(s.AF_UNIX).connect(\"$1\")'"; }

person() {
  project app
  mkdir ~/notes
  local address addresses=(/tmp/socket ~/socket ~/notes/socket '\0abstract')
  for address in "${addresses[@]}"; do
    python3 -c "import socket as s, time; l = s.create_server('$address', family=s.AF_UNIX); time.sleep(600)" &
    eventually bash -c "$(connect "$address")"
    exits 1 agent --read ~/notes "$(connect "$address")"
  done
  exits 0 agent --lend /tmp/socket "$(connect /tmp/socket); ceiling status"
  says /tmp/socket
  exits 1 agent "kill -0 $!"

  # A directory that the caller left open leads back to the old root.
  exits 0 agent 'test ! -e /proc/self/fd/7; cat <&8' 7</ 8< <(echo handed down)
  says "handed down"

  python3 -m http.server -b 127.0.0.1 8001 >/dev/null 2>&1 &
  eventually curl -f localhost:8001
  same "$(agent 'curl -fsS localhost:8001/two')" two
  agent 'timeout 20 python3 -m http.server -b 127.0.0.1 8002' >/dev/null 2>&1 &
  eventually curl -f localhost:8002/two

  local typing='import fcntl, termios; fcntl.ioctl(0, termios.TIOCSTI, b"x")'
  exits 1 script -qec "ceiling run -- python3 -c '$typing'" /dev/null
  says "Operation not permitted"

  # Everything inside ends with `run`, also if that is killed.
  agent 'setsid sleep 1001 >/dev/null 2>&1 &'
  exits 1 pgrep -f 'sleep 100[1]'
  ceiling run -- sleep 1002 &
  eventually pgrep -xf 'sleep 1002'
  kill -KILL $!
  eventually sh -c '! pgrep -xf "sleep 1002"'
}
