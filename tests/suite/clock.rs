//! What ends by the clock, with an authority whose clock the test sets.

use std::sync::{Arc, Mutex};

use ceiling::authority::{Authority, PersonRow, Store};
use ceiling::error::Code;
use ceiling::policy::{Action, ActionType, Effect, Mode, Time};
use ceiling::secret::Secret;
use ceiling::wire::*;
use chrono::TimeDelta;

const START: Time = Time::from_timestamp_secs(1_800_000_000).unwrap();
const HOUR: i64 = 3600;

struct Bench {
    authority: Arc<Authority>,
    store: Store,
    now: Arc<Mutex<Time>>,
    key: Secret,
    owner: PersonRow,
    dir: tempfile::TempDir,
}

impl Bench {
    async fn new() -> Self {
        let (dir, now, owner) =
            (tempfile::tempdir().unwrap(), Arc::new(Mutex::new(START)), PersonRow::owner());
        let store = match crate::support::postgres::if_chosen() {
            Some(url) => Store::postgres(&url).await.unwrap(),
            None => Store::sqlite(&dir.path().join("store.db")).await.unwrap(),
        };
        let authority = Self::open(&store, &dir, &now).await;
        let key = authority.add_agent(&owner, "dev").await.unwrap().key;
        Self { authority, store, now, key, owner, dir }
    }

    async fn open(store: &Store, dir: &tempfile::TempDir, now: &Arc<Mutex<Time>>) -> Arc<Authority> {
        let now = now.clone();
        let authority = Authority::open(
            store.clone(),
            &ceiling::config::Home::at(dir.path()),
            Box::new(move || *now.lock().unwrap()),
        )
        .await
        .unwrap();
        authority.reread_config().await.unwrap();
        authority
    }

    async fn restart(&mut self) {
        self.authority = Self::open(&self.store, &self.dir, &self.now).await;
    }

    fn set(&self, seconds_from_start: i64) {
        *self.now.lock().unwrap() = START + TimeDelta::seconds(seconds_from_start);
    }

    async fn elevate_for_an_hour(&self) {
        self.authority
            .elevate(&self.owner, "dev", Elevate { mode: Mode::Auto, minutes: 60, reason: None })
            .await
            .unwrap();
    }

    async fn ask(&self, kind: ActionType) -> Answer {
        let action = Action { effects: vec![Effect::new(kind, "x")], ..Action::default() };
        self.authority
            .ask(&self.key, Claim { action, evidence: Some(Evidence::default()), ..Claim::default() })
            .await
            .unwrap()
            .0
    }

    async fn hold(&self, kind: ActionType) -> String {
        match self.ask(kind).await {
            Answer::Held { action } => action.id.0,
            other => panic!("not held: {other:?}"),
        }
    }

    async fn left(&self) -> Option<(u32, bool)> {
        self.authority
            .standing(&self.key)
            .await
            .unwrap()
            .elevation
            .map(|left| (left.minutes_left, left.ending_soon))
    }
}

#[tokio::test]
async fn an_elevation_holds_in_its_last_second_and_not_in_the_next() {
    let bench = Bench::new().await;
    bench.elevate_for_an_hour().await;
    for (at, left) in
        [(0, (60, false)), (HOUR - 601, (11, false)), (HOUR - 600, (10, true)), (HOUR - 1, (1, true))]
    {
        bench.set(at);
        assert_eq!(bench.left().await, Some(left));
        assert_eq!(bench.authority.notifications(&bench.owner).await.unwrap().len(), usize::from(left.1));
    }
    assert!(matches!(bench.ask(ActionType::PrOpen).await, Answer::Run { .. }));
    let log = bench.authority.audit(&bench.owner, AuditQuery::default()).await.unwrap();

    bench.set(HOUR);
    assert_eq!(bench.left().await, None);
    assert_eq!(
        bench.authority.audit(&bench.owner, AuditQuery::default()).await.unwrap(),
        log,
        "expiry is no event"
    );
    bench.hold(ActionType::PrOpen).await;
}

