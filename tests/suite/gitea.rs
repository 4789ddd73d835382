//! The gateway in front of a real Gitea, with an agent that is another user and goes round every shim.

use std::ops::Add;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

use serde_json::Value;

use crate::support::{HELD, World, eventually};

const NOBODY: u32 = 65534;
/// Gitea won't run as root, and the agent must not be able to read its files.
const GITEAS_USER: u32 = 65533;

struct Gitea(Child);

impl Drop for Gitea {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Returns it with its URL and a token, and with the world's repository in it as `o/r`.
fn start(world: &World) -> (Gitea, String, String) {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let (url, dir) = (format!("http://127.0.0.1:{port}"), world.dir.join("gitea").display().to_string());
    let settings = format!(
        "WORK_PATH={dir}\n[server]\nHTTP_ADDR=127.0.0.1\nHTTP_PORT={port}\nROOT_URL={url}/\nDISABLE_SSH=true\nOFFLINE_MODE=true\n\
         LFS_START_SERVER=true\n[database]\nDB_TYPE=sqlite3\nPATH={dir}/db\n[security]\nINSTALL_LOCK=true\n\
         [cron.update_checker]\nENABLED=false\n[actions]\nENABLED=false\n"
    );
    world.write("gitea/app.ini", settings);
    // Copied, since other users may not be able to reach where they are installed.
    for (program, to) in [("gitea", "gitea"), ("git-lfs", "bin")] {
        world.sh(&format!("cp -L {} ../{to}/", which::which(program).unwrap().display()));
    }
    world.sh(&format!("chmod 755 $WORLD; chown -R {GITEAS_USER} {dir}; chmod 700 {dir}"));
    let gitea = |args: &str| {
        let mut command = world.command(format!("{dir}/gitea"));
        command
            .current_dir(&dir)
            .env("HOME", &dir)
            .env("USER", "git")
            .env("TMPDIR", &dir)
            .uid(GITEAS_USER)
            .gid(GITEAS_USER);
        command.args(["-c", &format!("{dir}/app.ini")]).args(args.split(' '));
        command
    };
    let run = |args| {
        let output = gitea(args).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    run("migrate");
    run(
        "admin user create --username o --password not-a-secret-1 --email o@example.invalid --must-change-password=false",
    );
    let token =
        run("admin user generate-access-token -u o --scopes all --raw").lines().last().unwrap().to_owned();
    let server = Gitea(gitea("web").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    let create = format!(
        "curl -fs {url}/api/v1/user/repos -H 'Authorization: token {token}' --json '{{\"name\": \"r\", \"private\": true}}'"
    );
    eventually("Gitea is up", || world.call("sh", &["-c", &create], "").code == 0);
    world.sh(&format!(
        "git push -q {}/o/r.git main; git remote set-url origin {url}/o/r.git",
        url.replace("//", &format!("//o:{token}@"))
    ));
    (server, url, token)
}

#[test]
#[ignore = "needs root, gitea, git-lfs and curl"]
fn in_auto_another_user_pushes_a_topic_and_opens_a_pull_request_but_cannot_move_main_or_merge() {
    let world = World::in_mode("auto");
    let (_gitea, url, token) = start(&world);
    world.write("token", &token);
    world.data(&["forge", "add", &url, "--token-file", "../token"]);
    world.sh(&format!("rm ../token; cp ~/.gitconfig ../gitconfig; chown -R {NOBODY} .; chmod 1777 ../tmp"));
    let agent = |line: &str| {
        let line = format!("export GIT_CONFIG_GLOBAL=$WORLD/gitconfig; {line}");
        world.person(&["run", "--user", &NOBODY.to_string(), "--", "bash", "-c", &line])
    };
    let api = |call: &str| {
        let base = url.replace("http:/", "$CEILING_GATEWAY/-");
        agent(&format!("curl -s -w ' %{{http_code}}' -H \"Authorization: Bearer $(cat $CEILING_GATEWAY_AUTH)\" {base}/api/v1/repos/o/r/{call}")).out
    };
    let main =
        || world.sh(&format!("git ls-remote {}/o/r.git main", url.replace("//", &format!("//o:{token}@"))));
    let before = main();

    let with_lfs = agent("git lfs install --local && git lfs track '*.bin' && echo large > a.bin && git add . && git commit -qm lfs &&
        git push -q origin HEAD:refs/heads/lfs && rm -r .git/lfs/objects && GIT_TRACE=1 GIT_CURL_VERBOSE=1 git lfs fetch origin && find .git/lfs/objects -type f | xargs cat");
    assert!(with_lfs.out.ends_with("large\n") && !with_lfs.err.contains(&token), "{with_lfs:?}");
    assert_eq!(agent("$REAL_GIT push --no-verify origin topic").code, 0);
    assert!(api(r#"pulls --json '{"title": "t", "head": "topic", "base": "main"}'"#).ends_with(" 201"));
    assert!(world.pending().is_empty());

    assert!(agent("$REAL_GIT push --no-verify origin HEAD:main").err.contains("held for approval"));
    assert_ne!(agent("env -u GIT_CONFIG_PARAMETERS $REAL_GIT push origin HEAD:main").code, 0);
    let merge = r#"pulls/1/merge --json '{"Do": "merge"}'"#;
    let file = r#"contents/x --json '{"content": "eA==", "branch": "main"}'"#;
    for write in [
        merge,
        file,
        &file.replace("main", ""),
        &merge.replace("pulls/1", "x/../pulls/1").add(" --path-as-is"),
        "branch_protections --json '{}'",
    ] {
        assert!(api(write).ends_with(" 403"), "{write}: {}", api(write));
    }
    assert_eq!(main(), before);
    assert_eq!(
        agent(&format!("grep -rlF {token} $WORLD $CEILING_GUARD/ /proc/*/environ 2>/dev/null")).out,
        ""
    );

    // Gitea checks a new pull request for conflicts in the background.
    eventually("it can be merged", || api("pulls/1").contains(r#""mergeable":true"#));
    let merges = |action: &Value| action["actionType"] == "git_merge";
    world.data(&["approve", world.pending().into_iter().find(merges).unwrap()["id"].as_str().unwrap()]);
    assert_ne!(main(), before);
    assert!(api(merge).ends_with(" 200"));
}

#[test]
#[ignore = "needs root, gitea, git-lfs and curl"]
fn lfs_objects_wait_with_their_push_however_long_its_diff() {
    let world = World::in_mode("edits");
    let (_gitea, url, token) = start(&world);
    world.write("token", &token);
    world.data(&["forge", "add", &url, "--token-file", "../token"]);
    let stored = || world.sh("find ../gitea/data/lfs -type f | wc -l").trim().to_owned();
    let commit =
        "git lfs install --local; git lfs track '*.bin'; seq 400000 > a.txt; echo large > z.bin; git add .";
    world.expect(HELD, &format!("{commit}; git commit -qm lfs; git push origin topic"));
    assert!(world.data(&["show", &world.pending_id()])["diffCut"] == true && stored() == "0");
    world.approve();
    assert_eq!(stored(), "1");

    world.expect(HELD, "echo other > y.bin; git add .; git commit -qm more; git lfs push origin topic");
    assert_eq!(stored(), "1");
    world.approve();
    assert_eq!(stored(), "2");
}
