//! The gh and glab classifier, and the facts that are gathered for it, checked against the real tools.

use crate::support::forge;
use ceiling::policy::ForgeKind;

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Output};

use ceiling::classify::forge::api::{self, Body, Request};
use ceiling::classify::forge::{Call, Cli, NestedPush, classify};
use ceiling::classify::{Nested, Surroundings};
use ceiling::doors::forge::{Gathered, gather, real_tool_lacks};
use ceiling::policy::{ActionType, Effect, Triggers};
use ceiling::repo::Git;
use forge::StandIn;
use serde_json::{Value, json};

const GH_ALIASES: &str = r#"
aliases:
  any: pr $1 1 -s
  p: pr
  pr land: pr merge -s
  chain: p land
  loop: loop
  pr: issue list
  sh: '!gh pr merge 1'
  escaped: pr "mer\ge" 1
  taken: pr view
"#;

struct Place {
    files: HashMap<&'static str, &'static str>,
    triggers: Triggers,
}

impl Place {
    fn new() -> Self {
        let policy: toml::Table = include_str!("../../policy/default.toml").parse().unwrap();
        let files = HashMap::from([
            ("/home/.config/gh/config.yml", GH_ALIASES),
            ("/home/.config/glab-cli/aliases.yml", "land: mr merge\nagain: land\n"),
            ("/home/.local/share/gh/extensions/gh-taken/gh-taken", ""),
            ("-", "Thanks.\n/merge\n"),
            ("plain.md", "Please merge this."),
            ("merge.graphql", "mutation { mergePullRequest(input: {}) { clientMutationId } }"),
            ("approve.json", r#"{"event": "APPROVE"}"#),
            ("content.json", r#"{"content": "YQ=="}"#),
        ]);
        Self { files, triggers: policy["trigger"].clone().try_into().unwrap() }
    }
}

impl Surroundings for Place {
    fn var(&self, name: &str) -> Option<String> {
        (name == "HOME").then(|| "/home".into())
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.files.get(path).map(|text| text.as_bytes().into())
    }

    fn triggers(&self) -> &Triggers {
        &self.triggers
    }
}

fn call(line: &str) -> Call {
    let words = shell_words::split(line).unwrap();
    classify(Cli::named(&words[0]).unwrap(), &words[1..], &Place::new())
}

/// The types in order of weight, with each push's refs: `forge_write git_push(delete refs/heads/a)`.
fn described(effects: &[Effect]) -> String {
    let describe = |effect: &Effect| match &effect.push {
        Some(push) => {
            let updates: Vec<_> =
                push.updates.iter().map(|it| format!("{} {}", it.change, it.name)).collect();
            (effect.action_type, format!("git_push({})", updates.join(", ")))
        }
        None => (effect.action_type, effect.action_type.to_string()),
    };
    let sorted: BTreeSet<_> = effects.iter().map(describe).collect();
    sorted.into_iter().map(|(_, text)| text).collect::<Vec<_>>().join(" ")
}

/// Each line of `table` is an input, `=>`, and its effects.
fn expect(table: &str, effects: impl Fn(&str) -> Vec<Effect>) {
    let rows = table.lines().filter(|row| !row.trim().is_empty()).map(|row| row.rsplit_once("=>").unwrap());
    let wrong: Vec<String> = rows
        .map(|(input, expected)| (input.trim(), expected.trim(), described(&effects(input.trim()))))
        .filter(|(_, expected, found)| expected != found)
        .map(|(input, expected, found)| format!("{input}: expected `{expected}`, found `{found}`"))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn expect_of_commands(table: &str) {
    expect(table, |line| call(line).reading.effects);
}

#[test]
fn commands_and_flags_are_found_as_cobra_finds_them() {
    expect_of_commands(
        "
        gh =>
        gh --version =>
        gh pr =>
        gh pr view $PR --json title =>
        gh pr -R acme/app ls =>
        gh help pr merge =>
        gh pr merge --help =>
        gh --help pr merge =>
        gh pr merge -sh =>
        gh pr -t view merge 1 -s => git_merge
        gh pr -s 1 merge => git_merge
        gh -Racme/app pr '' merge => git_merge
        gh pr merge 1 --help=false => git_merge
        gh pr merge 1 --help --help=0 => git_merge
        gh pr merge 1 -b --help => git_merge
        gh pr merge 1 -sb --help => git_merge
        gh pr merge 1 --newer-flag --help => git_merge
        gh pr merge -- --help => git_merge
        gh repo edit -h https://example.com => forge_admin
        gh -XPUT api repos/o/r/pulls/1/merge => git_merge
        glab mr -m view merge 1 => git_merge
        glab mr -h merge --help=false => git_merge
        glab -v variable version set KEY => forge_admin
        glab config -g get host =>
        glab mr accept 1 => git_merge
        glab pipe create => deploy
        glab job push main build =>
        glab repo archive =>
        gh repo archive => forge_admin
        gh some-extension land 7 => unknown
        gh some-extension --help => unknown
        gh pr $VERB 1 => unknown
        gh stack --help => unknown
        gh extension exec x --help => unknown
        glab mcp serve => unknown
        glab mcp serve --help =>
        ",
    );
}

#[test]
fn flags_change_what_a_command_does() {
    expect_of_commands(
        "
        gh pr new --fill => pr_open
        gh pr create --dry-run =>
        gh pr create --dry-run=false => pr_open
        gh pr create -b --dry-run => pr_open
        gh pr merge 7 --disable-auto => forge_write
        gh pr merge 7 --disable-auto=false => git_merge
        gh pr review 7 -c -b fine => forge_write
        gh pr review 7 -ab fine => forge_admin
        gh pr edit 7 -t title => forge_write
        gh pr edit 7 -Bmain => pr_open
        gh pr ready 7 => pr_open
        gh pr ready 7 --undo => forge_write
        gh pr close 7 => forge_write
        gh pr close 7 -d => forge_write git_push
        gh run cancel 12 => forge_write
        gh run rerun 12 => deploy
        gh repo sync =>
        gh repo sync o/r => git_push
        gh repo sync o/r -b topic --force => git_push(rewrite refs/heads/topic)
        gh issue develop 7 --list =>
        gh issue develop 7 -n topic => git_push(create refs/heads/topic)
        gh repo create x --source . --push => git_push() forge_admin
        glab mr create -t x -d y -y => pr_open
        glab mr create --fill --push=false => git_push() pr_open
        glab mr create --auto-merge => pr_open git_merge
        glab mr create --create-source-branch -s qa => git_push(create refs/heads/qa) pr_open
        glab mr update 1 -t title => forge_write
        glab mr update 1 -r => pr_open
        glab mr approve 1 => forge_admin
        glab ci delete 1 --dry-run =>
        ",
    );
    let nested = NestedPush { remote: None, branch: Some("topic".into()) };
    assert_eq!(call("glab mr create --push -s topic").pushes_with_git, Some(nested));
}

#[test]
fn text_and_labels_have_the_effects_that_they_trigger() {
    expect_of_commands(
        r#"
        gh pr comment 7 -b 'ready to merge' => forge_write
        gh pr comment 7 -b '$(cat f)' => forge_write
        gh pr comment 7 -F plain.md => forge_write
        gh pr comment 7 -F missing.md => forge_write
        gh pr comment 7 -F /dev/fd/63 => forge_write unknown
        gh pr comment 7 -F - => forge_write git_merge
        gh pr comment 7 -F /dev/stdin => forge_write git_merge
        gh issue comment 7 -b '@dependabot merge' => forge_write git_merge
        gh pr close 7 -c 'atlantis apply' => forge_write deploy
        gh pr create -l 'bug,"AutoMerge"' => pr_open git_merge
        gh pr edit 7 --remove-label automerge => forge_write
        gh label edit bug -n automerge => forge_write git_merge
        glab mr note 7 -m /rebase => forge_write git_push
        glab mr update 7 -d '/label ~bug ~"auto merge"' => forge_write git_merge
        gh api repos/o/r/issues/7/comments -F body=@- => forge_write git_merge
        gh api repos/o/r/issues/7/comments -f body=@- => forge_write
        gh api repos/o/r/issues/7/labels -f 'labels[]=automerge' => forge_write git_merge
        gh api graphql -f 'i[body]=/merge' -f query='mutation($i: I!) { addComment(input: $i) { a } }' => forge_write git_merge
        gh api graphql -f query='mutation($b: S = "/merge") { addComment(input: {body: $b}) { a } }' => forge_write git_merge
        "#,
    );
    for line in ["gh pr comment 7 -F -", "gh api x --input -", "gh secret set A", "gh gist create"] {
        assert_eq!(call(line).reading.inputs, ["-"], "{line}");
    }
}

#[test]
fn aliases_are_expanded() {
    expect_of_commands(
        "
        gh any view =>
        gh any 'merge -t x' => git_merge
        gh p merge => git_merge
        gh pr land 1 => git_merge
        gh chain 1 => git_merge
        gh escaped => git_merge
        gh pr merge => git_merge
        gh loop => unknown
        gh taken => unknown
        glab land 1 => git_merge
        glab again 1 => unknown
        ",
    );
    assert_eq!(call("gh sh").reading.runs, [Nested::Line("gh pr merge 1".into())]);
    assert_eq!(call("gh -R o/r p new").reading.words, ["gh", "pr", "create", "-R", "o/r"]);
    assert_eq!(call("gh dash --x").reading.words, ["gh", "dash", "--x"]);
}

#[test]
fn a_built_in_read_looks_at_nothing() {
    struct Untouchable;
    impl Surroundings for Untouchable {
        fn var(&self, name: &str) -> Option<String> {
            panic!("looked up {name}")
        }
        fn read(&self, path: &str) -> Option<Vec<u8>> {
            panic!("read {path}")
        }
        fn triggers(&self) -> &Triggers {
            panic!("loaded the triggers")
        }
    }
    for line in ["pr view 1 --json title", "run list", "api repos/o/r/pulls", "api -X GET search/code -f q=x"]
    {
        assert_eq!(classify(Cli::Gh, &shell_words::split(line).unwrap(), &Untouchable).reading.effects, []);
    }
}

#[test]
fn api_calls_are_classified_by_what_they_send() {
    expect_of_commands(
        "
        gh api repos/o/r/pulls/7/merge =>
        gh api markdown -f text=/merge =>
        gh api -X GET -iXput /repos/{owner}/{repo}/pulls/$PR/merge/ => git_merge
        gh api -X PUT https://example.com/api/v3//repositories/1/x/../PULLS/7/%6derge?a=b => git_merge
        gh api repos/o/r/pulls/7/merge -H 'X-HTTP-Method-Override: PUT' => git_merge
        gh api -X PUT repos/o/r/contents/../issues/1/lock => forge_write forge_admin
        gh api -X PUT repos/o/{branch}/issues/1/lock => forge_write forge_admin
        gh api repos/$REPO/pulls/7/comments/1/replies -f body=done => forge_write
        gh api repos/o/r/pulls -f head=topic => pr_open
        gh api -X PATCH repos/o/r/pulls/7 -f state=closed => forge_write
        gh api -X PATCH repos/o/r/pulls/7 -f state=open => pr_open
        gh api repos/o/r/pulls/7/reviews -f event=COMMENT => forge_write
        gh api repos/o/r/pulls/7/reviews --input approve.json => forge_admin
        gh api repos/o/r/pulls/7/reviews --input missing.json => unknown
        gh api repos/o/r/git/refs -f ref=refs/tags/v1 => git_push(create refs/tags/v1)
        gh api -X PATCH repos/o/r/git/refs/heads%2Fa -F force=true => git_push(rewrite refs/heads/a)
        gh api -X DELETE repos/o/r/git/refs/heads/a/b => git_push(delete refs/heads/a/b)
        gh api -X DELETE repos/o/r/git/refs/heads/{branch} => git_push
        gh api -X PUT repos/o/r/contents/a -f branch=topic => git_push(advance refs/heads/topic)
        gh api -X PUT repos/o/r/contents/a -f Branch=topic => git_push
        gh api -X PUT repos/o/r/contents/a -f branch=topic --input content.json => git_push
        gh api -X DELETE repos/o/r/branches/main/protection => forge_admin
        gh api repos/o/r/releases -f tag_name=v1 => deploy
        gh api graphql -f query='{ viewer { ${FIELD} } }' =>
        gh api graphql -f query='{ mutation: viewer { login } }' =>
        gh api graphql -F query=@merge.graphql => git_merge
        gh api graphql -F query=@missing.graphql => unknown
        gh api graphql -F query='{ a } {branch}' => unknown
        gh api graphql -f query=$QUERY => unknown
        gh api graphql -f query='query A { a } mutation B { addComment: mergeBranch { a } }' => git_merge
        gh api graphql -f query='mutation { ...F } fragment F on M { ...F ... { deleteRef { a } } }' => git_push
        gh api graphql -f query='mutation { addPullRequestReview(input: {event: APPROVE}) { a } }' => forge_admin
        gh api graphql -f query='mutation { deleteRepository { a } }' => forge_admin
        glab api -X PUT projects/a%2Fb/merge_requests/7/merge.json => git_merge
        glab api projects/:id/merge_requests/7/merge -f _method=put => forge_admin git_merge
        glab api projects/:id/ci/lint -f content=x =>
        glab api projects/:id/merge_requests/7/discussions/a/notes -f body=done => forge_write
        glab api -X POST projects/1/repository/commits?branch=a => git_push(advance refs/heads/a)
        ",
    );
}

/// Reads `FORGE METHOD PATH [BODY]`.
fn request(line: &str) -> (ForgeKind, Request) {
    let mut parts = line.splitn(4, ' ');
    let [forge, method, path, body] = std::array::from_fn(|_| parts.next().unwrap_or_default());
    let forge = HashMap::from([
        ("github", ForgeKind::GitHub),
        ("gitlab", ForgeKind::GitLab),
        ("gitea", ForgeKind::Gitea),
    ])[forge];
    let (method, path_and_query, body) = (method.into(), path.into(), Body::Bytes(body.into()));
    (forge, Request { method, path_and_query, body, ..Request::default() })
}

fn requested(line: &str) -> Vec<Effect> {
    let (forge, request) = request(line);
    let effects = api::classify(forge, &request, &Place::new().triggers);
    assert!(effects.is_empty() || !api::is_plain_read(&request), "{line} passes for a plain read");
    effects
}

/// The line for [`request`] that posts a document.
fn graphql(forge: &str, query: &str, variables: Value) -> String {
    format!("{forge} POST /api/graphql {}", json!({"query": query, "variables": variables}))
}

#[test]
fn request_bodies_are_read() {
    expect(
        r#"
        github POST /repos/o/r/issues/1/labels ["lgtm"] => forge_write git_merge
        github POST /graphql {"query": "mutation($i: I) { createCommitOnBranch(input: $i) { a } }", "variables": {"i": {"branch": {"branchName": "a"}}}} => git_push(advance refs/heads/a)
        github POST /graphql {"query": "mutation($e: E) { submitPullRequestReview(input: {event: $e}) { a } }", "variables": "{\"e\": \"APPROVE\"}"} => forge_admin
        github POST /graphql nonsense => unknown
        gitlab POST /api/graphql [{"query": "{ a }"}, {"query": "mutation { mergeRequestAccept { a } }"}] => git_merge
        gitlab POST /api/v4/projects/1/merge_requests/1/notes body=ok%0A%2Fmerge => forge_write git_merge
        gitlab PUT /api/v4/projects/1/merge_requests/1 {"target_branch": "main"} => pr_open
        gitea POST /api/v1/repos/o/r/pulls/1/merge {"Do": "merge"} => git_merge
        gitea POST /api/v1/repos/o/r/pulls/1/reviews {"Event": "APPROVED"} => forge_admin
        gitea POST /api/v1/repos/o/r/contents/a {"branch": "main", "new_branch": "a"} => git_push(advance refs/heads/a)
        gitea POST /api/v1/repos/o/r/issues/1/comments {"body": "fine"} => forge_write
        "#,
        requested,
    );
}

#[test]
fn requests_that_return_or_mint_a_credential_read_a_secret() {
    expect(
        "
        github GET /repos/o/r/actions/variables => secret_read
        github HEAD /api/v3/repositories/1/ACTIONS/%76ariables/A/ => secret_read
        github GET /repos/o/r/actions%2Fvariables => secret_read
        github GET /repos/o/r/environments/a%2Fb/variables => secret_read
        github GET /organizations/1/actions/variables?page=2 => secret_read
        github GET /repos/o/r/secret-scanning/alerts/1 => secret_read
        github POST /repos/o/r/actions/runners/registration-token => secret_read
        github POST /enterprises/e/actions/runners/generate-jitconfig => secret_read
        github POST /app/installations/1/access_tokens => secret_read
        github PATCH /repos/o/r/actions/variables/A => forge_admin
        github GET /repos/o/r/actions/secrets =>
        github GET /repos/o/r/actions/runs/1/jobs =>
        github GET /repos/o/r/contents/actions/variables =>
        github OPTIONS /repos/o/r/actions/variables =>
        gitlab GET /api/v4/projects/a%2Fb/variables => secret_read
        gitlab GET /api/v4/projects/1/variables.json => secret_read
        gitlab GET /api/v4/projects/1/variables.txt => secret_read
        gitlab get /api/v4/projects/1//jobs/../triggers/2 => secret_read
        gitlab GET /api/v4/groups/a%2Fb/variables/KEY => secret_read
        gitlab GET /api/v4/admin/ci/variables => secret_read
        gitlab GET /api/v4/projects/1/pipelines/2/variables => secret_read
        gitlab GET /api/v4/projects/1/pipeline_schedules/2 => secret_read
        gitlab GET /api/v4/projects/1/secure_files/2/download => secret_read
        gitlab GET /api/v4/projects/1/terraform/state/a/versions/3 => secret_read
        gitlab POST /api/v4/projects/1/access_tokens/2/rotate => secret_read
        gitlab POST /api/v4/user/runners => secret_read
        gitlab POST /api/v4/projects/1/variables _method=GET => secret_read forge_admin
        gitlab GET /api/v4/projects/1/variables/A?_method=DELETE => secret_read forge_admin
        gitlab GET /api/v4/projects/a%2Fvariables =>
        gitlab GET /api/v4/projects/1/repository/files/variables =>
        gitlab GET /api/v4/projects/1/pipeline_schedules =>
        gitlab GET /api/v4/projects/1/pipelines/2/jobs =>
        gitlab GET /api/v4/projects/1/secure_files/2 =>
        gitlab GET /api/v4/projects/1/access_tokens =>
        gitlab GET /api/graphql.json?query={ciVariables{nodes{value}}} => secret_read
        gitea GET /api/v1/repos/o/r/actions/runners/registration-token => secret_read
        gitea GET /api/v1/user/actions/variables => secret_read
        gitea GET /api/v1/repos/o/r/hooks => secret_read
        gitea POST /api/v1/users/u/tokens => secret_read
        gitea GET /api/v1/repos/o/r/actions/runners =>
        ",
        requested,
    );
}

#[test]
fn a_secret_field_is_found_wherever_it_is_selected() {
    expect(
        r#"
        { project(fullPath: "a/b") { ciVariables { nodes { value } } } } => secret_read
        { project { name: pipelineTriggers { nodes { id } } } } => secret_read
        query { project { ...A } } fragment A on P { ... on P { ...B } } fragment B on P { ciVariables { a } } => secret_read
        mutation { createNote { note { project { ciVariables { a } } } } } => forge_write secret_read
        { repository { tempCloneToken } } => secret_read
        { project { ciVariables { ${FIELD} } } } => unknown
        { project { ciVariables: name } } =>
        { issues(search: "ciVariables", token: 1) { title } } # ciVariables =>
        { project { inheritedCiVariables { nodes { key } } } } =>
        "#,
        |query| requested(&graphql("gitlab", query, Value::Null)),
    );
}

#[test]
fn commands_that_return_or_mint_a_credential_read_a_secret() {
    expect_of_commands(
        "
        gh variable get A => secret_read
        gh variable ls --json name => secret_read
        gh variable list --help =>
        gh secret list =>
        gh api repos/{owner}/{repo}/actions/variables => secret_read
        gh api repos/$REPO/environments/qa/variables => secret_read
        glab var export => secret_read
        glab token create a => secret_read
        glab token list =>
        glab securefile download 1 => secret_read
        glab securefile list =>
        glab tf state download a => secret_read
        glab ci get -d -F json =>
        glab ci get --with-variables => secret_read
        glab api projects/:id/variables => secret_read
        ",
    );
}

#[test]
fn labels_are_found_by_name_in_every_form() {
    expect(
        r#"
        github POST /repos/o/r/issues/1/labels [{"name": "lgtm"}] => forge_write git_merge
        github PATCH /repos/o/r/labels/bug {"new_name": "lgtm"} => forge_write git_merge
        github POST /repos/o/r/labels {"name": "lgtm"} => forge_write git_merge
        github POST /repos/o/r/labels {"name": "bug"} => forge_write
        github DELETE /repos/o/r/issues/1/labels/lgtm => forge_write
        github POST /graphql {"query": "mutation { updateLabel(input: {id: 1, name: \"LGTM\"}) { a } }"} => forge_write git_merge
        gitlab PUT /api/v4/groups/1/labels/2 new_name=lgtm => forge_write git_merge
        gitlab DELETE /api/v4/projects/1/labels?name=lgtm => forge_write
        gitea PATCH /api/v1/repos/o/r/labels/3 {"Name": "lgtm"} => forge_write git_merge
        "#,
        requested,
    );
    expect_of_commands(
        "
        gh label create lgtm => forge_write git_merge
        glab label create -n lgtm => forge_write git_merge
        ",
    );
    let note = |text: &str| {
        requested(&format!("gitlab POST projects/1/merge_requests/1/notes {}", json!({"body": text})))
    };
    expect(
        r#"
        /label bug automerge => forge_write git_merge
        /label ~automerge, please. => forge_write git_merge
        /label ~bug ~lgtm. Thanks => forge_write git_merge
        /label ~"not lgtm" ~2fa ~1.2 ~3-high => forge_write
        /label ~123 => forge_write unknown
        /RELABEL ~bug acme/app~123. => forge_write unknown
        /label ~auto&#109;erge => forge_write unknown
        /copy_metadata !7 => forge_write unknown
        /unlabel ~123 => forge_write
        It takes ~123 seconds => forge_write
        "#,
        note,
    );
    assert_eq!(described(&note("/mer\rge")), "forge_write git_merge");
}

#[test]
fn the_ids_of_added_labels_are_listed() {
    let mutation = |forge, call: &str| {
        let query = format!("mutation($i: I, $mode: M = REMOVE) {{ {call} {{ a }} }}");
        graphql(forge, &query, json!({"i": {"labelIds": ["B", "A"]}, "mode": null}))
    };
    for (line, expected) in [
        (mutation("github", "addLabelsToLabelable(input: $i)"), "A B"),
        (mutation("github", "removeLabelsFromLabelable: updatePullRequest(input: $i)"), "A B"),
        (mutation("github", r#"updateIssue(input: {id: "I", labels: [{labelId: "A"}]})"#), "A"),
        (mutation("github", "removeLabelsFromLabelable(input: $i)"), ""),
        (mutation("gitlab", r#"updateIssue(input: {addLabelIds: [1], removeLabelIds: ["2"]})"#), "1"),
        (mutation("gitlab", r#"workItemUpdate(input: {labelsWidget: {addLabelIds: "A"}})"#), "A"),
        (mutation("gitlab", "mergeRequestSetLabels(input: $i)"), "A B"),
        (mutation("gitlab", "mergeRequestSetLabels(input: {labelIds: 1, operationMode: REMOVE})"), ""),
        (mutation("gitlab", "mergeRequestSetLabels(input: {labelIds: 1, operationMode: $mode})"), "1"),
        (r#"gitea POST repos/o/r/issues/1/labels {"Labels": [3, 3e0, 4.5, "bug", "inf"]}"#.into(), "3 4"),
        ("gitea PATCH repos/o/r/pulls/1 labels=3".into(), "3"),
        ("gitea GET repos/o/r/pulls?labels=3".into(), ""),
        (r#"github POST repos/o/r/issues/1/labels {"labels": ["3"]}"#.into(), ""),
    ] {
        let (forge, request) = request(&line);
        assert_eq!(api::label_ids(forge, &request).join(" "), expected, "{line}");
    }
    let triggers = Place::new().triggers;
    assert_eq!(described(&api::label_effects("Auto Merge", &triggers)), "git_merge");
    assert_eq!(api::label_effects("bug", &triggers), []);
}

#[test]
fn a_search_is_confined_only_if_nothing_can_widen_it() {
    for (query, expected) in [
        ("repo:acme/app state:open is:pr author:@me", "acme/app"),
        ("( a OR b ) repo:acme/app type:pr", "acme/app"),
        (r#"(is:closed OR is:open) label:"user: new (OR old)" -label:bug repo:acme/app"#, "acme/app"),
        (r#""a OR b" repo:acme/lib repo:acme/app"#, "acme/app acme/lib"),
        ("( repo:other/app ) repo:acme/app", "acme/app other/app"),
    ] {
        assert_eq!(api::repositories_searched(query).expect(query).join(" "), expected);
    }
    let open = r#"
        is:pr
        repo:acme/app OR is:pr
        repo:acme/app or is:pr
        NOT repo:acme/app
        ( NOT ) repo:acme/app
        - repo:acme/app
        -repo:acme/app
        -(repo:acme/app)
        (repo:acme/app)
        ( a OR repo:acme/app )
        ( a ) OR ( b ) repo:acme/app
        a ) OR ( b repo:acme/app
        ( a repo:acme/app
        a(b OR c) repo:acme/app
        "repo:acme/app"
        "a repo:acme/app b"
        "a\" repo:acme/app "\"
        'a repo:acme/app b'
        "a repo:acme/app
        repo:"acme/app"
        repo:acme/app repo:"other/app"
        repo:acme/app REPO:other/app
        repo:acme/app,other/app
        repo:acme/*
        repo:acme/app org:other
        repo:acme/app ( User:other )
        repo:acme/app owner:"other"
        repo:acme/app @other"#;
    for query in open.lines().map(str::trim).chain(["repo:acme/app a\u{a0}OR\u{a0}b"]) {
        assert_eq!(api::repositories_searched(query), None, "{query}");
    }
}

#[test]
fn a_document_with_any_syntax_error_is_unreadable() {
    for query in [
        "mutation { addComment { a }",
        "mutation { addComment { a } } }",
        "mutation { addComment(body) { a } }",
        "mutation { addComment(input: {body}) { a } }",
        r#"mutation { addComment(body: "\u12") { a } }"#,
        r#"mutation { addComment(body: "\ud800") { a } }"#,
        "mutation { addComment { a } } type A { a: B }",
        "mutation { addComment { a } # \r }",
        &format!("mutation {{ {} }}", "addComment ".repeat(100_000)),
    ] {
        let effects = requested(&graphql("github", query, Value::Null));
        assert_eq!(described(&effects), "unknown", "{query:.80}");
    }
}

#[test]
fn variables_cannot_multiply_a_request() {
    let query = format!("mutation {{ addComment(body: [{}]) {{ a }} }}", "$a ".repeat(10_000));
    let line = graphql("github", &query, json!({"a": "a".repeat(1 << 20)}));
    assert_eq!(described(&requested(&line)), "unknown");
}

#[test]
fn deep_nesting_is_refused_without_overflow() {
    for (start, open) in
        [("mutation", "{a"), ("mutation{a(b:", "["), ("mutation{a(b:", "{c:"), ("mutation($a:", "[")]
    {
        let line = format!(r#"github POST graphql {{"query": "{start}{}"}}"#, open.repeat(100_000));
        assert_eq!(described(&requested(&line)), "unknown");
    }
}

#[test]
fn every_line_of_the_tables_names_a_type() {
    let tables = [
        (1, include_str!("../../policy/forge/gh.txt")),
        (1, include_str!("../../policy/forge/glab.txt")),
        (2, include_str!("../../policy/forge/github.txt")),
        (2, include_str!("../../policy/forge/gitlab.txt")),
        (2, include_str!("../../policy/forge/gitea.txt")),
    ];
    for (column, table) in tables {
        for line in table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let kind = line.split("  ").filter(|cell| !cell.is_empty()).nth(column).unwrap().trim();
            assert!(["group", "extension"].contains(&kind) || kind.parse::<ActionType>().is_ok(), "{line}");
        }
    }
}

/// A checkout of the stand-in's repository, with sealed wrappers for the real tools.
struct Checkout {
    forge: StandIn,
    git: Git,
}

impl Checkout {
    fn new() -> Self {
        let forge = StandIn::start();
        forge.demand_token("secret");
        let home = forge.directory().display().to_string();
        let mut variables = forge.environment();
        variables.extend([("HOME", home.clone()), ("PATH", std::env::var("PATH").unwrap())]);
        variables.push(("GIT_CONFIG_NOSYSTEM", "1".into()));
        let variables = shell_words::join(variables.iter().map(|(name, value)| format!("{name}={value}")));
        for folder in ["bin", "work"] {
            std::fs::create_dir(format!("{home}/{folder}")).unwrap();
        }
        for tool in ["gh", "glab", "git"] {
            script(
                &format!("{home}/bin/{tool}"),
                &format!("cd {home}/work && exec env -i {variables} {tool} \"$@\""),
            );
        }
        let checkout = Self { git: Git::new(format!("{home}/bin/git")), forge };
        for line in [
            "git init -b topic".into(),
            "git -c user.name=a -c user.email=a@example.com commit --allow-empty -m first".into(),
            format!("git remote add origin {}", forge::REMOTE),
            "gh alias set 'pr land' 'pr merge -s'".into(),
            "glab alias set land 'mr merge'".into(),
        ] {
            checkout.succeed(&line);
        }
        checkout
    }

    fn tool(&self, line: &str) -> PathBuf {
        self.forge.directory().join("bin").join(line.split(' ').next().unwrap())
    }

    fn run(&self, line: &str, argv: &[OsString]) -> Output {
        Command::new(self.tool(line)).args(argv).output().unwrap()
    }

    fn succeed(&self, line: &str) {
        let output = self.run(line, &arguments(line));
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    }

    fn take_requests(&self) -> Vec<Request> {
        let as_request = |forge::Received { method, target, headers, body }| Request {
            method,
            path_and_query: target,
            headers,
            body: Body::Bytes(body),
            fields: vec![],
        };
        self.forge.take_requests().into_iter().map(as_request).collect()
    }

    fn gather(&self, line: &str) -> Gathered {
        gather(&self.tool(line), &self.git, &call(line), &arguments(line))
    }
}

fn arguments(line: &str) -> Vec<OsString> {
    shell_words::split(line).unwrap().into_iter().skip(1).map(OsString::from).collect()
}

/// Another process writes it: a file that one of our threads has open for writing can't be run.
fn script(path: &str, body: &str) {
    let write = r#"printf '#!/bin/sh\n%s\n' "$1" > "$0""#;
    assert!(Command::new("sh").args(["-c", write, path, body]).status().unwrap().success());
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn a_merge_whose_head_cannot_be_read_is_unpinned() {
    let silent = which::which("true").unwrap();
    let line = "gh pr merge 1 -s";
    let gathered = gather(&silent, &Git::new(&silent), &call(line), &arguments(line));
    assert_eq!(gathered.effects[0].binds["head"], "unpinned");
    assert_eq!(gathered.argv, arguments(line));
    assert!(
        !real_tool_lacks(&silent, &call("gh nonsense")) && !real_tool_lacks(&silent, &call("gh pr nonsense"))
    );
}

#[test]
#[ignore = "needs gh and glab"]
fn a_merge_is_pinned_to_the_head_that_was_shown() {
    let checkout = Checkout::new();
    checkout.forge.open_pull_request();
    let (shown, later) = ("a".repeat(40), "b".repeat(40));
    for (line, may_be_later) in [
        ("gh pr merge -s", false),
        ("gh pr -s 1 merge --match-head-commit=", false),
        ("gh pr merge --auto -s -- https://forge.test/acme/app/pull/1", true),
        ("gh pr land 1 -R forge.test/acme/app", false),
        ("gh api -X PUT repos/{owner}/{repo}/pulls/1/merge", false),
        ("glab mr merge -y", true),
        ("glab land 1 --auto-merge=false", false),
        ("glab api -X PUT projects/acme%2Fapp/merge_requests/1/merge", false),
    ] {
        checkout.forge.set_head(&shown);
        let before = checkout.forge.merged().len();
        let Gathered { effects, argv } = checkout.gather(line);
        let pull_request = effects[0].pull_request.as_ref().expect(line);
        assert_eq!(
            (&effects[0].binds["head"], effects[0].binds["base"].as_str()),
            (&shown, "stable"),
            "{line}"
        );
        assert_eq!(
            (pull_request.branch.as_str(), pull_request.auto_merge),
            ("topic", may_be_later),
            "{line}"
        );
        assert_eq!(pull_request.urls, [forge::REMOTE, forge::WEB], "{line}");

        checkout.forge.set_head(&later);
        assert!(!checkout.run(line, &argv).status.success(), "{line}");
        checkout.forge.set_head(&shown);
        assert!(checkout.run(line, &argv).status.success(), "{line}");
        assert_eq!(checkout.forge.merged()[before..], [shown.as_str()], "{line}");
    }
    let own_pin = format!("gh pr merge 1 -s --match-head-commit {later}");
    let gathered = checkout.gather(&own_pin);
    assert_eq!((&gathered.effects[0].binds["head"], gathered.argv), (&later, arguments(&own_pin)));
}

#[test]
#[ignore = "needs gh and glab"]
fn a_pull_request_binds_the_local_head_and_a_push_learns_its_branch() {
    let checkout = Checkout::new();
    let head = checkout.git.text(&["rev-parse", "HEAD"]).unwrap();
    for (line, urls) in
        [("gh pr create -f", 1), ("glab mr create -R acme/app", 1), ("gh pr create -R a/b", 0)]
    {
        let pull_request = checkout.gather(line).effects.remove(0).pull_request.unwrap();
        assert_eq!((&pull_request.head, pull_request.urls.len()), (&head, urls), "{line}");
    }
    assert!(checkout.forge.take_requests().is_empty());

    expect(
        "
        gh pr update-branch 1 => git_push(advance refs/heads/topic)
        gh pr close 1 -d => forge_write git_push(delete refs/heads/topic)
        gh api -X PUT repos/acme/app/pulls/1/update-branch => git_push(advance refs/heads/topic)
        gh api -X PUT repos/acme/app/contents/a -f branch=b => git_push(advance refs/heads/b)
        glab mr rebase 1 => git_push(rewrite refs/heads/topic)
        glab api projects/:fullpath/repository/commits -f branch=b => git_push(advance refs/heads/b)
        ",
        |line| {
            let effects = checkout.gather(line).effects;
            let push = effects[0].push.as_ref().expect(line);
            assert_eq!(
                (push.default_branch.as_deref(), push.url.as_str()),
                (Some("stable"), forge::REMOTE),
                "{line}"
            );
            effects
        },
    );
}

#[test]
#[ignore = "needs gh and glab"]
fn a_command_has_the_effects_of_the_requests_that_it_sends() {
    let checkout = Checkout::new();
    let triggers = Place::new().triggers;
    for line in [
        "gh pr create -t title -b body -H topic",
        "gh pr view 1 --json title",
        "gh pr comment 1 -b '@dependabot merge'",
        "gh pr review 1 -c -b fine",
        "gh pr review 1 -a",
        "gh pr edit 1 -t title",
        "gh pr close 1 -c done",
        "gh pr ready 1 --undo",
        "gh pr -t view merge 1 -s",
        "gh pr merge 1 -s --help=false",
        "gh pr merge 1 -s --help",
        "gh pr merge 1 --disable-auto",
        "gh issue create -t title -b body",
        "gh issue close 2",
        "gh label create bug",
        "gh -iXput api repos/acme/app/pulls/1/merge",
        "glab mr create -t title -d body -y",
        "glab mr view 1",
        "glab mr note 1 -m /merge",
        "glab mr update 1 --target-branch main",
        "glab mr close 1",
        "glab mr approve 1",
        "glab mr -m view merge 1",
    ] {
        checkout.succeed(line);
        let forge = if line.starts_with("glab") { ForgeKind::GitLab } else { ForgeKind::GitHub };
        let sent = checkout.take_requests().into_iter().flat_map(|it| api::classify(forge, &it, &triggers));
        assert_eq!(described(&sent.collect::<Vec<_>>()), described(&call(line).reading.effects), "{line}");
    }
}

#[test]
#[ignore = "needs gh and glab"]
fn a_command_reads_a_secret_only_if_its_requests_do() {
    let checkout = Checkout::new();
    for line in [
        "gh variable get A",
        "gh variable list -e qa",
        "gh variable list -o acme",
        "gh secret list",
        "gh run view 1",
        "gh repo view",
        "gh pr status",
        "glab variable get A",
        "glab variable list -g acme",
        "glab variable list --instance",
        "glab variable export",
        "glab securefile download 1",
        "glab securefile get 1",
        "glab opentofu state download a",
        "glab opentofu state list",
        "glab runner-controller token create 1",
        "glab schedule list",
        "glab token list",
        "glab ci get -p 1",
        "glab ci status",
    ] {
        // The stand-in answers most of these with 404, which is enough to see what was asked.
        checkout.run(line, &arguments(line));
        let forge = if line.starts_with("glab") { ForgeKind::GitLab } else { ForgeKind::GitHub };
        let sent = checkout.take_requests();
        assert!(!sent.is_empty(), "{line}");
        let effects: Vec<_> =
            sent.iter().flat_map(|it| api::classify(forge, it, &Triggers::default())).collect();
        assert_eq!(described(&effects), described(&call(line).reading.effects), "{line}");
    }
}

#[test]
#[ignore = "needs gh and glab"]
fn the_label_ids_and_searches_that_gh_sends_are_read() {
    let checkout = Checkout::new();
    for (line, expected) in [
        ("gh pr edit 1 --add-label bug", "L_1"),
        ("gh pr edit 1 --remove-label bug", ""),
        ("gh pr create -t title -b body -H topic -l bug", "L_1"),
        ("gh issue create -t title -b body -l bug", "L_1"),
    ] {
        checkout.succeed(line);
        let sent = checkout.take_requests();
        let ids: Vec<_> = sent.iter().flat_map(|it| api::label_ids(ForgeKind::GitHub, it)).collect();
        assert_eq!(ids.join(" "), expected, "{line}");
    }
    for line in
        ["gh pr status", "gh pr list -l 'good first issue' -A @me", "gh issue list -l bug -S sort:created"]
    {
        checkout.run(line, &arguments(line));
        let mut searches = Vec::new();
        for fields in checkout.take_requests().iter().map(Request::all_fields) {
            let roots = fields.values("query").flat_map(|text| api::roots(text, &fields, false).unwrap());
            for root in roots.filter(|root| root.name == "search") {
                searches.extend(root.arguments.values("query").map(api::repositories_searched));
            }
        }
        searches.dedup();
        assert_eq!(searches, [Some(vec!["acme/app".to_owned()])], "{line}");
    }
}

#[test]
#[ignore = "needs gh and glab"]
fn only_a_command_that_the_real_tool_lacks_is_left_to_it() {
    let checkout = Checkout::new();
    let home = checkout.forge.directory().display();
    std::fs::create_dir_all(format!("{home}/.local/share/gh/extensions/gh-dash")).unwrap();
    script(&format!("{home}/.local/share/gh/extensions/gh-dash/gh-dash"), &format!("touch {home}/ran"));
    for line in
        ["gh alias set 'pr unseen' 'pr merge'", "gh alias set unseen 'pr merge'", "glab alias set unseen mr"]
    {
        checkout.succeed(line);
    }
    let lacks = |line: &&str| real_tool_lacks(&checkout.tool(line), &call(line));
    let lacking = ["gh nonsense 1", "gh pr nonsense", "glab nonsense", "glab mr nonsense"];
    let others = ["gh dash", "gh unseen", "gh pr unseen", "glab unseen", "gh stack", "gh -x y nonsense"];
    assert_eq!(lacking.into_iter().chain(others).filter(lacks).collect::<Vec<_>>(), lacking);
    assert!(!checkout.forge.directory().join("ran").exists());
    assert!(checkout.forge.take_requests().is_empty());
}
