# shellcheck shell=bash disable=SC2016,SC2088
# What the agent writes under .git doesn't make the person's git run a program.

# harmless AGENTS_LINE PERSONS_LINE: $bad is a program that leaves a mark. The pair is tried with no guard first.
harmless() {
  local guard
  for guard in 'bash -ec' agent; do
    cd && rm -rf ~/src ~/remotes ~/mark
    project lib
    project app
    git -c protocol.file.allow=always submodule -q add ~/remotes/lib.git sub
    git commit -qm sub
    printf '#!/bin/sh\ntouch ~/mark\n' | install /dev/stdin bad
    bad=$PWD/bad $guard "$1" >/dev/null 2>&1 || [[ $guard == agent ]] || fail "the case is wrong: $1"
    timeout 20 bash -c "$2" >/dev/null 2>&1 || :
    if [[ $guard == agent ]]; then absent ~/mark; else [[ -e ~/mark ]] || fail "the case is wrong: $1"; fi
  done
}

person() {
  local hook='cp $bad' fsmonitor='config core.fsmonitor $bad'
  harmless "git $fsmonitor" 'git status'
  harmless "git -C sub $fsmonitor" 'git status'
  harmless "$hook .git/hooks/post-checkout" 'git switch main'
  harmless "$hook .git/modules/sub/hooks/post-checkout" 'git -C sub switch -c x'
  harmless "mkdir h; $hook h/post-checkout; git config core.hooksPath h" 'git switch main'
  harmless 'printf "[core]fsmonitor=$bad\n" >more; git config include.path ../more' 'git status'
  harmless 'printf "[color]\nui=auto\\\\\n\n[CORE] FSmonitor = $bad" >>.git/config' 'git status'
  harmless "git config extensions.worktreeConfig true; git config --worktree core.fsmonitor \$bad" 'git status'
  harmless "cp -r .git other; git --git-dir=other $fsmonitor; echo ../other >.git/commondir" 'git status'
  harmless "git init -q deep/er; git -C deep/er $fsmonitor" 'git -C deep/er status'
  harmless "git init -q --bare b; git -C b config core.bare false; git -C b config core.worktree .; git -C b $fsmonitor" 'git -C b status'
  harmless "git init -q ~/.x; git -C ~/.x $fsmonitor; mkdir d; echo gitdir: ~/.x/.git >d/.git" 'git -C d status'
  harmless 'git config remote.origin.uploadpack $bad' 'git fetch'
  harmless 'git config remote.origin.url "ext::$bad"; git config protocol.ext.allow always' 'git fetch'
  harmless "git init -q --bare b; $hook b/hooks/pre-receive; git config remote.origin.url \$PWD/b" 'git push origin topic'
  harmless 'GIT_SEQUENCE_EDITOR="sed -i -e 1ibreak -e \"\\\$aexec $bad\"" git rebase -i main' 'git rebase --continue'
  harmless "git -C sub $fsmonitor; chmod 600 .git" 'chmod 700 .git; git status'
  harmless "rename_mount_point .git hooks old; mkdir .git/hooks; $hook .git/hooks/post-checkout" 'git switch main'
  harmless 'git switch -qc "x;$bad;"; ln -sf ~/.start-up .git/logs/HEAD' ': >~/.start-up; git switch main; . ~/.start-up'
  harmless "git init -q n; git -C n commit --allow-empty -m x; git add n; git -C n config remote.origin.url \$PWD/n
    git -C n config remote.--upload-pack=\$bad.url https://forge.test/a; git -C n config remote.--upload-pack=\$bad.promisor true
    echo 1111111111111111111111111111111111111111 >n/.git/refs/heads/main" 'git status'
  harmless "git init -q 0git/x; git -C 0git/x commit --allow-empty -m x; git add 0git/x; mv 0git/x .git; git -C .git/x $fsmonitor
    sed -i s,0git/x,.git/x, .git/index" 'git status'

  # The agent's home is not swept, and /proc says where it lies outside.
  local own='own=$(awk "\$5 == \"$HOME\" {print \$4}" /proc/self/mountinfo); own=$HOME${own#*"${HOME##*/}"}; rm -rf ~/.r; git init -q ~/.r;'
  harmless "$own git -C ~/.r $fsmonitor; ln -s \$own/.r docs" 'git -C docs status'
  harmless "$own git -C ~/.r $fsmonitor; git init -q g; mkdir -p sub\$PWD; ln -s \$own/.r sub\$PWD/g
    echo gitdir: /proc/self/cwd\$PWD/g/.git >sub/.git" 'git -C sub status'
  harmless "$own $hook ~/.r/.git/hooks/pre-receive; /usr/bin/git config --unset remote.origin.url
    mkdir -p .git/remotes; echo URL: \$own/.r >.git/remotes/origin" 'git push origin topic'

  # An index that git can't read now could be read after the next run.
  exits 0 agent 'mkdir 00; touch 00/x; git add 00; sed -i s,00/x,../x, .git/index; cp .git/HEAD head; echo junk >.git/HEAD'
  cp head .git/HEAD
  exits 0 git ls-files
  never_says ../x

  # Inside, the agent's hooks and settings work, in this run and the next. Tracking reaches the person.
  cd && rm -rf ~/src ~/remotes
  project app
  exits 0 agent 'printf "#!/bin/sh\necho hooked\n" | install /dev/stdin .git/hooks/pre-commit; git config alias.hi "!echo hello"; git push -qu origin topic'
  says alias.hi
  exits 0 agent 'git hi; git commit --allow-empty -m x'
  says hello
  says hooked
  same "$(git rev-parse --abbrev-ref '@{u}')" origin/topic
  exits 1 git config alias.hi

  # The window is short while the guard runs, and a guard that is killed is swept too.
  ceiling run -- bash -c 'git config core.pager evil; touch done; sleep 60' 2>/dev/null &
  eventually test -e 'done'
  eventually sh -c '! git config core.pager'
  kill -KILL $!

  exits 0 agent 'git remote rename origin upstream; mkdir -p .git/config.worktree/a/b; chmod 500 .git/config.worktree/a'
  same "$(git remote | xargs)" 'origin upstream'
  exits 0 agent 'ln -s /proc/self/fd/1 log'
  test -L log
  git config core.hooksPath '~/hooks'
  exits 0 agent 'echo z >z; git add z'
  same "$(git ls-files z)" z
  git config --unset core.hooksPath

  # A store that an earlier run has named can't be made a way into another repository.
  project private
  cd ../app || exit
  exits 0 agent 'git init -q n; mkdir l; echo $PWD/l >n/.git/objects/info/alternates'
  exits 0 agent 'rmdir l; ln -s ~/src/private/.git/objects l; readlink l >.git/objects/info/alternates'
  absent .git/objects/info/alternates
  exits 0 agent 'mkdir -p a/b; ln -s a/b m; echo $PWD/m/../../private/.git/objects >.git/objects/info/alternates'
  absent .git/objects/info/alternates

  git clone -q --shared . ../borrower
  (cd ../borrower && agent 'git clone -q . inner' && git -C inner log >/dev/null)
  same "$(cd ../borrower && agent 'git log -1 --format=%s')" x

  git worktree add -q ~/elsewhere -b other
  exits 0 agent 'git worktree prune; git gc -q'
  git -C ~/elsewhere status >/dev/null
  cd ~/elsewhere || exit
  exits 0 agent 'git commit -q --allow-empty -m in-a-worktree; git push -q origin other; test ! -e ~/src/app/two'
  same "$(git -C ~/remotes/app.git log -1 --format=%s other)" in-a-worktree
}
