# shellcheck shell=sh disable=SC1091,SC2154,SC3045
# Enters a guard. Reading it twice is harmless.
export CEILING_GUARD="$_ceiling_guard" BASH_ENV="$_ceiling_guard/bash_env" ZDOTDIR="$_ceiling_guard/zsh"
. "$_ceiling_guard/first.sh"
if [ -e "$_ceiling_guard/bin/gh" ]; then export GH_PATH="$_ceiling_guard/bin/gh"; fi
case ${GIT_CONFIG_PARAMETERS-} in
  *"$_ceiling_hooks") ;;
  *) export GIT_CONFIG_PARAMETERS="${GIT_CONFIG_PARAMETERS:+$GIT_CONFIG_PARAMETERS }$_ceiling_hooks" ;;
esac
case ${PROMPT_COMMAND-} in
  *"$_ceiling_prompt"*) ;;
  *) export PROMPT_COMMAND="${PROMPT_COMMAND-}
$_ceiling_prompt" ;;
esac
[ -d "$_ceiling_tmp" ] || mkdir -m 1777 "$_ceiling_tmp" 2>/dev/null || :
if [ -w "$_ceiling_tmp" ] && [ ! -L "$_ceiling_tmp" ]; then
  export TMPDIR="$_ceiling_tmp" TMUX_TMPDIR="$_ceiling_tmp"
fi
# The mark is a limit on file locks, which dash calls -w and other shells -x.
ulimit -x 1073741823 2>/dev/null || ulimit -w 1073741823 2>/dev/null || :
# If the authority keeps a forge's token, that forge is reached through this user's relay.
_ceiling_include=
eval "$("$_ceiling_guard/ceiling" relay 2>/dev/null </dev/null || :)"
case $GIT_CONFIG_PARAMETERS in
  *"$_ceiling_include"*) ;;
  *) GIT_CONFIG_PARAMETERS="$_ceiling_include $GIT_CONFIG_PARAMETERS" ;;
esac
unset _ceiling_include _ceiling_guard _ceiling_tmp _ceiling_hooks _ceiling_prompt
