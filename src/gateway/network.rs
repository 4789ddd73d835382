//! How the gateway gets to a forge: directly and trusting the system's certificates, or as the person's git does.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use crate::error::{Context, Result};
use crate::repo::Git;
use crate::threads::lock;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Network {
    /// More certificates to trust.
    pub roots: Option<PathBuf>,
    pub proxy: Option<String>,
    pub takes_any_certificate: bool,
}

impl Network {
    /// No redirect is followed, so a token goes to the URL that it is sent to and nowhere else.
    pub fn client(&self) -> Result<reqwest::Client> {
        static CLIENTS: LazyLock<Mutex<HashMap<Network, reqwest::Client>>> = LazyLock::new(Mutex::default);
        if let Some(client) = lock(&CLIENTS).get(self) {
            return Ok(client.clone());
        }
        crate::net::cryptography();
        let mut builder = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        if let Some(file) = &self.roots {
            let pem = std::fs::read(file).context(file.display())?;
            builder =
                builder.tls_certs_merge(reqwest::Certificate::from_pem_bundle(&pem).context(file.display())?);
        }
        if let Some(proxy) = &self.proxy {
            builder = builder
                .proxy(reqwest::Proxy::all(proxy).map_err(reqwest::Error::without_url).context("the proxy")?);
        }
        let builder = builder.tls_danger_accept_invalid_certs(self.takes_any_certificate);
        let client = builder
            .user_agent("ceiling")
            .connect_timeout(Duration::from_secs(10))
            .build()
            .context("can't set up TLS")?;
        lock(&CLIENTS).insert(self.clone(), client.clone());
        Ok(client)
    }

    pub fn for_git(&self, mut git: Git) -> Git {
        let roots = self.roots.clone().map(Into::into).or_else(|| std::env::var_os("SSL_CERT_FILE"));
        git.vars.push(("GIT_SSL_CAINFO".into(), roots));
        git.vars.push(("GIT_SSL_NO_VERIFY".into(), self.takes_any_certificate.then(|| "1".into())));
        git.with_configs(self.proxy.as_deref().map(|proxy| ("http.proxy", proxy)))
    }
}
