# shellcheck shell=bash disable=SC2016
# npm works in nvm's layout, and a dev server inside is reached from outside, and by Chromium with its own sandbox.

# Serves the packages that `.ci/install` has fetched.
registry() {
  local tarball name
  mkdir ~/registry
  for tarball in /opt/tools/offline/*/*.tgz; do
    name=$(basename "$(dirname "$tarball")")
    cp "$tarball" ~/registry/"$name".tgz
    tar xzOf "$tarball" package/package.json |
      jq --arg sum "$(sha1sum <"$tarball" | cut -c -40)" '{name, "dist-tags": {latest: .version}, versions:
        {(.version): (. + {dist: {tarball: "http://localhost:4873/\(.name).tgz", shasum: $sum}})}}' >~/registry/"$name"
  done
  python3 -m http.server -b 127.0.0.1 -d ~/registry 4873 &>/dev/null &
  eventually curl -f localhost:4873/ms
  printf '%s\n' registry=http://localhost:4873 audit=false fund=false update-notifier=false >~/.npmrc
}

person() {
  local node=~/.nvm/versions/node/v22
  mkdir -p "$node"
  cp -a /opt/tools/offline/nodejs/{bin,lib} "$node"
  echo 'PATH=$NVM_DIR/versions/node/v22/bin:$PATH; nvm() { node --version; }' >~/.nvm/nvm.sh
  printf '%s\n' 'export NVM_DIR="$HOME/.nvm"' '[ -s "$NVM_DIR/nvm.sh" ] && \. "$NVM_DIR/nvm.sh"' >~/.bashrc
  # shellcheck source=/dev/null
  . ~/.bashrc
  registry

  project app
  echo '{"scripts": {"test": "node --test", "dev": "node server.js"}}' >package.json
  echo 'require("node:test")("ms", () => require("node:assert").equal(require("ms")("1s"), 1000))' >ms.test.js
  cat >server.js <<'END'
const page = `<!doctype html><body><script>document.body.append("ran " + ${require("ms")("1s")})</script>`;
require("node:http").createServer((_, response) => response.end(page)).listen(5173, "127.0.0.1");
END
  npm install --silent ms
  rm -r node_modules
  exits 0 agent 'npm ci --offline; npm test'
  says 'pass 1'
  exits 0 agent 'PATH=/usr/bin:/bin bash -ic "nvm; command -v node"'
  says "$node/bin/node"

  exits 0 agent 'npm install --global semver'
  same "$(agent 'command -v semver; semver -i 1.2.3' | xargs)" "$node/bin/semver 1.2.4"
  absent "$node/bin/semver"
  exits 1 grep -r semver ~/.npm/_cacache/index-v5

  agent 'npm run dev & until test -e loaded; do sleep 0.1; done
    chromium --headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update \
      --dump-dom http://127.0.0.1:5173' &>~/page &
  eventually curl -f 127.0.0.1:5173
  touch loaded
  wait $! || fail "$(cat ~/page)"
  grep -q 'ran 1000' ~/page
  exits 7 curl 127.0.0.1:5173

  # Each side goes on with the packages that the other's pnpm has installed.
  npm install --silent --global pnpm
  rm -r node_modules package-lock.json
  pnpm install --silent
  exits 0 agent 'rm -r node_modules pnpm-lock.yaml; pnpm install --offline'
  exits 0 agent 'pnpm add semver; pnpm test'
  says 'pass 1'
  exits 0 pnpm add husky
  nothing_waits
}
