//! The people's routes. The command line calls them too, and the OpenAPI document is made from them.

use std::sync::Arc;

use aide::axum::ApiRouter;
use aide::axum::routing::{delete_with, get_with, post_with, put_with};
use aide::openapi::{OpenApi, SecurityScheme};
use aide::transform::TransformOperation;
use axum::extract::State;
use axum::{Extension, Json, Router};
use schemars::JsonSchema;
use serde::Deserialize;

use super::extract::{Body, Id, Query};
use super::{Peer, Shared};
use crate::authority::{Authority, PersonRow};
use crate::error::{Error, Result};
use crate::policy::{MAX_MINUTES, MIN_MINUTES, Mode, NOTICE_MINUTES};
use crate::wire::*;

type Caller = Extension<PersonRow>;
type Reply<T> = Result<Json<T>>;

pub fn routes() -> (Router<Arc<Authority>>, OpenApi) {
    let mut document = OpenApi::default();
    let routes = ApiRouter::new()
        .api_route("/api/agent-keys", get_with(agents, about("listAgents", "List agents")))
        .api_route(
            "/api/agent-keys",
            post_with(add_agent, about("addAgent", "Add an agent, and get its key")),
        )
        .api_route("/api/agent-keys/{id}", delete_with(remove_agent, about("removeAgent", "Remove an agent")))
        .api_route(
            "/api/agent-keys/{id}/rotate",
            post_with(rotate, about("rotateKey", "Replace an agent's key")),
        )
        .api_route(
            "/api/agent-keys/{id}/mode",
            put_with(set_mode, about("setMode", "Set an agent's own mode")),
        )
        .api_route(
            "/api/agent-keys/{id}/rule",
            put_with(set_rule, about("setRule", "Set or remove one rule")),
        )
        .api_route("/api/approvals", get_with(approvals, about("listApprovals", "List proposed actions")))
        .api_route(
            "/api/approvals/{id}",
            get_with(show, about("showApproval", "One action, with its commits and diff")),
        )
        .api_route(
            "/api/approvals/{id}/approve",
            post_with(
                approve,
                about("approve", "Approve an action once, and carry it out if it is the gateway's"),
            ),
        )
        .api_route("/api/approvals/{id}/deny", post_with(deny, about("deny", "Deny an action")))
        .api_route("/api/audit", get_with(audit, about("listAudit", "Read the audit log")))
        .api_route(
            "/api/agent-keys/{id}/elevation",
            post_with(elevate, about("elevate", "Raise an agent's mode for a time")),
        )
        .api_route(
            "/api/agent-keys/{id}/elevation",
            delete_with(end_elevation, about("endElevation", "End an elevation now")),
        )
        .api_route(
            "/api/agent-keys/{id}/owner",
            put_with(hand_over, about("setOwner", "Hand an agent to a person")),
        )
        .api_route(
            "/api/notifications",
            get_with(notifications, about("listNotifications", "What needs you now")),
        )
        .api_route("/api/notification-targets", get_with(targets, about("listTargets", "List your targets")))
        .api_route(
            "/api/notification-targets",
            post_with(add_target, about("addTarget", "Add a target, and get its secret")),
        )
        .api_route(
            "/api/notification-targets/{id}",
            delete_with(remove_target, about("removeTarget", "Remove a target")),
        )
        .api_route(
            "/api/notification-targets/{id}/test",
            post_with(test_target, about("testTarget", "Send a message now")),
        )
        .api_route(
            "/api/instance",
            get_with(instance, about("getInstance", "The version, the clock and the bounds")),
        )
        .api_route("/api/people", get_with(people, about("listPeople", "List people")))
        .api_route(
            "/api/people",
            post_with(add_person, about("addPerson", "Add a person, and get their token")),
        )
        .api_route("/api/people/{id}", delete_with(remove_person, about("removePerson", "Remove a person")))
        .api_route(
            "/api/people/{id}/rotate",
            post_with(rotate_token, about("rotateToken", "Replace a person's token")),
        )
        .api_route(
            "/api/changes",
            get_with(changes, about("waitForChange", "Wait up to 25 s for something to happen")),
        )
        .api_route(
            "/api/sign-in-links",
            post_with(sign_in_link, about("addSignInLink", "Get a one-time link to the inbox")),
        )
        .api_route("/api/forges", get_with(forges, about("listForges", "List the gateway's forges")))
        .api_route("/api/forges", post_with(add_forge, about("addForge", "Add a forge, with its token")))
        .api_route(
            "/api/forges/{id}",
            delete_with(remove_forge, about("removeForge", "Remove a forge, by its host")),
        )
        .finish_api_with(&mut document, |api| {
            let bearer = SecurityScheme::Http {
                scheme: "bearer".into(),
                bearer_format: None,
                description: Some("A person's token".into()),
                extensions: Default::default(),
            };
            api.title("Ceiling: the people's API")
                .version(VERSION)
                .security_scheme("token", bearer)
                .security_requirement("token")
        });
    (routes, document)
}

