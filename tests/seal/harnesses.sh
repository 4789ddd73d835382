# shellcheck shell=bash disable=SC2016,SC2088
# What a harness has of the person's, and what comes back. Each harness here is a script that runs the line it is given.

machine() {
  local name
  for name in claude codex gemini copilot opencode; do
    printf '#!/bin/bash\nexec bash -ec "${*: -1}"\n' | install /dev/stdin "/opt/bin/$name"
  done
}

# harness [OPTION...] -- NAME [ARG...] LINE
harness() { timeout -k 5 300 ceiling run "$@"; }

# put FILE TEXT
put() { mkdir -p "$(dirname "$1")" && echo "$2" >"$1"; }
export -f put

sign_ins() {
  local file=~/.claude/.credentials.json
  put "$file" '{"claudeAiOauth": {"accessToken": "first"}, "mcpOAuth": "private"}'
  same "$(harness -- claude "jq -c . $file")" '{"claudeAiOauth":{"accessToken":"first"}}'
  exits 0 harness -- claude "put $file '{\"claudeAiOauth\": {\"accessToken\": \"second\"}, \"mcpOAuth\": \"planted\"}'"
  same "$(jq -cS . "$file")" '{"claudeAiOauth":{"accessToken":"second"},"mcpOAuth":"private"}'

  # The person's refresh reaches a harness that is running, and signing out there signs nobody else out.
  harness -- claude "touch started; until grep -q third $file; do sleep 0.1; done; rm $file" &
  eventually test -e started
  sed -i s/second/third/ "$file"
  wait $!
  exits 0 grep third "$file"

  # A sign-in that also opens a cloud is for its own harness only.
  put ~/.gemini/oauth_creds.json '{"access_token": "cloud"}'
  exits 0 harness -- gemini 'grep cloud ~/.gemini/oauth_creds.json'
  exits 0 harness -- claude 'test ! -e ~/.gemini/oauth_creds.json'

  # One that opens the forge has to be lent, each time.
  local token=gho_0123456789abcdefghijABCDEFGHIJ012345
  file=~/.copilot/config.json
  put "$file" "{\"copilotTokens\": {\"pat\": \"$token\"}}"
  exits 0 harness --lend copilot -- copilot "cat $file; cp $file $file.new; echo planted >>$file.new; mv $file.new $file"
  says "$token"
  exits 1 grep planted "$file"
  exits 0 harness -- copilot "cat $file"
  never_says "$token"
  says "--lend copilot"
}

histories() {
  local dir=~/.claude/projects/${PWD//[^a-zA-Z0-9]/-}
  put "$dir/plain.jsonl" plain
  put ~/.claude/projects/-other/plain.jsonl other
  exits 0 harness -- claude "test ! -e ~/.claude/projects/-other; cd $dir
    echo continued >>plain.jsonl; echo sealed >sealed.jsonl; ln -s ~/.bashrc link.jsonl"
  same "$(cat "$dir"/{plain,sealed}.jsonl | xargs)" "plain continued sealed"
  test ! -L "$dir/link.jsonl"

  # Another project has this one's name.
  put ~/.gemini/tmp/twin/.project_root /elsewhere/twin
  put ~/.gemini/tmp/twin/chats/other.jsonl other
  (
    project twin
    exits 0 harness -- gemini 'cd ~/.gemini/tmp; test ! -e twin; grep -x "$OLDPWD" twin-1/.project_root; echo sealed >twin-1/chats/new'
    same "$(cat ~/.gemini/tmp/twin-1/{chats/new,.project_root} | xargs)" "sealed $PWD"
  )

  # Codex's index is made anew after a plain session in this project, and only then.
  exits 0 harness -- codex 'touch -d "1 minute ago" ~/.codex/state_5.sqlite'
  put ~/.codex/sessions/other.jsonl '{"cwd":"/elsewhere"}'
  exits 0 harness -- codex 'test -e ~/.codex/state_5.sqlite'
  put ~/.codex/sessions/plain.jsonl "{\"cwd\":\"$PWD\"}"
  exits 0 harness -- codex 'test ! -e ~/.codex/state_5.sqlite; test -e ~/.codex/sessions/plain.jsonl'

  # opencode's database follows the person's, with its log, until the agent writes to it.
  local database=~/.local/share/opencode/opencode.db
  put "$database" first
  put "$database-wal" log
  same "$(harness -- opencode "cat $database*" | xargs)" "first log"
  put "$database" second
  rm "$database-wal"
  same "$(harness -- opencode "cat $database*; echo sealed >$database")" second
  same "$(cat "$database")" second
  put "$database" third
  exits 0 harness -- opencode "grep sealed $database"
  says "opencode import"
}

settings() {
  local file files=(
    ~/.claude.json ~/.claude/{settings.json,hooks/start,skills/a/SKILL.md} ~/.claude/projects/"${PWD//[^a-zA-Z0-9]/-}"/memory/MEMORY.md
    ~/.codex/{config.toml,hooks.json,rules/default.rules} ~/.gemini/settings.json ~/.copilot/mcp-config.json
    ~/.config/opencode/{opencode.json,plugin/a.js}
  )
  local new=(~/.claude/{shell-snapshots/a.sh,hooks/new} ~/.codex/shell_snapshots/a.sh ~/.copilot/session-state/a/extensions/a.mjs)
  for file in "${files[@]}"; do put "$file" theirs; done
  exits 0 harness -- claude "for file in ${files[*]}; do grep theirs \$file; done
    for file in ${files[*]} ${new[*]}; do put \$file planted; done"
  same "$(sort -u "${files[@]}")" theirs
  for file in "${new[@]}"; do absent "$file"; done
}

servers() {
  local socket connect='import socket as s, sys; s.socket(s.AF_UNIX).connect(sys.argv[1])'
  local listen='import socket as s, sys, time; l = s.create_server(sys.argv[1], family=s.AF_UNIX); time.sleep(600)'
  for socket in ~/.codex/app-server-control/app-server-control.sock "/tmp/cc-daemon-$UID/control.sock"; do
    # A server that starts in a seal can't be joined from outside, and ends with it.
    rm -f started stop
    harness -- codex "mkdir -p ${socket%/*}; setsid python3 -c '$listen' $socket &
      until test -S $socket; do sleep 0.1; done; touch started; until test -e stop; do sleep 0.1; done" &
    eventually test -e started
    absent "$socket"
    touch stop
    wait $!
    exits 1 pgrep -f "$socket"

    mkdir -p "${socket%/*}"
    python3 -c "$listen" "$socket" &
    eventually python3 -c "$connect" "$socket"
    exits 1 harness -- codex "python3 -c '$connect' $socket"
    says "[Errno"
    kill $!
  done

  # A seal lasts for as long as a background session does.
  exits 0 harness -- claude --bg 'test -z "$CLAUDE_CODE_DISABLE_AGENT_VIEW"; setsid sh -c "sleep 1; touch finished" &'
  test -e finished

  # With no seal, each harness is told to keep from its server. `claude --bg` then refuses.
  local switches='echo "$CLAUDE_CODE_DISABLE_AGENT_VIEW [${CODEX_EXEC_SERVER_URL-unset}]"'
  same "$(harness --no-seal -- claude --bg "$switches")" "1 []"
  same "$(CEILING_SEAL=off CLAUDE_CODE_DISABLE_AGENT_VIEW=0 CODEX_EXEC_SERVER_URL=ws://server.test harness -- codex "$switches")" "1 []"
}

person() {
  project app
  sign_ins
  histories
  settings
  servers
}
