//! A guard sends the agent's unchanged tools to the gateway.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};

use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use ceiling::repo::{Git, GitConfig};
use ceiling::route::Routes;
use ceiling::wire::CALL_HEADER;
use serde_json::{Value, json};

use crate::support::forge::StandIn;
use crate::support::git_http::GitHttp;
use crate::support::{Ran, World, eventually};

const KEY: &str = "ceil_a_0123456789";
const TOKEN: &str = "forge-token-0123456789";
const FORGE: &str = "https://forge.test";
/// Nothing connects to it: only the gateway would.
const ON_LOOPBACK: &str = "http://127.0.0.1:9";
const QUIET: [(&str, &str); 4] = [
    ("GH_NO_UPDATE_NOTIFIER", "1"),
    ("GH_TELEMETRY", "false"),
    ("GLAB_CHECK_UPDATE", "false"),
    ("GLAB_SEND_TELEMETRY", "false"),
];

#[derive(Debug)]
struct Seen {
    /// `HOST/PATH`.
    target: String,
    headers: HeaderMap,
}

impl Seen {
    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }
}

/// An authority with one forge, which has the world's repositories. It notes what reaches its gateway.
struct Gateway {
    world: World,
    url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

/// Two more repositories are in name only, and one is on a server that has no protocol version 2.
async fn as_the_forge(git: &str, path: &str, request: Request) -> Response {
    let (mut parts, body) = request.into_parts();
    let query = parts.uri.query().unwrap_or_default();
    match path {
        "acme/moved.git/info/refs" => {
            let location = [("location", format!("/acme/remote.git/info/refs?{query}"))];
            return (StatusCode::MOVED_PERMANENTLY, location).into_response();
        }
        "acme/closed.git/info/refs" => {
            return (StatusCode::FORBIDDEN, "ceiling: not for you\n").into_response();
        }
        "acme/locked.git/info/refs" => return StatusCode::UNAUTHORIZED.into_response(),
        _ if path.starts_with("acme/old.git") => _ = parts.headers.remove("git-protocol"),
        _ if path.starts_with("acme/remote.git") && !path.contains("/lfs/") => {}
        _ => return axum::Json(json!({})).into_response(),
    }
    ceiling::net::cryptography();
    parts.headers.remove("transfer-encoding");
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let url = format!("{git}/{}?{query}", path.replace("old.git", "remote.git"));
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
    let reply = client.request(parts.method, url).headers(parts.headers).body(body).send().await.unwrap();
    (reply.status(), reply.headers().clone(), reply.bytes().await.unwrap()).into_response()
}

impl Gateway {
    fn start(forge: &'static str) -> Self {
        let mut world = World::new();
        let git = GitHttp::start(&world, false).url;
        world.sh(&format!("git remote set-url origin {forge}/acme/remote.git"));
        world.write("key", KEY);
        world.env.extend(QUIET.map(|(name, value)| (name.into(), value.into())));

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let seen = Arc::<Mutex<Vec<Seen>>>::default();
        let log = seen.clone();
        let answer = move |request: Request| async move {
            let Some(target) = request.uri().path().strip_prefix("/api/agent/gateway/").map(String::from)
            else {
                return axum::Json(json!([{"url": forge, "kind": null, "repositories": []}])).into_response();
            };
            let credentials: Vec<_> = request.headers().get_all("authorization").iter().collect();
            assert_eq!(credentials, [&format!("Bearer {KEY}")]);
            log.lock().unwrap().push(Seen { target: target.clone(), headers: request.headers().clone() });
            as_the_forge(&git, target.split_once('/').unwrap().1, request).await
        };
        std::thread::spawn(move || {
            tokio::runtime::Runtime::new().unwrap().block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener)?;
                axum::serve(listener, axum::Router::new().fallback(answer)).await
            })
        });
        Self { world, url, seen }
    }

    fn set(&mut self, name: &str, value: impl ToString) {
        self.world.env.insert(name.into(), value.to_string());
    }

    fn agent(&self, line: &str) -> Ran {
        self.world.person(&["run", "--server", &self.url, "--key-file", "../key", "--", "bash", "-ec", line])
    }

    #[track_caller]
    fn output_of(&self, line: &str) -> String {
        let ran = self.agent(line);
        assert_eq!(ran.code, 0, "`{line}`: {ran:?}");
        ran.out
    }

    fn take_requests(&self) -> Vec<Seen> {
        std::mem::take(&mut *self.seen.lock().unwrap())
    }

    #[track_caller]
    fn first_request_of(&self, line: &str) -> Seen {
        let ran = self.agent(line);
        self.take_requests()
            .into_iter()
            .next()
            .unwrap_or_else(|| panic!("`{line}` missed the gateway: {ran:?}"))
    }

    /// Defines `ask`, a shell function that puts its argument to [`Routes`] in its own environment.
    fn with_ask(&self, line: &str) -> String {
        let tests = std::env::current_exe().unwrap();
        let run = format!("{} --exact routing::answers_for_the_routes --nocapture", tests.display());
        format!("ask() {{ QUESTION=$1 {run} | sed -n 's/.*answer: //p'; }}\n{line}")
    }
}