#[tokio::test]
async fn a_clock_set_back_revives_nothing_that_was_seen_to_end() {
    let mut bench = Bench::new().await;
    bench.elevate_for_an_hour().await;
    let approved = bench.hold(ActionType::Deploy).await;
    bench.authority.approve(&bench.owner, &approved, Approve::default(), None).await.unwrap();
    let unanswered = bench.hold(ActionType::Sudo).await;

    // The only call that sees them ended is one that fails.
    bench.set(24 * HOUR);
    let refused = bench.authority.approve(&bench.owner, &unanswered, Approve::default(), None).await;
    assert_eq!(refused.unwrap_err().code, Code::Conflict);

    bench.set(60);
    bench.restart().await;
    assert_eq!(bench.left().await, None);
    assert_ne!(bench.hold(ActionType::Deploy).await, approved);
    assert_ne!(bench.hold(ActionType::Sudo).await, unanswered);

    // Nor is the clock stuck at the later time: a new elevation lasts its hour.
    bench.elevate_for_an_hour().await;
    bench.set(60 + HOUR);
    assert_eq!(bench.left().await, None);
}

#[tokio::test]
async fn an_approval_and_a_denial_stand_until_the_last_second() {
    let bench = Bench::new().await;
    let (approved, denied) = (bench.hold(ActionType::Deploy).await, bench.hold(ActionType::Sudo).await);
    bench.authority.approve(&bench.owner, &approved, Approve::default(), None).await.unwrap();
    bench.authority.deny(&bench.owner, &denied, Deny::default()).await.unwrap();
    bench.set(24 * HOUR - 1);
    assert!(matches!(bench.ask(ActionType::Deploy).await, Answer::Run { .. }));
    assert!(matches!(bench.ask(ActionType::Sudo).await, Answer::Denied { .. }));
    bench.set(24 * HOUR);
    assert_ne!(bench.hold(ActionType::Sudo).await, denied);
}

#[tokio::test]
async fn a_released_action_warns_once_that_the_elevation_is_ending() {
    let bench = Bench::new().await;
    bench.elevate_for_an_hour().await;
    let mut warned = Vec::new();
    for at in [0, HOUR - 300, HOUR - 200] {
        bench.set(at);
        warned.push(matches!(bench.ask(ActionType::PrOpen).await, Answer::Run { notice: Some(_), .. }));
    }
    assert_eq!(warned, [false, true, false]);
}

#[tokio::test]
async fn the_log_keeps_everything_unless_the_owner_sets_a_retention() {
    let bench = Bench::new().await;
    let old = bench.hold(ActionType::Deploy).await;
    bench.set(40 * 24 * HOUR);
    let recent = bench.hold(ActionType::Sudo).await;
    let rows = async || bench.authority.audit(&bench.owner, AuditQuery::default()).await.unwrap().len();
    bench.authority.prune().await.unwrap();
    assert_eq!(rows().await, 3);

    std::fs::write(bench.dir.path().join("policy.toml"), "keep_log_for = '30d'").unwrap();
    bench.authority.reread_config().await.unwrap();
    bench.authority.prune().await.unwrap();
    assert_eq!(rows().await, 1);
    assert_eq!(bench.authority.show(&bench.owner, &old).await.unwrap_err().code, Code::NotFound);
    assert!(bench.authority.show(&bench.owner, &recent).await.is_ok());
}

#[tokio::test]
async fn of_many_questions_at_once_each_gets_its_own_answer() {
    let bench = Bench::new().await;
    let (stranger, action) =
        (Secret::new("guess"), |kind| Action { effects: vec![Effect::new(kind, "x")], ..Action::default() });
    let asked = (0..60).map(|number| {
        let kind = if number % 3 == 0 { ActionType::Sudo } else { ActionType::GitCommit };
        let ask = Claim { action: action(kind), evidence: Some(Evidence::default()), ..Claim::default() };
        bench.authority.ask(if number % 3 == 2 { &stranger } else { &bench.key }, ask)
    });
    for three in futures_util::future::join_all(asked).await.chunks(3) {
        assert!(matches!(three, [Ok((Answer::Held { .. }, _)), Ok((Answer::Run { .. }, _)), Err(_)]));
    }
    assert_eq!(bench.authority.audit(&bench.owner, AuditQuery::default()).await.unwrap().len(), 1 + 1 + 20);
}
