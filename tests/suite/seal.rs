//! The seal. Each script in `tests/seal/` runs on a machine of its own, as a user who isn't root.

use std::process::Command;

use ceiling::seal::Scrubber;

use crate::support::World;

fn on_a_laptop(script: &str, user: &str) {
    let dir = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/seal");
    let mut laptop = Command::new("timeout");
    laptop.args(["-k5", "600", &format!("{dir}/laptop"), &format!("{dir}/{script}.sh"), user]);
    let output = laptop.env("CEILING_BIN", env!("CARGO_BIN_EXE_ceiling")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}

macro_rules! scripts {
    ($($name:ident: $script:literal as $user:literal,)*) => {
        $(
            #[test]
            #[ignore = "needs root, user namespaces, and the programs that .ci/install installs"]
            fn $name() {
                on_a_laptop($script, $user);
            }
        )*

        #[test]
        fn every_script_is_a_test() {
            for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/seal")).unwrap() {
                let name = file.unwrap().file_name().into_string().unwrap();
                let Some(script) = name.strip_suffix(".sh") else { continue };
                assert!(["lib", $($script),*].contains(&script), "{name} is never run");
            }
        }
    };
}

scripts! {
    the_walls_hold: "walls" as "pat",
    the_walls_hold_for_root: "walls" as "root",
    no_socket_process_or_terminal_is_reached: "sockets" as "pat",
    terminals_signals_and_statuses_pass_through: "job" as "pat",
    the_persons_git_runs_nothing_of_the_agents: "git" as "pat",
    the_persons_git_runs_nothing_of_the_agents_as_root: "git" as "root",
    a_remote_on_this_machine_is_behind_the_gateway: "paths" as "pat",
    gitea_works_with_the_persons_own_credentials: "gitea" as "pat",
    commits_are_signed_and_a_tag_waits: "signing" as "pat",
    an_approved_command_runs_once_outside: "commands" as "pat",
    harnesses_share_only_sign_ins_and_history: "harnesses" as "pat",
    cargo_works: "work-cargo" as "pat",
    node_a_dev_server_and_chromium_work: "work-node" as "pat",
    pip_and_uv_work: "work-python" as "pat",
    maven_works: "work-maven" as "pat",
    hook_managers_work: "work-hooks" as "pat",
    without_namespaces_nothing_runs: "refusal" as "pat",
}

fn examples(file: &str, kind: &str) -> Vec<String> {
    let text = std::fs::read_to_string(format!("{}/policy/seal/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let examples: Vec<String> =
        toml::from_str::<toml::Table>(&text).unwrap()["examples"][kind].clone().try_into().unwrap();
    assert!(!examples.is_empty());
    examples
}

#[test]
fn the_examples_of_secrets_are_hidden_and_the_others_kept() {
    for text in examples("secrets.toml", "hidden") {
        assert!(!Scrubber::default().scrub(&text).contains("SECRET0123"), "{text}");
    }
    for text in examples("secrets.toml", "kept") {
        assert_eq!(Scrubber::default().scrub(&text), text);
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn the_examples_of_git_settings_reach_the_person_or_stay_in_the_seal() {
    let mut world = World::new();
    world.env.insert("CEILING_SEAL".into(), "on".into());
    for (kind, reaches) in [("reach_the_person", true), ("stay_in_the_seal", false)] {
        for setting in examples("git.toml", kind) {
            let (key, value) = setting.split_once('=').unwrap();
            world.expect(0, &format!("$REAL_GIT config -f .git/config '{key}' '{value}'"));
            let persons = world.sh("git config -f .git/config --list");
            assert_eq!(persons.lines().any(|line| line == setting), reaches, "{setting}");
        }
    }
}