/// Not a test by itself: the others run it inside a guard.
#[test]
fn answers_for_the_routes() {
    let Ok(question) = std::env::var("QUESTION") else { return };
    let routes = Routes::of_this_process().unwrap();
    let config = GitConfig::read(&Git::new("git")).unwrap();
    let answer = match *question.split(' ').collect::<Vec<_>>() {
        ["push", url] => routes.carries_push(url, "origin", &config).to_string(),
        ["request", url] => routes.carries_request(url).to_string(),
        ["tag", tag] => {
            let export = |(name, value): (std::ffi::OsString, Option<std::ffi::OsString>)| {
                format!("export {}='{}';", name.display(), value.unwrap().display())
            };
            routes.tagging(tag).into_iter().map(export).collect()
        }
        [program, host] => routes.carries_cli(program, host).to_string(),
        _ => panic!("{question}"),
    };
    println!("answer: {answer}");
}

/// A server, or a proxy, whose reply to a request is that request's head. After a CONNECT it answers the next one.
fn echo() -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut lines = BufReader::new(stream.try_clone().unwrap()).lines().map_while(Result::ok);
            let mut head =
                || lines.by_ref().take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
            let mut heard = head();
            if heard.starts_with("CONNECT") {
                let _ = write!(stream, "HTTP/1.1 200 OK\r\n\r\n");
                heard = format!("{heard}\n{}", head());
            }
            if heard.contains("Upgrade: echo") {
                let _ = write!(stream, "HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: echo\r\n\r\n");
                let _ = writeln!(stream, "{}", head());
                continue;
            }
            let fields =
                format!("Content-Type: text/plain\r\nContent-Length: {}\r\nConnection: close", heard.len());
            let _ = write!(stream, "HTTP/1.1 200 OK\r\n{fields}\r\n\r\n{heard}");
        }
    });
    address
}

/// The real authority, with the token of a forge on loopback.
fn with_a_forge() -> (World, StandIn) {
    let (world, forge) = (World::new(), StandIn::start());
    forge.demand_token(TOKEN);
    world.write("token", TOKEN);
    world.data(&["forge", "add", &format!("http://{}", forge.address), "--token-file", "../token"]);
    (world, forge)
}

