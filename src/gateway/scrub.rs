//! Keeps a forge's token out of its replies. Some echo the request's `Authorization` header.

use axum::body::Bytes;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::{Stream, StreamExt, stream};

use crate::secret::Secret;

/// The credential that git and LFS are sent with. Each forge takes a token as the password of any user.
pub fn basic(token: &Secret) -> String {
    BASE64_STANDARD.encode(format!("x-access-token:{}", token.expose()))
}

#[derive(Clone)]
pub struct Scrubber([String; 2]);

impl Scrubber {
    pub fn of(token: &Secret) -> Self {
        Self([token.expose().into(), basic(token).trim_end_matches('=').into()])
    }

    /// Writes `*` over the token, so that every length stays true.
    pub fn mask(&self, bytes: &mut [u8]) {
        for form in &self.0 {
            let places: Vec<usize> = memchr::memmem::find_iter(bytes, form).collect();
            for at in places {
                bytes.iter_mut().skip(at).take(form.len()).for_each(|byte| *byte = b'*');
            }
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
        let longest = self.0.iter().map(String::len).max().unwrap_or(0);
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
    let token = Secret::new("forge-token-0123");
    let reply = format!("a {} b Basic {} c", token.expose(), basic(&token));
    for size in 1..reply.len() {
        let chunks = stream::iter(
            reply.as_bytes().chunks(size).map(|chunk| Ok::<_, ()>(Bytes::copy_from_slice(chunk))),
        );
        let sent: Vec<_> = Scrubber::of(&token).stream(chunks).map(Result::unwrap).collect().await;
        assert_eq!(sent.concat(), format!("a {} b Basic {}== c", "*".repeat(16), "*".repeat(42)).as_bytes());
    }
}
