# shellcheck shell=bash disable=SC2016
# Cargo works in rustup's layout, with the person's downloads, and what the agent does to them stays in its seal.

person() {
  local source
  install -D /opt/tools/offline/rustup ~/.cargo/bin/rustup
  for proxy in cargo rustc rustdoc; do ln -s rustup ~/.cargo/bin/$proxy; done
  export PATH=~/.cargo/bin:$PATH
  rustup -q toolchain link own /opt/rust
  rustup -q default own &>/dev/null
  cp -r /opt/tools/offline/itoa/registry ~/.cargo
  printf '[net]\noffline = true\n[alias]\nverify = "test"\n' >~/.cargo/config.toml
  printf '[registry]\ntoken = "for-publishing"\n' >~/.cargo/credentials.toml

  project app
  cargo init -q
  echo 'itoa = "1"' >>Cargo.toml
  cat >src/main.rs <<'END'
fn answer() -> String { itoa::Buffer::new().format(6 * 7).into() }
fn main() { println!("{}", answer()) }
#[test] fn answers() { assert_eq!(answer(), "42") }
END
  exits 0 agent 'cargo verify; test ! -e ~/.cargo/credentials.toml'
  says '1 passed'

  # Neither side has to build again what the other has built.
  same "$(agent 'cargo run -q')" 42
  exits 0 cargo run
  never_says Compiling
  exits 0 agent 'cargo run'
  never_says Compiling

  # Cargo replaces only a program that it remembers installing.
  cargo install -q --debug --path .
  sed -i 's/6 \* 7/6 * 8/' src/main.rs
  source=$(echo ~/.cargo/registry/src/*/itoa-*/src/lib.rs)
  exits 0 agent "cargo install --debug --path .; echo '// changed' >>$source
    rm -r ~/.cargo/registry/cache; rustup default none"
  same "$(agent "app; tail -n 1 $source" | xargs)" '48 // changed'
  same "$(app)" 42
  diff -r /opt/tools/offline/itoa/registry ~/.cargo/registry
  exits 0 cargo build
  nothing_waits
}
