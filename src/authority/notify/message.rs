//! What is said to a target.

use std::time::Duration;

use serde_json::{Value, json};

use crate::error::Result;
use crate::wire::{Notification, NotificationKind};
use crate::{secret, text};

/// For one attempt. A client waits 10 s, so it hears how a test ended.
pub const TIME_OUT: Duration = Duration::from_secs(8);

/// Even with every character escaped, within Slack's 3,000 characters and ntfy's 4,096 bytes.
const LONGEST: usize = 500;

pub struct Message {
    pub id: String,
    /// Never holds an agent's words.
    pub title: &'static str,
    /// Starts with a word of ours, so no program takes it for an option.
    pub text: String,
    pub link: String,
    notification: Option<Notification>,
}

impl Message {
    pub fn of(notification: Notification, inbox: &str) -> Self {
        let action = notification.approval_id.as_ref().map(|id| format!("#action={id}"));
        Self {
            id: notification.id.clone(),
            title: match notification.kind {
                NotificationKind::ApprovalRequest => "Ceiling: an action waits for you",
                NotificationKind::ElevationRequest => "Ceiling: an agent asks for elevation",
                NotificationKind::ElevationEnding => "Ceiling: an elevation ends soon",
            },
            text: format!("Agent {}", inert(&notification.message)),
            link: format!("{inbox}/{}", action.unwrap_or_default()),
            notification: Some(notification),
        }
    }

    pub fn test(inbox: &str) -> Result<Self> {
        Ok(Self {
            id: format!("test:{}", secret::random(12)?),
            title: "Ceiling: a test",
            text: "Notifications reach you here.".into(),
            link: format!("{inbox}/"),
            notification: None,
        })
    }

    pub fn json(&self) -> Value {
        let kind = self.notification.as_ref().map_or("test".into(), |it| it.kind.to_string());
        json!({ "type": kind, "title": self.title, "text": self.text, "url": self.link, "data": self.notification })
    }
}

/// Chat apps and desktops read `<…>` as markup, and find links and mentions even in plain text.
/// An invisible word joiner inside an address keeps them from seeing one.
fn inert(words: &str) -> String {
    let mut shown = String::new();
    for c in text::shorten(&text::one_line(words), LONGEST).chars() {
        match c {
            '<' => shown.push('‹'),
            '>' => shown.push('›'),
            '.' | ':' | '@' | '#' => shown.extend([c, '\u{2060}']),
            _ => shown.push(c),
        }
    }
    shown
}

#[test]
fn an_agents_words_hold_no_mention_link_or_line_break() {
    let shown = inert("<!channel> @here\nhttps://example.com");
    assert!(["<", "@here", "\n", "://", "example.com"].iter().all(|live| !shown.contains(live)), "{shown}");
}
