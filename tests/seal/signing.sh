# shellcheck shell=bash disable=SC2016
# The trusted side signs commits with the person's key. A tag waits, and nothing else is signed.

signs() {
  exits 0 agent 'git commit -q --allow-empty -m signed; git commit -q --amend --allow-empty -m again'
  git verify-commit HEAD 2>/dev/null
  exits badly agent 'GIT_COMMITTER_EMAIL=else@example.invalid git commit -q --allow-empty -m forged'
  exits badly agent "git tag -s -m tag $1"
  ceiling approve "$(waiting outside)" >/dev/null
  exits 0 agent "git tag -s -m tag $1"
  git verify-tag "$1" 2>/dev/null
  nothing_waits
}

person() {
  project app
  ssh-keygen -qt ed25519 -N '' -f ~/key
  echo "pat@example.invalid $(cat ~/key.pub)" >~/signers
  git config --global gpg.format ssh
  git config --global gpg.ssh.allowedSignersFile ~/signers
  git config --global user.signingKey ~/key.pub
  git config --global commit.gpgSign true
  signs v1
  exits 0 agent 'git verify-commit HEAD'
  exits badly agent 'echo anything >/tmp/x; $(git config gpg.ssh.program) -Y sign -n git -f ~/key.pub /tmp/x'
  absent ~/x.sig

  gpg -q --batch --passphrase '' --quick-generate-key pat@example.invalid ed25519 2>/dev/null
  git config --global gpg.format openpgp
  git config --global user.signingKey pat@example.invalid
  signs v2
  exits badly agent 'echo anything | $(git config gpg.program) --status-fd=2 -bsau pat@example.invalid'
  exits 0 ceiling log
  says signed
}
