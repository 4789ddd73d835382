//! The laws of an action's life, each over every basis, stage, step and time, or over every short history.

use ceiling::approval::{Basis, Ending, Life, Stage, Step};
use ceiling::policy::Time;
use chrono::TimeDelta;
use itertools::iproduct;

const EXPIRY: Time = Time::from_timestamp_secs(1_800_000_000).unwrap();
const BASES: [Basis; 2] = [Basis::Claims, Basis::Facts];
const ENDS: [Stage; 4] = [Stage::Executed, Stage::Failed, Stage::Denied, Stage::Expired];
const APPROVED_AND_RUNNING: Stage = Stage::Running { approved: true };
/// Enough to approve, start, change nothing, start again, be interrupted, resume and finish.
const LONGEST_HISTORY: usize = 8;

fn in_time() -> Time {
    EXPIRY - TimeDelta::nanoseconds(1)
}

fn too_late() -> [Time; 2] {
    [EXPIRY, EXPIRY + TimeDelta::days(1)]
}

fn times() -> impl Iterator<Item = Time> + Clone {
    [in_time()].into_iter().chain(too_late())
}

/// Each stage names the next, so that a new one doesn't compile until it is listed.
fn stages() -> impl Iterator<Item = Stage> + Clone {
    std::iter::successors(Some(Stage::Pending), |stage| match stage {
        Stage::Pending => Some(Stage::Approved),
        Stage::Approved => Some(Stage::Running { approved: true }),
        Stage::Running { approved: true } => Some(Stage::Running { approved: false }),
        Stage::Running { approved: false } => Some(Stage::Interrupted { approved: true }),
        Stage::Interrupted { approved: true } => Some(Stage::Interrupted { approved: false }),
        Stage::Interrupted { approved: false } => Some(Stage::TakenBack),
        Stage::TakenBack => Some(Stage::Executed),
        Stage::Executed => Some(Stage::Failed),
        Stage::Failed => Some(Stage::Denied),
        Stage::Denied => Some(Stage::Expired),
        Stage::Expired => None,
    })
}

/// Listed as the stages are.
fn steps() -> impl Iterator<Item = Step> + Clone {
    std::iter::successors(Some(Step::Approve), |&step| match step {
        Step::Approve => Some(Step::Deny),
        Step::Deny => Some(Step::Expire),
        Step::Expire => Some(Step::Interrupt),
        Step::Interrupt => Some(Step::Resume),
        Step::Resume => Some(Step::Start(Basis::Claims)),
        Step::Start(by) => Some(Step::Finish(by, Ending::Succeeded)),
        Step::Finish(by, Ending::Succeeded) => Some(Step::Finish(by, Ending::Failed)),
        Step::Finish(by, Ending::Failed) => Some(Step::Finish(by, Ending::ChangedNothing)),
        Step::Finish(Basis::Claims, Ending::ChangedNothing) => Some(Step::Start(Basis::Facts)),
        Step::Finish(Basis::Facts, Ending::ChangedNothing) => None,
    })
}

fn life(basis: Basis, stage: Stage) -> Life {
    Life { basis, stage, expires_at: EXPIRY }
}

fn stage_after(basis: Basis, stage: Stage, step: Step, now: Time) -> Option<Stage> {
    life(basis, stage).after(step, now).map(|life| life.stage)
}

fn is_running(stage: Stage) -> bool {
    matches!(stage, Stage::Running { .. })
}

/// Every history that can follow a stage, as each step with the life that it led to. The clock may go back.
fn histories(basis: Basis, first: Stage) -> Vec<Vec<(Step, Life)>> {
    let (mut all, mut longest) = (Vec::new(), vec![Vec::<(Step, Life)>::new()]);
    for _ in 0..LONGEST_HISTORY {
        let longer = iproduct!(&longest, steps(), [in_time(), EXPIRY]).filter_map(|(history, step, now)| {
            let last = history.last().map_or(life(basis, first), |&(_, life)| life);
            Some([history.as_slice(), &[(step, last.after(step, now)?)]].concat())
        });
        longest = longer.collect();
        all.extend(longest.clone());
    }
    all
}

#[test]
fn only_an_approval_starts() {
    for basis in BASES {
        let mut ran = 0;
        for history in histories(basis, Stage::Pending) {
            let &(_, last) = history.last().unwrap();
            if is_running(last.stage) || last.stage == Stage::Executed || last.permit().is_some() {
                assert_eq!([history[0].0, history[1].0], [Step::Approve, Step::Start(basis)], "{history:?}");
                assert!(last.permit().is_none_or(|permit| permit.is_approved()), "{history:?}");
                ran += 1;
            }
        }
        assert!(ran > 0);

        // Nor does what the mode released ever come to count as approved.
        for history in histories(basis, Stage::Running { approved: false }) {
            let &(_, last) = history.last().unwrap();
            assert!(![Stage::Approved, APPROVED_AND_RUNNING].contains(&last.stage), "{history:?}");
        }
    }
}

