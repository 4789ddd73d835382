//! The arguments of `git push` and `git send-pack`, and the pull requests and merges that a push can start.

use super::options::{Options, Spec};
use crate::policy::{ActionType, Change, Effect, Push, PushRequest, RefUpdate, RepoId, Triggers};
use crate::text;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PushArgs {
    pub request: PushRequest,
    pub dry_run: bool,
    /// The caller asked to skip the pre-push hook.
    pub skips_hook: bool,
    /// The positions, among the arguments, of the words that say so.
    pub no_verify_at: Vec<usize>,
    /// There is an option that this reading doesn't know.
    pub unsure: bool,
    /// `send-pack` takes more refs on standard input.
    pub reads_stdin: bool,
    pub(super) help: bool,
}

impl PushArgs {
    pub fn of_push(args: &[String]) -> Self {
        const SPEC: Spec = "v|verbose q|quiet repo= all branches mirror d|delete tags n|dry-run porcelain f|force
            force-with-lease? force-if-includes recurse-submodules= thin receive-pack= exec= u|set-upstream progress
            prune verify follow-tags signed? atomic o|push-option= 4|ipv4 6|ipv6";
        Self::of(&Options::parse(SPEC, args))
    }

    pub fn of_send_pack(args: &[String]) -> Self {
        const SPEC: Spec = "v|verbose q|quiet receive-pack= exec= remote= all n|dry-run mirror f|force signed?
            push-option= progress thin atomic stateless-rpc stdin helper-status force-with-lease? force-if-includes";
        let mut push = Self::of(&Options::parse(SPEC, args));
        push.request.plumbing = true;
        push
    }

    fn of(options: &Options) -> Self {
        let mut operands = options.operands.iter().map(|&word| word.to_owned());
        let request = PushRequest {
            remote: operands.next().or(options.value("repo").map(String::from)),
            refspecs: operands.collect(),
            all: options.on("all") || options.on("branches"),
            mirror: options.on("mirror"),
            tags: options.on("tags"),
            delete: options.on("delete"),
            force: options.on("force") || options.on("force-with-lease"),
            prune: options.on("prune"),
            follow_tags: options.setting("follow-tags"),
            options: options.values("push-option").into_iter().map(String::from).collect(),
            receive_pack: Some(
                [options.values("receive-pack"), options.values("exec")].concat().join(" or "),
            )
            .filter(|named| !named.is_empty()),
            plumbing: false,
        };
        Self {
            request,
            dry_run: options.surely("dry-run"),
            skips_hook: options.setting("verify") == Some(false),
            no_verify_at: options.turned_off_at("verify"),
            unsure: options.unsure,
            reads_stdin: options.on("stdin") || options.on("stateless-rpc"),
            help: options.help,
        }
    }

    /// The effects that the words show without a repository. The destination stays unknown.
    pub(super) fn effects_by_words(&self, summary: String) -> Vec<Effect> {
        if self.dry_run {
            return Vec::new();
        }
        let named = self.request.refspecs.iter().filter_map(|refspec| refspec.rsplit(':').next());
        let updates = named.map(|name| RefUpdate { name: name.into(), ..RefUpdate::default() }).collect();
        let mut effects =
            triggered_by(&Push { updates, options: self.request.options.clone(), ..Push::default() });
        effects.insert(0, Effect::new(ActionType::GitPush, summary));
        effects
    }
}

/// What a forge would do on receiving this push: GitLab's push options, and Gerrit's and Gitea's `refs/for/`.
fn triggered_by(push: &Push) -> Vec<Effect> {
    let reviews: Vec<&str> =
        push.updates.iter().filter_map(|update| update.name.strip_prefix("refs/for/")).collect();
    let gerrit =
        reviews.iter().filter_map(|name| name.split_once('%')).flat_map(|(_, options)| options.split(','));
    let options = push.options.iter().map(String::as_str).chain(gerrit);
    let keys: Vec<String> =
        options.map(|option| option.split('=').next().unwrap_or_default().to_lowercase()).collect();
    let gitlab = |names: &[&str]| {
        let mut parts = keys.iter().filter_map(|key| key.split_once('.'));
        parts.any(|(space, name)| {
            matches!(space.trim(), "mr" | "merge_request") && names.contains(&name.trim())
        })
    };
    let submits = !reviews.is_empty() && keys.iter().any(|key| key.trim() == "submit");

    let mut effects = Vec::new();
    let mut add =
        |kind, summary| effects.push(Effect { push: Some(push.clone()), ..Effect::new(kind, summary) });
    if !reviews.is_empty() || gitlab(&["create", "target", "target_project"]) {
        add(ActionType::PrOpen, "open a pull request");
    }
    if submits || gitlab(&["auto_merge", "merge_when_pipeline_succeeds"]) {
        add(ActionType::GitMerge, "have the forge merge it");
    }
    effects
}

/// The effects of pushes whose refs are known.
pub fn effects_of(pushes: &[Push], words: &[String], _triggers: &Triggers) -> Vec<Effect> {
    let each = pushes.iter().flat_map(|push| {
        [Effect::pushing(push.clone(), summary_of(push))].into_iter().chain(triggered_by(push))
    });
    each.map(|effect| Effect { words: words.to_vec(), ..effect }).collect()
}

pub fn summary_of(push: &Push) -> String {
    let place =
        if push.url.starts_with('/') { push.url.clone() } else { RepoId::of_url(&push.url).to_string() };
    let phrase = |update: &RefUpdate| {
        let name = if update.name.starts_with("refs/tags/") {
            format!("the tag {}", update.short_name())
        } else {
            update.short_name().into()
        };
        match update.change {
            Change::Create if update.branch().is_none() => format!("push {name}"),
            Change::Create | Change::Advance => format!("push to {name}"),
            Change::Rewrite => format!("overwrite {name}"),
            Change::Delete => format!("delete {name}"),
        }
    };
    match push.updates.as_slice() {
        [] => format!("push to {place}"),
        few @ ([_] | [_, _] | [_, _, _]) => {
            format!("{} on {place}", few.iter().map(phrase).collect::<Vec<_>>().join(", "))
        }
        many => format!("push to {} on {place}", text::count(many.len(), "ref")),
    }
}
