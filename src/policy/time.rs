//! An instant. Whoever calls into the policy says what time it is.

pub type Time = chrono::DateTime<chrono::Utc>;