#[test]
fn every_spelling_of_a_remote_reaches_the_gateway_and_no_helper_is_asked() {
    let mut gateway = Gateway::start(FORGE);
    gateway.set("NO_PROXY", "localhost,.test");
    gateway.set("GIT_SSL_CAINFO", gateway.world.write("their.pem", "").display());
    gateway.world.sh("git config --global url.git@forge.test:acme/.insteadOf work:
        git config --global http.proxy http://127.0.0.1:9
        git config --global credential.helper '!echo asked >> $WORLD/helper #'");
    for start in [
        "https://forge.test/acme/",
        "https://forge.test:443/acme/",
        "https://me@forge.test/acme/",
        "https://me:mine@forge.test/acme/",
        "git@forge.test:acme/",
        "ssh://git@forge.test/acme/",
        "ssh://me@forge.test:2222/acme/",
        "work:",
    ] {
        gateway.output_of(&format!(
            "git ls-remote {start}remote.git; $REAL_GIT push --no-verify --all {start}remote.git
            if git ls-remote {start}locked.git; then false; fi"
        ));
        assert_eq!(gateway.take_requests()[0].target, "forge.test/acme/remote.git/info/refs");
    }
    assert!(!gateway.world.dir.join("helper").exists());
}

#[test]
fn a_merge_commit_names_the_real_url() {
    for forge in [FORGE, ON_LOOPBACK] {
        let gateway = Gateway::start(forge);
        let out = gateway.output_of("$REAL_GIT pull -q origin theirs; git log -1 --format=%s; git remote -v");
        assert!(out.contains(&format!("'theirs' of {forge}/acme/remote")), "{out}");
        assert!(out.contains(&format!("{forge}/acme/remote.git (push)")), "{out}");
        assert!(gateway.take_requests().iter().all(|request| request.header("ceiling-base").is_none()));
    }
}

#[test]
fn an_ssh_remote_is_fetched_in_every_protocol() {
    let gateway = Gateway::start(FORGE);
    gateway.world.sh("commits() { for n in $(seq $1); do git commit -q --allow-empty -m \"$2 $n\"; done; }
        commits 40 shared; git push -q $REMOTE topic; git tag shared
        git switch -qc later; commits 3 later; git switch -q topic; commits 90 local");
    for (version, repository) in [(2, "remote"), (0, "remote"), (1, "remote"), (2, "old"), (2, "moved")] {
        let counts = gateway.output_of(&format!(
            "rm -rf ../whole ../shallow; git() {{ $REAL_GIT -c protocol.version={version} \"$@\"; }}
            url=git@forge.test:acme/{repository}.git; git push -qf --no-verify $REMOTE shared:topic
            git clone -q -b topic $url ../whole; git -C ../whole fetch -q $PWD topic:local
            git clone -q -b topic --depth 2 $url ../shallow; git -C ../shallow rev-list --count HEAD
            git push -q --no-verify $REMOTE later:topic
            for clone in whole shallow; do git -C ../$clone fetch -q; git -C ../$clone rev-list --count @{{u}}; done
            cd ../shallow; git fetch -q --deepen 4; git rev-list --count @{{u}}
            git fetch -q --unshallow; git rev-list --count @{{u}}; git fsck"
        ));
        assert_eq!(counts, "2\n45\n5\n9\n45\n", "version {version} of {repository}");
    }
}

#[test]
fn an_ssh_remote_takes_large_pushes_options_and_deletions() {
    let gateway = Gateway::start(FORGE);
    gateway.world.script("remote.git/hooks/pre-receive", "echo \"option: $GIT_PUSH_OPTION_0\"");
    gateway.world.sh("git remote set-url origin ssh://git@forge.test:2222/acme/moved.git
        head -c 5000000 /dev/urandom > large; git add large; git commit -qm large");
    let push = "$REAL_GIT push --no-verify 2>&1";
    let out = gateway.output_of(&format!("{push} -o one origin topic; {push} -o two origin :theirs; {push}"));
    assert!(
        out.contains("option: one") && out.contains("option: two") && out.contains("up-to-date"),
        "{out}"
    );
    let refs = gateway.world.refs();
    assert!(refs.contains(gateway.world.sh("git rev-parse HEAD").trim()) && !refs.contains("theirs"));

    assert!(
        gateway.agent("git ls-remote git@forge.test:acme/closed.git").err.contains("ceiling: not for you")
    );
    assert!(gateway.agent("git archive --remote origin HEAD").err.contains("but not `git-upload-archive"));
    let answer = gateway.agent("$GIT_SSH_COMMAND git@forge.test git-lfs-authenticate acme/app upload").json();
    assert_eq!(answer["href"], "https://forge.test/acme/app.git/info/lfs");
}

#[test]
fn another_host_gets_the_ssh_that_git_would_have_chosen() {
    let mut gateway = Gateway::start(FORGE);
    ["ssh", "plink", "other"].iter().for_each(|name| gateway.world.stand_in(name));
    gateway.world.script("bin/simple", "[ $1 != -G ] && echo \"simple $*\" >> $WORLD/calls");
    gateway.world.write("home/work", "[core]\nsshCommand = ssh -i work\n");
    gateway.world.sh("git config --global includeIf.gitdir:$WORLD/work/.path work");
    let compare = |gateway: &Gateway, line: &str| {
        let calls = |ran: Ran| {
            let calls = gateway.world.calls("upload-pack");
            assert_eq!(calls.len(), 1, "`{line}`: {ran:?}");
            std::fs::remove_file(gateway.world.dir.join("calls")).unwrap();
            calls
        };
        assert_eq!(
            calls(gateway.agent(line)),
            calls(gateway.world.call("bash", &["-c", line], "")),
            "{line}"
        );
    };
    for line in [
        "git ls-remote ssh://me@other.test:2222/a",
        "GIT_SSH=other git ls-remote other.test:a",
        "GIT_SSH=simple git ls-remote other.test:a",
        "GIT_SSH=plink git ls-remote ssh://other.test:2222/a",
        "GIT_SSH=other git -C ../app -c core.sshCommand='ssh -i given' ls-remote other.test:a",
        "GIT_SSH_COMMAND='ssh -i own' git -c core.sshCommand=other ls-remote other.test:a",
        "git clone -c core.sshCommand='ssh -i cloned' other.test:a ../clone",
        "mkdir -p ../work; cd ../work; git clone other.test:a/b.git",
    ] {
        compare(&gateway, line);
    }
    gateway.set("GIT_SSH_COMMAND", "ssh -i persons");
    compare(&gateway, "git ls-remote other.test:a");
    for own in ["ssh -i own", "$GIT_SSH_COMMAND -v"] {
        gateway.output_of(&format!(
            "GIT_SSH_COMMAND=\"{own}\" git ls-remote --exit-code git@forge.test:acme/remote.git"
        ));
    }
}

#[test]
#[ignore = "needs curl"]
fn the_proxy_serves_only_its_guard_and_drops_a_clients_credentials() {
    let gateway = Gateway::start(FORGE);
    let refused = "curl -s -o /dev/null -w '%{http_connect}%{http_code} ' -x $CEILING_GATEWAY";
    let line = format!(
        "{refused} {FORGE} || :; {refused} -U ceiling:guess {FORGE} || :; {refused} http://forge.test"
    );
    assert_eq!(gateway.output_of(&line), "407000 407000 000407 ");
    assert!(gateway.take_requests().is_empty());

    let own = "-u me:mine -b a=mine -H 'Private-Token: mine' -H 'Host: other.test' -H 'ceiling-base: mine'";
    let request = gateway.first_request_of(&format!("curl {own} {FORGE}/api/v4/user"));
    assert_eq!(request.target, "forge.test/api/v4/user");
    assert!(!format!("{request:?}").contains("mine") && request.header("proxy-authorization").is_none());
}

#[test]
#[ignore = "needs curl"]
fn other_hosts_are_reached_as_they_were_before() {
    let (mut gateway, server, proxy) = (Gateway::start(ON_LOOPBACK), echo(), echo());
    let direct = gateway.world.sh(&format!("curl -si -u me:mine -H 'X-oDD: 1' http://{server}/a?b"));
    for tunnel in ["", "-p"] {
        let line = format!(
            "curl -si {tunnel} --suppress-connect-headers -u me:mine -H 'X-oDD: 1' http://{server}/a?b"
        );
        let lines = |text: &str| text.lines().map(String::from).collect::<std::collections::BTreeSet<_>>();
        assert_eq!(lines(&gateway.output_of(&line)), lines(&direct));
    }
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    assert_ne!(gateway.agent(&format!("curl -s http://{closed}/")).code, 0);
    let upgraded = gateway.output_of(&format!(
        r#"exec 3<>/dev/tcp/127.0.0.1/${{CEILING_GATEWAY##*:}}; login=$(printf x:%s $(cat $CEILING_GATEWAY_AUTH) | base64 -w0)
        printf '%s\r\n' 'GET http://{server}/ HTTP/1.1' "Proxy-Authorization: Basic $login" 'Connection: upgrade' 'Upgrade: echo' '' >&3
        while read -r line <&3 && [ ${{#line}} -gt 1 ]; do :; done; printf 'hello\n\n' >&3; cat <&3"#
    ));
    assert_eq!(upgraded, "hello\n");

    ["https_proxy", "http_proxy"]
        .iter()
        .for_each(|name| gateway.set(name, format!("http://me:mine@{proxy}")));
    gateway.set("no_proxy", "127.0.0.1");
    let heard = gateway.output_of("curl -sp http://other.test:8443/a");
    assert!(heard.starts_with("CONNECT other.test:8443") && heard.contains("Basic bWU6bWluZQ=="), "{heard}");
    let heard = gateway.output_of("curl -s http://other.test/a");
    assert!(heard.starts_with("GET http://other.test/a") && heard.contains("Basic bWU6bWluZQ=="), "{heard}");
    assert!(gateway.output_of(&format!("curl -s http://{server}/a")).starts_with("GET /a"));
    assert!(gateway.take_requests().is_empty());
}

#[test]
#[ignore = "needs curl, wget and python3"]
fn runtimes_trust_the_guard_and_keep_the_persons_certificates() {
    let mut gateway = Gateway::start(FORGE);
    let strict = "import ssl, urllib.request as r; c = ssl.create_default_context(); c.verify_flags |= ssl.VERIFY_X509_STRICT";
    for line in [
        format!("curl -f {FORGE}/a"),
        format!("wget -O- {FORGE}/a"),
        format!("python3 -c '{strict}; r.urlopen(\"{FORGE}/a\", context=c)'"),
    ] {
        assert_eq!(gateway.first_request_of(&line).target, "forge.test/a");
    }
    gateway.set("REQUESTS_CA_BUNDLE", gateway.world.write("their.pem", "theirs").display());
    gateway.output_of(
        "grep -q theirs $REQUESTS_CA_BUNDLE; [ $(grep -c BEGIN $REQUESTS_CA_BUNDLE) = 1 ]
        [ $(grep -c BEGIN $NODE_EXTRA_CA_CERTS) = 1 ]; [ $(grep -c BEGIN $SSL_CERT_FILE) -gt 1 ]
        [ -z \"$GIT_SSL_CAINFO$http_proxy\" ]; ! grep -r 'PRIVATE KEY' ${CEILING_GATEWAY_AUTH%/*}",
    );
}

#[test]
#[ignore = "needs chromium"]
fn chromium_goes_the_way_that_it_went_before() {
    let (mut gateway, server, proxy) = (Gateway::start(ON_LOOPBACK), echo(), echo());
    // Every name leads to loopback, its own background requests included.
    let rules = format!("--host-resolver-rules='MAP *.test {server}, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'");
    let sandbox = if rustix::process::geteuid().is_root() { "--no-sandbox" } else { "" };
    let open = |name| format!("chromium --headless {sandbox} {rules} --dump-dom http://{name}.test/a");
    assert!(gateway.output_of(&open("site")).contains("GET /a"));
    gateway.set("http_proxy", format!("http://{proxy}"));
    gateway.set("no_proxy", "near.test");
    assert!(gateway.output_of(&open("site")).contains("GET http://site.test/a"));
    assert!(gateway.output_of(&open("near")).contains("GET /a"));
}

#[test]
#[ignore = "needs gh, glab, git-lfs and curl"]
fn every_tool_sends_the_last_tag() {
    for forge in [FORGE, ON_LOOPBACK] {
        let gateway = Gateway::start(forge);
        ["gh", "glab", "git-lfs"].iter().for_each(|tool| gateway.world.use_real(tool));
        let (host, long) = (forge.split_once("://").unwrap().1, "A.b_-".repeat(400));
        for line in [
            "git ls-remote".into(),
            format!("git ls-remote ssh://git@{host}/acme/remote.git"),
            "git lfs locks".into(),
            format!("git remote add ssh ssh://git@{host}/acme/remote.git 2>&1 || :; git lfs locks -r ssh"),
            format!("GH_HOST={host} gh api user"),
            format!("GITLAB_HOST={host} glab api user"),
            format!("GITLAB_HOST={host} glab work-items list -R acme/app"),
            format!("curl {forge}/a"),
            format!(
                "curl -H \"Authorization: Bearer $(cat $CEILING_GATEWAY_AUTH)\" $CEILING_GATEWAY/-/{host}/a"
            ),
        ] {
            assert_eq!(gateway.first_request_of(&line).header(CALL_HEADER), None, "{line}");
            let tagged =
                gateway.with_ask(&format!("eval $(ask 'tag first'); eval $(ask 'tag {long}'); {line}"));
            assert_eq!(gateway.first_request_of(&tagged).header(CALL_HEADER), Some(&*long), "{line}");
        }
    }
}

#[test]
#[ignore = "needs root and gh"]
fn another_users_gh_sends_its_tag() {
    let gateway = Gateway::start(FORGE);
    let world = &gateway.world;
    std::fs::copy(which::which("gh").unwrap(), world.dir.join("gh")).unwrap();
    world.sh("chmod 755 ..; chmod 1777 ../tmp");
    let line = "CEILING_CALL=t GH_HOST=forge.test ../gh api user";
    let run =
        ["run", "--user", "65534", "--server", &gateway.url, "--key-file", "../key", "--", "sh", "-c", line];
    let ran = world.person(&run);
    assert_eq!(ran.code, 0, "{ran:?}");
    assert_eq!(gateway.take_requests()[0].header(CALL_HEADER), Some("t"));
}

#[test]
fn the_routes_vouch_only_for_what_will_pass_through_the_gateway() {
    let gateway = Gateway::start(FORGE);
    let (web, ssh, page) =
        ("push https://forge.test/a/b", "push git@forge.test:a/b", "request https://forge.test/a");
    let cases = [
        ("", web, true),
        ("", "push https://me:mine@FORGE.test:443/a/b", true),
        ("", ssh, true),
        ("", "push ssh://git@forge.test:2222/a/b", true),
        ("eval $(ask 'tag t')", web, true),
        ("git config http.proxy other.test", web, true),
        ("git config http.https://forge.test.proxy other.test", web, true),
        ("", "push https://other.test/a/b", false),
        ("", "push https://forge.test:8443/a/b", false),
        ("", "push http://forge.test:443/a/b", false),
        ("", "push git://forge.test/a/b", false),
        ("", "push git@other.test:a/b", false),
        ("git config remote.origin.proxy ''", web, false),
        ("git config remote.origin.vcs other", ssh, false),
        ("git config http.https://forge.test/a.proxy ''", web, false),
        ("GIT_CONFIG_PARAMETERS+=\" 'http.https://forge.test.proxy'=''\"", web, false),
        ("unset GIT_CONFIG_PARAMETERS", web, false),
        ("export NO_PROXY=.test", web, false),
        ("export GIT_SSH_COMMAND=ssh", ssh, false),
        ("", "gh forge.test", true),
        ("", "glab forge.test", true),
        ("", "gh other.test", false),
        ("", "glab forge.test:8443", false),
        ("unset GH_CONFIG_DIR", "gh forge.test", false),
        ("unset GLAB_CONFIG_DIR", "glab forge.test", false),
        ("export GITLAB_API_HOST=other.test", "glab forge.test", false),
        ("export PROXY=other.test", "glab forge.test", false),
        ("", page, true),
        ("eval $(ask 'tag t')", page, true),
        ("", "request $CEILING_GATEWAY/-/forge.test/a", true),
        ("", r"request \${CEILING_GATEWAY}/-/forge.test/a", true),
        ("", "request $CEILING_GATEWAY/-/other.test/a", false),
        ("", "request http://forge.test/a", false),
        ("unset https_proxy", page, false),
        ("export no_proxy='*'", page, false),
        ("echo 'noproxy = *' > ~/.curlrc", page, false),
    ];
    let asked = cases.map(|(before, question, _)| {
        format!("cp ../config .git; rm -f ~/.curlrc; ({before}\nask \"{question}\")\n")
    });
    let answers = gateway.output_of(&gateway.with_ask(&format!("cp .git/config ..\n{}", asked.concat())));
    assert_eq!(answers.lines().count(), cases.len());
    for ((before, question, expected), answer) in cases.iter().zip(answers.lines()) {
        assert_eq!(answer, expected.to_string(), "{before}; {question}");
    }
}

#[test]
fn one_command_is_routed_with_no_guard() {
    let gateway = Gateway::start(FORGE);
    let server = ceiling::client::Address::parse(&gateway.url, None).unwrap();
    let forges = [ceiling::wire::Forge { url: FORGE.into(), kind: None, repositories: Vec::new() }];
    let mut clone = gateway.world.command("git");
    clone.args(["clone", "-q", "https://forge.test/acme/remote.git", "../clone"]);
    let (dir, key) = (gateway.world.dir.join("relay"), ceiling::secret::Secret::new(KEY));
    assert!(ceiling::route::run_routed(&dir, &server, &key, &forges, &mut clone).unwrap().success());
    assert!(gateway.world.dir.join("clone/a").exists());
}

#[test]
fn the_environment_has_no_token_and_no_key() {
    let mut gateway = Gateway::start(FORGE);
    gateway
        .world
        .env
        .extend(["GH_TOKEN", "GITLAB_TOKEN", "GITEA_TOKEN"].map(|name| (name.into(), TOKEN.into())));
    let environment = gateway.agent("env").out;
    assert!(
        environment.contains("CEILING_GATEWAY=")
            && !environment.contains(TOKEN)
            && !environment.contains("ceil_")
    );

    let mut world = World::new();
    world.env.insert("GH_TOKEN".into(), TOKEN.into());
    let environment = world.expect(0, "env").out;
    assert!(
        environment.contains(TOKEN)
            && !environment.contains("GATEWAY")
            && !environment.contains("PROXY")
            && !environment.contains("include.path")
    );
}

#[test]
#[ignore = "needs curl"]
fn the_port_serves_only_forges_and_only_with_the_secret() {
    let (world, forge) = with_a_forge();
    world.use_real("curl");
    let (api, other) = (format!("$CEILING_GATEWAY/-/{}", forge.address), StandIn::start());
    let status = |args: String| {
        let curl = "key=$(cat $CEILING_GATEWAY_AUTH); curl -s --path-as-is -o /dev/null -w '%{http_code}'";
        world.expect(0, &format!("{curl} {args}")).out
    };
    assert_eq!(status(format!("{api}/api/v3/meta")), "401");
    assert_eq!(status(format!("-u x:$key {api}/../../status")), "400");
    assert_eq!(status(format!("-u x:$key $CEILING_GATEWAY/-/{}/", other.address)), "403");
    assert!(forge.take_requests().is_empty() && other.take_requests().is_empty());
    for credential in ["-u x:$key", "-H \"Authorization: token $key\"", "-H \"PRIVATE-TOKEN: $key\""] {
        assert_eq!(status(format!("{credential} {api}/api/v3/meta")), "200");
    }
}

#[test]
#[ignore = "needs gh, glab and git-lfs"]
fn the_tools_find_the_forge_by_its_remote_and_keep_the_users_aliases() {
    let gateway = Gateway::start(FORGE);
    ["gh", "glab", "git-lfs"].iter().for_each(|tool| gateway.world.use_real(tool));
    gateway.world.sh("git remote set-url origin git@forge.test:acme/app.git");
    gateway.world.write("home/.config/gh/config.yml", "editor:\naliases:\n  mine: pr list\n");
    gateway.world.write("home/.config/gh/hosts.yml", format!("forge.test:\n  oauth_token: {TOKEN}\n"));
    gateway.world.write("home/.config/glab-cli/aliases.yml", "mine: mr list\n");
    gateway.world.sh("chmod 600 ~/.config/glab-cli/aliases.yml");
    for (line, target) in [
        ("$WORLD/bin/gh mine", "forge.test/api/graphql"),
        ("$WORLD/bin/glab mine", "forge.test/api/v4/projects/acme%2Fapp"),
        ("git lfs locks", "forge.test/acme/app.git/info/lfs/locks"),
    ] {
        let request = gateway.first_request_of(line);
        assert!(
            request.target.starts_with(target) && request.header("ceiling-base").is_none(),
            "{request:?}"
        );
    }
    assert_eq!(gateway.agent(&format!("grep -r {TOKEN} $GH_CONFIG_DIR")).code, 1);
}

#[test]
#[ignore = "needs gh and glab"]
fn gh_and_glab_read_a_forge_on_loopback() {
    let (world, forge) = with_a_forge();
    ["gh", "glab"].iter().for_each(|tool| world.use_real(tool));
    let quiet =
        "export GH_NO_UPDATE_NOTIFIER=1 GH_TELEMETRY=false GLAB_CHECK_UPDATE=false GLAB_SEND_TELEMETRY=false";
    world.expect(0, &format!("{quiet}; GH_HOST={} gh api meta", forge.address));
    world.expect(0, &format!("{quiet}; GITLAB_HOST={} glab api projects/acme%2Fapp", forge.address));
    assert!(forge.take_requests().len() >= 2);
}

#[test]
fn an_installed_guard_shares_one_relay_whose_files_go_when_it_is_killed() {
    let gateway = Gateway::start(FORGE);
    let world = &gateway.world;
    world.data(&["install", "--prefix", "../guard", "--server", &gateway.url, "--key-file", "../key"]);
    let enter = ". ../guard/env; . ../guard/env; git ls-remote git@forge.test:a/b.git || :; echo $CEILING_GATEWAY $CEILING_GATEWAY_AUTH";
    let entered = world.sh(enter);
    assert_eq!(world.sh(enter), entered);
    assert!(gateway.seen.lock().unwrap().len() >= 2);

    let key_file = std::path::Path::new(entered.trim().split_once(' ').unwrap().1);
    assert!(key_file.exists());
    let command_line = format!("{}\0relay\0--serve\0", world.dir.join("guard/ceiling").display());
    let is_the_relay = |process: &std::fs::DirEntry| {
        std::fs::read_to_string(process.path().join("cmdline")).is_ok_and(|line| line == command_line)
    };
    let relay = std::fs::read_dir("/proc").unwrap().flatten().find(is_the_relay).unwrap();
    // The kernel gives root the files of a process that is not dumpable.
    assert_eq!(world.sh(&format!("stat -c %u {}/environ", relay.path().display())), "0\n");
    world.sh(&format!("kill -9 {}", relay.file_name().display()));
    eventually("the relay's files go", || !key_file.parent().unwrap().exists());
    assert!(world.sh(enter).starts_with("http://127.0.0.1:"));
}

#[test]
fn entering_again_never_takes_the_relay_for_the_persons_proxy() {
    let (mut gateway, proxy) = (Gateway::start(ON_LOOPBACK), echo());
    gateway.set("http_proxy", format!("http://{proxy}"));
    gateway.set("NO_PROXY", "127.0.0.1");
    gateway.set("GIT_SSH_COMMAND", "ssh -i persons");
    let world = &gateway.world;
    world.data(&["install", "--prefix", "../guard", "--server", &gateway.url, "--key-file", "../key"]);
    world.sh(r#"env -0 > ../before; . ../guard/env; env -0 > ../once; . ../guard/env; env -0 > ../twice
        end_relay() { rm ${CEILING_GATEWAY_AUTH%/*}/env; while [ -e $CEILING_GATEWAY_AUTH ]; do sleep 0.1; done; sleep 0.2; }
        end_relay; . ../guard/env; env -0 > ../anew; git ls-remote --exit-code
        end_relay; rm ../key; . ../guard/env; env -0 > ../unrouted"#);
    let environment = |name: &str| -> BTreeMap<String, String> {
        let text = std::fs::read_to_string(world.dir.join(name)).unwrap();
        text.split('\0')
            .filter_map(|entry| entry.split_once('='))
            .map(|(name, value)| (name.into(), value.into()))
            .collect()
    };
    assert_eq!(environment("once"), environment("twice"));
    let (before, anew, unrouted) = (environment("before"), environment("anew"), environment("unrouted"));
    assert_ne!(anew["http_proxy"], environment("once")["http_proxy"]);
    assert_eq!(anew["CEILING_SSH_COMMAND"], "ssh -i persons");
    for name in ["http_proxy", "https_proxy", "NO_PROXY", "GIT_SSH_COMMAND", "SSL_CERT_FILE", "GH_CONFIG_DIR"]
    {
        assert_eq!(unrouted.get(name), before.get(name), "{name}");
    }
}

#[test]
fn doctor_names_a_credential_without_showing_it() {
    let check = |world: &World, name: &str| -> Value {
        let ran = world.agent("ceiling doctor --json");
        assert!(!ran.out.contains(TOKEN));
        ran.json()["checks"].as_array().unwrap().iter().find(|check| check["name"] == name).unwrap().clone()
    };
    let (world, forge) = with_a_forge();
    world.sh(&format!("git remote set-url origin http://{}/acme/app.git", forge.address));
    for name in ["gateway", "remotes", "forge credentials"] {
        assert_eq!(check(&world, name)["status"], "ok", "{}", check(&world, name));
    }
    let stored = format!("http://me:{TOKEN}@{}/acme/app.git", forge.address);
    world.write("home/.git-credentials", &stored);
    world.sh(&format!("git remote set-url origin {stored}"));
    let found = check(&world, "forge credentials");
    assert_eq!(found["status"], "failed");
    assert!(found["detail"].as_str().unwrap().contains(".git-credentials"));
    assert_eq!(check(&world, "remotes")["status"], "ok");
    world.sh("git config remote.origin.proxy ''");
    assert_eq!(check(&world, "remotes")["status"], "failed");

    let plain = World::new();
    plain.write("home/.git-credentials", &stored);
    assert_eq!(check(&plain, "forge credentials")["status"], "ok");
}
