//! Posts a message, signed as Standard Webhooks specifies. The URL is a secret, so no error holds it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::header::CONTENT_TYPE;
use serde_json::{Value, json};
use url::Url;

use super::message::{Message, TIME_OUT};
use crate::authority::store::Destination;
use crate::error::{Code, Context, Error, Result};
use crate::net;
use crate::policy::Time;
use crate::secret::{Secret, sha256};
use crate::wire::Format;

const SECRET_PREFIX: &str = "whsec_";

pub fn destination(url: Secret, format: Option<Format>) -> Result<Destination> {
    let parsed = Url::parse(url.expose()).or_code(Code::Invalid, "url")?;
    if net::url_for_secrets(&parsed.origin().ascii_serialization()).is_err() {
        return Err(Code::Invalid.because("url: use https, or http on loopback"));
    }
    let format = format.unwrap_or(match parsed.host_str() {
        Some("hooks.slack.com" | "hooks.slack-gov.com") => Format::Slack,
        Some(host) if host.starts_with("ntfy.") => Format::Ntfy,
        _ => Format::Json,
    });
    let mut key = [0; 32];
    getrandom::fill(&mut key).context("can't get random bytes")?;
    let secret = Secret::new(&format!("{SECRET_PREFIX}{}", BASE64.encode(key)));
    Ok(Destination::Webhook { url, format, secret })
}

pub async fn post(url: &Secret, format: Format, secret: &Secret, message: &Message, now: Time) -> Result<()> {
    let url = Url::parse(url.expose()).context("the target's URL is damaged")?;
    net::cryptography();
    let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(TIME_OUT);
    // What is sent in clear stays on loopback, and needs no certificates.
    let client = if url.scheme() == "http" { client.no_proxy().tls_certs_only([]) } else { client };
    let request = client.build().map_err(unreachable)?.post(url);
    let (request, body) = match format {
        Format::Json => (request.header(CONTENT_TYPE, "application/json"), message.json().to_string()),
        Format::Slack => (request.header(CONTENT_TYPE, "application/json"), for_slack(message).to_string()),
        Format::Ntfy => {
            let request = request.header(CONTENT_TYPE, "text/plain; charset=utf-8");
            (request.header("title", message.title).header("click", &message.link), message.text.clone())
        }
    };
    let id = format!("msg_{}", sha256(&message.id));
    let request = request
        .header("webhook-signature", sign(secret, &id, now.timestamp(), &body)?)
        .header("webhook-timestamp", now.timestamp())
        .header("webhook-id", id);
    match request.body(body).send().await.map_err(unreachable)?.status() {
        status if status.is_success() => Ok(()),
        status => Err(Code::Failed.because(format_args!("the target answered {status}"))),
    }
}

/// The top-level `text` is read as markup, so an agent's words go only in a `plain_text` block.
fn for_slack(message: &Message) -> Value {
    let text = message.text.replace('&', "&amp;");
    let link = format!("<{}|{}>", message.link, message.title);
    json!({
        "text": message.title,
        "unfurl_links": false,
        "blocks": [
            { "type": "section", "text": { "type": "mrkdwn", "text": link } },
            { "type": "section", "text": { "type": "plain_text", "text": text, "emoji": false } },
        ],
    })
}

fn sign(secret: &Secret, id: &str, timestamp: i64, body: &str) -> Result<String> {
    let damaged = || Code::Failed.because("the target's signing secret is damaged");
    let key = secret.expose().strip_prefix(SECRET_PREFIX).and_then(|key| BASE64.decode(key).ok());
    let mut mac = Hmac::<sha2::Sha256>::new_from_slice(&key.ok_or_else(damaged)?).map_err(|_| damaged())?;
    mac.update(format!("{id}.{timestamp}.{body}").as_bytes());
    Ok(format!("v1,{}", BASE64.encode(mac.finalize().into_bytes())))
}

fn unreachable(error: reqwest::Error) -> Error {
    let error = error.without_url();
    let causes = std::iter::successors(Some::<&dyn std::error::Error>(&error), |cause| cause.source());
    let root = causes.last().map(ToString::to_string).unwrap_or_default();
    Code::Failed.because(format_args!("the target can't be reached: {root}"))
}

#[test]
fn signs_the_standard_webhooks_test_vector() {
    let secret = Secret::new(&format!("{SECRET_PREFIX}MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"));
    let signature = sign(&secret, "msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330, r#"{"test": 2432232314}"#);
    assert_eq!(signature.unwrap(), "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
}
