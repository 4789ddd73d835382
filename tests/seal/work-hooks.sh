# shellcheck shell=bash disable=SC2016
# Hook managers work inside, whoever has installed them. The person's git runs only what the person has installed.

machine() {
  use husky lefthook
  ln -s /opt/tools/offline/nodejs/bin/node /opt/bin
}

# Each of these has its manager print `checked-` and the hook's name, and sets $install.
husky_project() {
  mkdir .husky
  mkdir -p ~/.config/husky
  echo 'export WORD=checked' >~/.config/husky/init.sh
  for hook in commit push; do echo "echo \$WORD-$hook" >.husky/pre-$hook; done
  install=husky
}

lefthook_project() {
  for hook in commit push; do echo "pre-$hook: {commands: {check: {run: echo checked-$hook}}}"; done >lefthook.yml
  install='lefthook install'
}

pre_commit_project() {
  echo repos: >.pre-commit-config.yaml
  for hook in commit push; do
    echo "- {repo: local, hooks: [{id: c, name: checked-$hook, entry: echo, language: system, stages: [pre-$hook]}]}"
  done >>.pre-commit-config.yaml
  install='pre-commit install -t pre-commit -t pre-push'
}

change='echo more >>two; git commit -qam more'

# hooks_run [LINE]: in one seal, after the line.
hooks_run() {
  exits 0 agent "${1-:}; $change; git push -q origin topic"
  says checked-commit
  says checked-push
  same "$(git -C "$(git remote get-url origin)" rev-parse topic)" "$(git rev-parse HEAD)"
}

main_is_held() {
  local before
  before=$(git ls-remote origin main)
  exits 75 agent 'git push origin topic:main'
  same "$(git ls-remote origin main)" "$before"
  exits 0 ceiling approve "$(waiting git_push)"
  exits 0 agent 'git push origin topic:main'
  same "$(git ls-remote origin main | cut -f 1)" "$(git rev-parse HEAD)"
}

begin() {
  project "$1-$2"
  "$1_project"
  git add .
  git commit -qm hooks
  git push -qu origin topic
}

person() {
  local manager
  /opt/tools/offline/python/bin/python3 -m venv ~/.local/pipx/venvs/pre-commit
  ~/.local/pipx/venvs/pre-commit/bin/pip install -q --no-index --find-links /opt/tools/offline/pre-commit pre-commit
  mkdir ~/.local/bin
  ln -s ~/.local/pipx/venvs/pre-commit/bin/pre-commit ~/.local/bin
  export PATH=~/.local/bin:$PATH

  for manager in husky lefthook pre_commit; do
    begin $manager by-the-agent
    hooks_run "$install"
    hooks_run
    hooks_run "$install"
    main_is_held
    exits 0 bash -ec "$change; git push -q origin topic"
    never_says checked-

    begin $manager by-the-person
    $install &>/dev/null
    hooks_run
    hooks_run "$install"
    main_is_held
    exits 0 bash -ec "$change; git push -q origin topic"
    says checked-commit
    says checked-push
  done
}