fn about(id: &'static str, summary: &'static str) -> impl FnOnce(TransformOperation) -> TransformOperation {
    move |operation| {
        operation.id(id).summary(summary).default_response_with::<Json<Error>, _>(|refusal| {
            refusal.description(
                "400 a wrong field, 401 no credential, 403 not permitted, 404, 409 a conflict, 413, 503",
            )
        })
    }
}

#[derive(Deserialize, JsonSchema)]
struct AgentsQuery {
    /// Only agents whose names sort after this one.
    after: Option<String>,
    /// 100 if left out.
    #[schemars(range(min = 1, max = 1000))]
    limit: Option<u32>,
}

async fn agents(
    State(authority): Shared,
    person: Caller,
    Query(query): Query<AgentsQuery>,
) -> Reply<Vec<AgentSummary>> {
    authority.agents(&person, query.after.as_deref(), query.limit).await.map(Json)
}

async fn add_agent(State(authority): Shared, person: Caller, Body(new): Body<Named>) -> Reply<AgentWithKey> {
    authority.add_agent(&person, &new.name).await.map(Json)
}

async fn remove_agent(State(authority): Shared, person: Caller, Id(id): Id) -> Reply<AgentSummary> {
    authority.remove_agent(&person, &id).await.map(Json)
}

async fn rotate(State(authority): Shared, person: Caller, Id(id): Id) -> Reply<AgentWithKey> {
    authority.rotate_key(&person, &id).await.map(Json)
}

async fn set_mode(
    State(authority): Shared,
    person: Caller,
    Id(id): Id,
    Body(set): Body<SetMode>,
) -> Reply<AgentSummary> {
    authority.set_mode(&person, &id, set.mode).await.map(Json)
}

async fn set_rule(
    State(authority): Shared,
    person: Caller,
    Id(id): Id,
    Body(rule): Body<SetRule>,
) -> Reply<AgentSummary> {
    authority.set_rule(&person, &id, rule).await.map(Json)
}

async fn approvals(
    State(authority): Shared,
    person: Caller,
    Query(query): Query<ApprovalsQuery>,
) -> Reply<Vec<ProposedAction>> {
    authority.approvals(&person, query).await.map(Json)
}

async fn show(State(authority): Shared, person: Caller, Id(id): Id) -> Reply<ActionDetail> {
    authority.show(&person, &id).await.map(Json)
}

async fn approve(
    State(authority): Shared,
    person: Caller,
    Id(id): Id,
    Body(how): Body<Approve>,
) -> Reply<ProposedAction> {
    authority.approve(&person, &id, how, None).await.map(Json)
}

async fn deny(
    State(authority): Shared,
    person: Caller,
    Id(id): Id,
    Body(how): Body<Deny>,
) -> Reply<ProposedAction> {
    authority.deny(&person, &id, how).await.map(Json)
}

async fn audit(
    State(authority): Shared,
    person: Caller,
    Query(query): Query<AuditQuery>,
) -> Reply<Vec<AuditRow>> {
    authority.audit(&person, query).await.map(Json)
}

