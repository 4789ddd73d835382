//! Keeps credentials out of a forge's replies: the token, which some echo, and those in a repository's record.

use std::sync::LazyLock;

use axum::body::Bytes;
use futures_util::{Stream, StreamExt, stream};
use regex::bytes::Regex;

use super::token::Token;

/// A shorter password would be found all over a reply by chance.
const SHORTEST: usize = 8;

/// GitLab's record of a project or a group, and GitHub's of a repository, have these among their ordinary members.
static SECRET_MEMBER: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#""(?:runners_token|temp_clone_token)": ?"([^"]{1,200})"#).ok());
const LONGEST_MEMBER: usize = 256;

#[derive(Clone)]
pub struct Scrubber {
    /// As it is, and as git sends it.
    forms: Vec<String>,
    is_for_json: bool,
}

impl Scrubber {
    pub fn of(token: Option<&Token>) -> Self {
        let forms =
            |token: &Token| [token.secret.expose().into(), token.basic().trim_end_matches('=').into()];
        let forms = token.into_iter().flat_map(forms).filter(|form: &String| form.len() >= SHORTEST);
        Self { forms: forms.collect(), is_for_json: false }
    }

    /// Also masks a record's secrets if `reply` is one of the API's own, and not a file that it serves.
    pub fn for_reply(self, reply: &reqwest::Response) -> Self {
        let kind = reply.headers().get(axum::http::header::CONTENT_TYPE);
        Self {
            is_for_json: kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/json")),
            ..self
        }
    }

    /// Writes `*` over each, so that every length stays true.
    pub fn mask(&self, bytes: &mut [u8]) {
        let mut places = Vec::new();
        for form in &self.forms {
            places.extend(memchr::memmem::find_iter(bytes, form).map(|at| at..at + form.len()));
        }
        if let (true, Some(member)) = (self.is_for_json, &*SECRET_MEMBER) {
            places.extend(member.captures_iter(bytes).filter_map(|found| Some(found.get(1)?.range())));
        }
        for place in places {
            bytes.get_mut(place).unwrap_or_default().fill(b'*');
        }
    }

    pub fn text(&self, text: &[u8]) -> String {
        let mut bytes = text.to_vec();
        self.mask(&mut bytes);
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Holds the end of each chunk back until the next, since the token may lie across the two.
    pub fn stream<E>(
        self,
        chunks: impl Stream<Item = Result<Bytes, E>> + Unpin,
    ) -> impl Stream<Item = Result<Bytes, E>> {
        let of_a_member = if self.is_for_json { LONGEST_MEMBER } else { 0 };
        let longest = self.forms.iter().map(String::len).fold(of_a_member, usize::max);
        stream::unfold(Some((self, chunks, Vec::new())), move |state| async move {
            let (scrubber, mut chunks, mut held) = state?;
            match chunks.next().await {
                None => Some((Ok(held.into()), None)),
                Some(Err(cause)) => Some((Err(cause), None)),
                Some(Ok(chunk)) => {
                    held.extend_from_slice(&chunk);
                    scrubber.mask(&mut held);
                    let end = held.split_off(held.len().saturating_sub(longest));
                    Some((Ok(held.into()), Some((scrubber, chunks, end))))
                }
            }
        })
    }
}

#[tokio::test]
async fn the_token_is_masked_wherever_the_chunks_break() {
    let token = Token { user: None, secret: crate::secret::Secret::new("forge-token-0123") };
    let reply = format!("a {} b Basic {} c", token.secret.expose(), token.basic());
    for size in 1..reply.len() {
        let chunks = stream::iter(
            reply.as_bytes().chunks(size).map(|chunk| Ok::<_, ()>(Bytes::copy_from_slice(chunk))),
        );
        let sent: Vec<_> = Scrubber::of(Some(&token)).stream(chunks).map(Result::unwrap).collect().await;
        assert_eq!(sent.concat(), format!("a {} b Basic {}== c", "*".repeat(16), "*".repeat(42)).as_bytes());
    }
}
