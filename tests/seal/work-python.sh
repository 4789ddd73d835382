# shellcheck shell=bash disable=SC2016,SC2088
# pip and uv work in pyenv's layout, and a virtual environment that either side has made works for the other.

person() {
  local python=~/.pyenv/versions/3.12
  mkdir -p "$python" ~/.pyenv/shims ~/.local/bin ~/.config/{pip,uv}
  cp -a /opt/tools/offline/python/{bin,lib} "$python"
  echo 3.12 >~/.pyenv/version
  for shim in python pytest; do
    echo '#!/bin/sh
exec ~/.pyenv/versions/"$(cat ~/.pyenv/version)/bin/${0##*/}" "$@"' | install /dev/stdin ~/.pyenv/shims/$shim
  done
  export PATH=~/.pyenv/shims:~/.local/bin:$PATH
  python -m zipfile -e /opt/tools/offline/uv/*.whl ~/wheel
  install ~/wheel/*/scripts/uv ~/.local/bin
  # uv caches only what it has fetched from a server.
  python -m http.server -b 127.0.0.1 -d /opt/tools/offline/pytest 3141 &>/dev/null &
  eventually curl -f localhost:3141
  printf '[global]\nno-index = true\nfind-links = http://localhost:3141\n' >~/.config/pip/pip.conf
  printf 'no-index = true\nfind-links = ["http://localhost:3141"]\n' >~/.config/uv/uv.toml

  project app
  cat >test_app.py <<'END'
import multiprocessing, os, pty, sys

def test_is_the_persons_python():
    assert sys.base_prefix == os.path.expanduser("~/.pyenv/versions/3.12")

def test_has_what_tests_use(tmp_path):
    (tmp_path / "file").write_text("text")
    pty.openpty()
    with multiprocessing.Pool(2) as pool:
        assert pool.map(abs, [-1]) == [1]
END
  exits 0 agent 'python -m venv .venv; . .venv/bin/activate; pip install pytest; pytest'
  says '2 passed'
  exits 0 .venv/bin/pytest

  exits 0 agent 'python -m pip install pytest'
  exits 0 agent pytest
  absent "$python/bin/pytest"

  rm -r .venv
  cat >pyproject.toml <<'END'
[project]
name = "app"
version = "1"
requires-python = "==3.12.*"
[tool.uv]
environments = ["sys_platform == 'linux'"]
END
  uv add -q pytest
  exits 0 agent 'uv run pytest'
  never_says Installed
  exits 0 agent 'rm -r .venv; uv run --offline pytest'
  says '2 passed'
  exits 0 uv run pytest
  never_says Installed

  exits 0 agent 'uv tool install pytest; uv cache clean'
  exits 0 agent '~/.local/bin/pytest'
  absent ~/.local/bin/pytest
  rm -r .venv
  exits 0 uv run --offline pytest
  nothing_waits
}
