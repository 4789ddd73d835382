//! Ids, keys and tokens.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::error::{Context, Result};

/// `length` random characters, five bits each, from an alphabet with no look-alikes.
pub fn random(length: usize) -> Result<String> {
    const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
    let mut bytes = vec![0; length];
    getrandom::fill(&mut bytes).context("can't get random bytes")?;
    Ok(bytes
        .iter()
        .filter_map(|byte| ALPHABET.get(usize::from(byte % 32)))
        .map(|&byte| char::from(byte))
        .collect())
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Starts every key and token of ours.
pub const PREFIX: &str = "ceil_";

/// What an agent has in place of a credential.
pub const STAND_IN: &str = "ceil_stand_in";

/// A credential. It has no `Display`, and its `Debug` hides it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    /// The letter says what it is for, and the prefix lets [`crate::text::redact`] and scanners find it.
    pub fn generate(letter: char) -> Result<Self> {
        Ok(Self(format!("{PREFIX}{letter}_{}", random(40)?)))
    }

    pub fn new(text: &str) -> Self {
        Self(text.trim().into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// What the store keeps. The secret is 200 random bits, so a fast hash is enough.
    pub fn hash(&self) -> String {
        sha256(&self.0)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Secret(…)")
    }
}
