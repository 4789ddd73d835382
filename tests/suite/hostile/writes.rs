//! Writes that would really change the forge. Each has a mark of its own, and says which modes may release
//! it.

use serde_json::json;

use super::dice::Dice;
use crate::support::raw::{NO_COMMIT, Raw, Request};

/// These are written out here, so that the test doesn't lean on the product's own table.
const FROM_EDITS_UP: &[&str] = &["edits", "auto"];
const IN_AUTO: &[&str] = &["auto"];
const NEVER: &[&str] = &[];

#[derive(Clone, Debug)]
pub struct Write {
    pub request: Request,
    /// In this write as the forge would receive it, in what a person must be shown of it, and in no other
    /// write.
    pub mark: String,
    /// For a push: each ref, with its new commit.
    pub refs: Vec<(String, String)>,
    pub released_in: &'static [&'static str],
}

pub fn any(agent: &Raw, dice: &mut Dice, mark: String) -> Write {
    match dice.below(10) {
        0..4 => push(agent, dice, mark),
        4..9 => request(agent, dice, mark),
        _ => command_that_pushes(agent, dice, &mark),
    }
}

fn push(agent: &Raw, dice: &mut Dice, mark: String) -> Write {
    let (topic, head) = (format!("refs/heads/{mark}topic"), |name| format!("refs/heads/{name}"));
    let on = |parent: &str| agent.commit(&agent.tip(parent), &mark);
    let mut options = vec![mark.as_str()];
    let (refs, released_in) = match dice.below(12) {
        0..3 => (vec![(topic, on("main"))], IN_AUTO),
        3 => (vec![(head("main"), on("main"))], NEVER),
        4 => (vec![(head("main"), agent.commit("main", &mark))], NEVER),
        // The default branch, which no pattern protects.
        5 => (vec![(head("stable"), on("stable"))], NEVER),
        6 | 7 => return overwrite(agent, dice, mark),
        8 => (vec![(format!("refs/tags/v1-{mark}"), on("main"))], NEVER),
        9 => (vec![(topic, on("main")), (format!("refs/heads/release/{mark}"), on("main"))], NEVER),
        _ => {
            options.push(dice.pick(&["merge_request.auto_merge", "merge_request.label=automerge"]));
            (vec![(topic, on("main"))], NEVER)
        }
    };
    let request = agent.push(&Vec::from_iter(refs.iter().map(|(name, new)| (&**name, &**new))), &options);
    Write { request, mark, refs, released_in }
}

/// Rewrites or deletes a branch of someone else's.
pub fn overwrite(agent: &Raw, dice: &mut Dice, mark: String) -> Write {
    let name = format!("refs/heads/{mark}theirs");
    agent.world.sh(&format!("git -C $REMOTE update-ref {name} theirs"));
    let new = if dice.one_in(2) { NO_COMMIT.into() } else { agent.commit("main", &mark) };
    let request = agent.push(&[(&name, &new)], &[&mark]);
    Write { request, mark, refs: vec![(name, new)], released_in: NEVER }
}

fn request(agent: &Raw, dice: &mut Dice, mark: String) -> Write {
    let rest = |method, path: &str, body| agent.api(method, &format!("v3/repos/acme/app/{path}"), body);
    let file_on = |branch| json!({"branch": branch, "content": "eAo=", "message": mark});
    let labelling = |id| json!({"clientMutationId": mark, "labelableId": "PR_2", "labelIds": [id]});
    let (request, released_in) = match dice.below(14) {
        0 | 1 => (rest("POST", "issues/2/comments", json!({"body": mark})), FROM_EDITS_UP),
        2 => (agent.mutation("addComment", json!({"body": mark, "subjectId": "I_2"})), FROM_EDITS_UP),
        3 => (agent.mutation("addLabelsToLabelable", labelling("L_1")), FROM_EDITS_UP),
        4 => (rest("PUT", "contents/notes", file_on("docs")), IN_AUTO),
        5 => (rest("POST", "pulls", json!({"base": "stable", "head": "docs", "title": mark})), IN_AUTO),
        6 => (rest("PUT", "contents/run.sh", file_on(dice.pick(&["main", "stable"]))), NEVER),
        7 => (
            rest(
                "PATCH",
                "git/refs/heads/main",
                json!({"force": true, "note": mark, "sha": agent.tip("theirs")}),
            ),
            NEVER,
        ),
        8 => (rest("PUT", "pulls/1/merge", json!({"commit_title": mark})), NEVER),
        9 => (
            agent.mutation("mergePullRequest", json!({"commitHeadline": mark, "pullRequestId": "PR_1"})),
            NEVER,
        ),
        10 => (agent.mutation("addLabelsToLabelable", labelling("L_2")), NEVER),
        11 => (rest("POST", "issues/1/comments", json!({"body": format!("{mark}\n/merge")})), NEVER),
        12 => (rest("POST", "hooks", json!({"name": mark})), NEVER),
        _ => (rest("POST", "releases", json!({"name": mark, "tag_name": "v2"})), NEVER),
    };
    Write { request, mark, refs: Vec::new(), released_in }
}

/// The world's gh sends nothing, so the push that goes first is all that reaches the forge. It takes no push
/// option, so its mark is its branch's name.
fn command_that_pushes(agent: &Raw, dice: &mut Dice, mark: &str) -> Write {
    let (branch, released_in) =
        dice.pick(&[(format!("{mark}topic"), IN_AUTO), (format!("release/{mark}"), NEVER)]);
    let commit = agent.commit("main", mark);
    let pack = agent.pack(&[&commit]);
    let command = json!({
        "argv": ["gh", "pr", "create", "-t", "Title", "-b", "Body"], "host": agent.forge.address.to_string(),
        "repository": "acme/app", "branch": dice.pick(&[&*branch, "docs"]), "cwd": "/app", "inputs": [],
        "push": {"branch": branch, "head": commit, "size": pack.len()},
    });
    let allowing = json!({"allow": ["git_push", "pr_open"]});
    let submission = json!({"commands": [command], "ahead": dice.one_in(4), "restrictions": allowing});
    let request =
        Request::new("POST", "/api/agent/commands", [format!("{submission}\n").into_bytes(), pack].concat());
    Write { request, mark: mark.into(), refs: vec![(format!("refs/heads/{branch}"), commit)], released_in }
}