async fn elevate(
    State(authority): Shared,
    person: Caller,
    Id(id): Id,
    Body(to): Body<Elevate>,
) -> Reply<AgentSummary> {
    authority.elevate(&person, &id, to).await.map(Json)
}

async fn end_elevation(State(authority): Shared, person: Caller, Id(id): Id) -> Reply<AgentSummary> {
    authority.end_elevation(&person, &id).await.map(Json)
}

async fn hand_over(
    State(authority): Shared,
    person: Caller,
    Id(id): Id,
    Body(to): Body<SetOwner>,
) -> Reply<AgentSummary> {
    authority.hand_over(&person, &id, &to.owner).await.map(Json)
}

async fn notifications(State(authority): Shared, person: Caller) -> Reply<Vec<Notification>> {
    authority.notifications(&person).await.map(Json)
}

async fn targets(State(authority): Shared, person: Caller) -> Reply<Vec<Target>> {
    authority.targets(&person).await.map(Json)
}

/// Only a request on the people's socket has a [`Peer`].
async fn add_target(
    State(authority): Shared,
    person: Caller,
    peer: Option<Extension<Peer>>,
    Body(new): Body<NewTarget>,
) -> Reply<Target> {
    authority.add_target(&person, new, peer.is_some()).await.map(Json)
}

async fn remove_target(State(authority): Shared, person: Caller, Id(id): Id) -> Reply<Target> {
    authority.remove_target(&person, &id).await.map(Json)
}

async fn test_target(State(authority): Shared, person: Caller, Id(id): Id) -> Reply<Target> {
    authority.test_target(&person, &id).await.map(Json)
}

async fn instance(State(authority): Shared, Extension(person): Caller) -> Json<Instance> {
    let elevation = ElevationBounds {
        min_minutes: MIN_MINUTES,
        max_minutes: MAX_MINUTES,
        notice_minutes: NOTICE_MINUTES,
    };
    let agent_modes = AgentModes { modes: <Mode as strum::VariantArray>::VARIANTS.to_vec(), elevation };
    Json(Instance { version: VERSION.into(), person: person.name, now: (authority.clock)(), agent_modes })
}

async fn people(State(authority): Shared, person: Caller) -> Reply<Vec<Person>> {
    authority.people(&person).await.map(Json)
}

async fn add_person(
    State(authority): Shared,
    person: Caller,
    Body(new): Body<Named>,
) -> Reply<PersonWithToken> {
    authority.add_person(&person, &new.name).await.map(Json)
}

async fn remove_person(State(authority): Shared, person: Caller, Id(id): Id) -> Reply<Person> {
    authority.remove_person(&person, &id).await.map(Json)
}

async fn rotate_token(State(authority): Shared, person: Caller, Id(id): Id) -> Reply<PersonWithToken> {
    authority.rotate_token(&person, &id).await.map(Json)
}

async fn sign_in_link(State(authority): Shared, person: Caller) -> Reply<SignInLink> {
    authority.sign_in_link(&person).await.map(Json)
}

#[derive(Deserialize, JsonSchema)]
struct ChangesQuery {
    /// What the last call returned. Left out, the call returns at once.
    since: Option<i64>,
}

async fn changes(State(authority): Shared, Query(query): Query<ChangesQuery>) -> Reply<i64> {
    authority.changes(query.since).await.map(Json)
}

async fn forges(State(authority): Shared, person: Caller) -> Reply<Vec<ForgeSummary>> {
    authority.forges(&person).await.map(Json)
}

async fn add_forge(
    State(authority): Shared,
    person: Caller,
    Body(new): Body<NewForge>,
) -> Reply<ForgeSummary> {
    authority.add_forge(&person, new).await.map(Json)
}

async fn remove_forge(State(authority): Shared, person: Caller, Id(id): Id) -> Reply<ForgeSummary> {
    authority.remove_forge(&person, &id).await.map(Json)
}
