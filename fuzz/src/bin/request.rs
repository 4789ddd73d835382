//! The first line is a method and a path, with a space between. The rest is the body, and is also tried as a
//! GraphQL document and as a search.
#![no_main]

use std::time::{Duration, Instant};

use ceiling::classify::Surroundings;
use ceiling::classify::forge::api::{self, Body, Request};
use ceiling::policy::ForgeKind;

const PATIENCE: Duration = Duration::from_secs(5);

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let started = Instant::now();
    let mut parts = input.splitn(2, |&byte| byte == b'\n');
    let line = String::from_utf8_lossy(parts.next().unwrap_or_default());
    let body = parts.next().unwrap_or_default();
    let text = String::from_utf8_lossy(body);

    let (method, path) = line.split_once(' ').unwrap_or(("POST", &line));
    let request = Request {
        method: method.into(),
        path_and_query: path.into(),
        body: Body::Bytes(body.into()),
        ..Request::default()
    };
    let is_plain_read = api::is_plain_read(&request);
    for forge in [ForgeKind::GitHub, ForgeKind::GitLab, ForgeKind::Gitea] {
        let effects = api::classify(forge, &request, ceiling_fuzz::Fuzzed("").triggers());
        let labels = api::label_ids(forge, &request);
        if is_plain_read {
            assert!(effects.is_empty() && labels.is_empty());
        }
    }
    for of_mutations in [true, false] {
        api::roots(&text, &request.all_fields(), of_mutations);
    }
    if let Some(repositories) = api::repositories_searched(&text) {
        assert!(!repositories.is_empty());
    }
    assert!(started.elapsed() < PATIENCE);
});