#[test]
fn an_action_starts_again_only_after_a_run_that_changed_nothing() {
    let mut second_starts = 0;
    for (basis, first) in iproduct!(BASES, stages()) {
        for history in histories(basis, first) {
            let mut may_have_acted = !matches!(first, Stage::Pending | Stage::Approved);
            for &(step, _) in &history {
                match step {
                    Step::Start(_) => {
                        assert!(!may_have_acted, "{first:?}, {history:?}");
                        may_have_acted = true;
                    }
                    Step::Finish(_, Ending::ChangedNothing) => may_have_acted = false,
                    // A door that never heard its answer asks again. The gateway has no such excuse.
                    Step::Resume => assert_eq!(basis, Basis::Claims, "{first:?}, {history:?}"),
                    _ => {}
                }
            }
            let starts = history.iter().filter(|(step, _)| matches!(step, Step::Start(_)));
            second_starts += usize::from(starts.count() > 1);
        }
    }
    assert!(second_starts > 0);

    for (basis, stage, step, now) in iproduct!(BASES, stages(), steps(), times()) {
        let after = stage_after(basis, stage, step, now);
        if after.is_some_and(is_running) {
            assert!(matches!(step, Step::Start(_) | Step::Resume), "{basis:?} {stage:?} {step:?}");
        }
        // Nobody knows what an interrupted run did.
        if matches!(stage, Stage::Interrupted { .. }) {
            assert_ne!(after, Some(Stage::Approved), "{basis:?} {step:?}");
        }
    }
}

#[test]
fn a_claim_moves_no_fact() {
    let is_a_doors = |step: &Step| {
        matches!(step, Step::Start(Basis::Claims) | Step::Finish(Basis::Claims, _) | Step::Resume)
    };
    for step in steps().filter(is_a_doors) {
        for (stage, now) in iproduct!(stages(), times()) {
            assert_eq!(stage_after(Basis::Facts, stage, step, now), None, "{stage:?} {step:?}");
        }
        assert!(
            stages().any(|stage| stage_after(Basis::Claims, stage, step, in_time()).is_some()),
            "{step:?}"
        );
    }
    for (basis, stage) in iproduct!(BASES, stages()) {
        let before = life(basis, stage);
        assert_eq!(before.permit().is_some(), basis == Basis::Facts && is_running(stage), "{before:?}");
        for after in iproduct!(steps(), times()).filter_map(|(step, now)| before.after(step, now)) {
            assert_eq!(after.basis, basis);
        }
    }
}

#[test]
fn an_approval_ends() {
    for (basis, stage, step) in iproduct!(BASES, stages(), steps()) {
        for after in too_late().into_iter().filter_map(|now| stage_after(basis, stage, step, now)) {
            assert!(after != Stage::Approved && !is_running(after), "{basis:?} {stage:?} {step:?}");
        }
        for after in times().filter_map(|now| life(basis, stage).after(step, now)) {
            assert_eq!(after.expires_at, EXPIRY, "{basis:?} {stage:?} {step:?}");
        }
    }
    for (basis, stage, step, expected) in [
        (Basis::Facts, Stage::Pending, Step::Approve, Stage::Approved),
        (Basis::Facts, Stage::Approved, Step::Start(Basis::Facts), APPROVED_AND_RUNNING),
        (Basis::Claims, Stage::Interrupted { approved: true }, Step::Resume, APPROVED_AND_RUNNING),
    ] {
        assert_eq!(stage_after(basis, stage, step, in_time()), Some(expected));
    }
}

#[test]
fn an_approval_can_be_taken_back_until_it_is_carried_out() {
    for (basis, stage, now) in iproduct!(BASES, stages(), times()) {
        let expected = match (basis, stage) {
            (_, Stage::Pending | Stage::Approved) => Some(Stage::Denied),
            (Basis::Claims, APPROVED_AND_RUNNING) => Some(Stage::TakenBack),
            // Its door has not reported, and could resume it.
            (Basis::Claims, Stage::Interrupted { approved: true }) => Some(Stage::TakenBack),
            _ => None,
        };
        assert_eq!(stage_after(basis, stage, Step::Deny, now), expected, "{basis:?} {stage:?}");
    }
    let afterwards = histories(Basis::Claims, Stage::TakenBack);
    assert!(!afterwards.is_empty());
    for history in afterwards {
        assert!(history.iter().all(|(_, life)| ENDS.contains(&life.stage)), "{history:?}");
    }
}

#[test]
fn the_end_is_the_end() {
    for (basis, stage) in iproduct!(BASES, stages()).filter(|&pair| pair != (Basis::Facts, Stage::TakenBack))
    {
        for now in times() {
            let ways_out: Vec<Step> =
                steps().filter(|&step| life(basis, stage).after(step, now).is_some()).collect();
            assert_eq!(ways_out.is_empty(), ENDS.contains(&stage), "{basis:?} {stage:?}: {ways_out:?}");
        }
    }
}
