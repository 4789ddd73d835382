//! What a door asks of a routed guard: whether a command's requests will pass through the gateway.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::address::RelayAddress;
use super::hosts::{Host, forge_behind_ssh};
use super::names::{AUTH_VAR, GATEWAY_VAR, ROUTES_FILE, SSH_COMMAND_VAR};
use super::plan::text_or_nothing;
use super::proxies::{HTTP_VARS, HTTPS_VARS};
use super::tag::{CALL_VAR, NO_TAG, is_a_tag};
use super::{clis, git, no_proxy};
use crate::endpoint::{Endpoint, SshUrl};
use crate::environment::{Environment, Variables, set};
use crate::repo::GitConfig;
use crate::wire::{CallTag, Forge, Reach};

/// What a relay tells the processes of its guard, in [`ROUTES_FILE`].
#[derive(Serialize, Deserialize)]
pub struct Published {
    pub relay: RelayAddress,
    pub forges: Vec<Forge>,
    pub ssh_command: Option<String>,
    #[serde(default)]
    pub reach: Reach,
    /// The agent has no key, so the gateway is asked about any host. A person may have approved it since the start.
    #[serde(default)]
    pub takes_any_ssh_host: bool,
}

pub struct Routes {
    published: Published,
    hosts: Vec<Host>,
    dir: PathBuf,
    environment: Environment,
}

impl Routes {
    /// `None` if the guard is not routed, which takes no system call to tell, or if its relay has ended.
    pub fn of_this_process() -> Option<Self> {
        let dir = PathBuf::from(std::env::var_os(AUTH_VAR)?).parent()?.to_owned();
        let published: Published = serde_json::from_str(&text_or_nothing(&dir.join(ROUTES_FILE))).ok()?;
        let hosts = Host::all_of(&published.forges);
        Some(Self { published, hosts, dir, environment: Environment::of_this_process() })
    }

    pub fn forges(&self) -> &[Forge] {
        &self.published.forges
    }

    pub(crate) fn proxy_url(&self) -> String {
        self.relay().proxy_url(None)
    }

    pub(super) fn relay(&self) -> &RelayAddress {
        &self.published.relay
    }

    /// Whether git will surely reach `url`, which has been rewritten already, through the gateway.
    pub fn carries_push(&self, url: &str, remote: &str, config: &GitConfig) -> bool {
        let remote_has = |setting: &str| config.get(&format!("remote.{remote}.{setting}")).is_some();
        if remote_has("proxy") || remote_has("vcs") {
            return false;
        }
        match Endpoint::of(url) {
            Some(Endpoint::Web { is_plain_http, name, port }) => {
                let scheme = if is_plain_http { "http" } else { "https" };
                let host = self.proxied_host(name, port).filter(|host| host.is_plain_http == is_plain_http);
                host.is_some_and(|host| git::has_the_relay_as_proxy(config, self.relay(), host, scheme))
            }
            Some(Endpoint::Ssh { name, port }) => {
                let is_direct = SshUrl::of(url).is_some_and(|url| self.goes_directly(&url));
                self.has_the_ssh_stand_in()
                    && (is_direct || forge_behind_ssh(self.forges(), name, port).is_some())
            }
            None => false,
        }
    }

    /// Whether the gateway is to reach `url` with the person's ssh.
    pub(super) fn goes_directly(&self, url: &SshUrl) -> bool {
        let is_left_to_it = self.published.takes_any_ssh_host
            && !crate::net::is_loopback(url.name)
            && self.environment.get(super::ssh::PERSONS_COMMAND_VAR).is_none()
            && forge_behind_ssh(self.forges(), url.name, url.port).is_none();
        self.published.reach.serves_ssh(url) || is_left_to_it
    }

    /// Whether the gateway pushes to the git directory at `path`, which has its links resolved.
    pub fn carries_path(&self, path: &str) -> bool {
        self.published.reach.paths.iter().any(|served| served == path)
    }

    /// `url`, with the real name in place of an alias of ssh's.
    pub fn unaliased(&self, url: &str) -> String {
        let real = |ssh: SshUrl| {
            Some(SshUrl { name: self.published.reach.aliases.get(ssh.name)?, ..ssh }.to_string())
        };
        SshUrl::of(url).and_then(real).unwrap_or_else(|| url.into())
    }

    /// Whether gh or glab will surely reach the API at `host`, which has its port, through the gateway.
    pub fn carries_cli(&self, program: &str, host: &str) -> bool {
        let Some(forge) = self.forges().iter().find(|forge| forge.host().eq_ignore_ascii_case(host)) else {
            return false;
        };
        match program {
            "gh" => clis::gh_is_routed(&self.environment, &self.dir),
            "glab" => clis::glab_is_routed(&self.environment, self.relay(), forge),
            _ => false,
        }
    }

    /// The host that gh or glab turns to where neither an argument nor a remote names one.
    pub fn default_host(&self, program: &str) -> String {
        clis::default_host(&self.environment, program)
    }

    /// The tag of the command that this process is a part of.
    pub fn tag(&self) -> Option<CallTag> {
        CallTag::parse(self.environment.text(CALL_VAR).filter(|text| is_a_tag(text))?)
    }

    /// Whether curl and the like will surely reach `url` through the gateway, if no argument names another proxy.
    pub fn carries_request(&self, url: &str) -> bool {
        if let Some(authority) = self.host_on_the_relay(url) {
            return self.hosts.iter().any(|host| host.authority.eq_ignore_ascii_case(authority));
        }
        let Some(Endpoint::Web { is_plain_http, name, port }) = Endpoint::of(url) else { return false };
        let variables = if is_plain_http { HTTP_VARS } else { HTTPS_VARS };
        self.proxied_host(name, port).is_some()
            && variables.iter().all(|name| self.names_the_relay(name))
            && !self.settings_files_mention_a_proxy()
    }

    /// The variables under which a command's requests carry `tag`, in place of any tag that they had.
    pub fn tagging(&self, tag: &str) -> Variables {
        if !is_a_tag(tag) {
            return vec![set(CALL_VAR, NO_TAG)];
        }
        let proxies = HTTPS_VARS.into_iter().chain(HTTP_VARS).filter(|name| self.names_the_relay(name));
        let mut variables = git::tagging(&self.environment, self.relay(), &self.hosts, tag);
        variables.extend(proxies.map(|name| set(name, self.relay().proxy_url(Some(tag)))));
        variables.push(set(CALL_VAR, tag));
        variables
    }

    /// A served host that `NO_PROXY` leaves to the proxy.
    fn proxied_host(&self, name: &str, port: u16) -> Option<&Host> {
        self.hosts.iter().find(|host| host.is_at(name, port) && !no_proxy::exempts(&self.environment, host))
    }

    fn names_the_relay(&self, variable: &str) -> bool {
        self.environment.text(variable).is_some_and(|url| self.relay().is_proxy_url(url))
    }

    fn has_the_ssh_stand_in(&self) -> bool {
        let ours = self.published.ssh_command.as_deref();
        ours.is_some() && self.environment.text(SSH_COMMAND_VAR) == ours
    }

    /// The `HOST` in `$CEILING_GATEWAY/-/HOST/…`, whether or not the variable has been expanded.
    fn host_on_the_relay<'a>(&self, url: &'a str) -> Option<&'a str> {
        let relay = self.relay().url();
        let mut spellings = vec![relay.clone()];
        if self.environment.text(GATEWAY_VAR) == Some(&relay) {
            spellings.extend([format!("${GATEWAY_VAR}"), format!("${{{GATEWAY_VAR}}}")]);
        }
        let path = spellings.iter().find_map(|spelling| url.strip_prefix(spelling))?;
        Some(path.strip_prefix("/-/")?.split_once('/')?.0)
    }

    /// curl's and wget's own settings beat the environment.
    fn settings_files_mention_a_proxy(&self) -> bool {
        let environment = &self.environment;
        let curl_dirs =
            [environment.path("CURL_HOME"), Some(environment.config_home()), Some(environment.home())];
        let of_curl =
            curl_dirs.into_iter().flatten().flat_map(|dir| [dir.join(".curlrc"), dir.join("curlrc")]);
        let of_wget = environment.path("WGETRC").unwrap_or(environment.home().join(".wgetrc"));
        let mentions_one = |line: &str| {
            let setting = line.split(['=', ' ', ':']).next().unwrap_or_default().to_lowercase();
            ["proxy", "socks", "-x"].iter().any(|word| setting.contains(word))
        };
        of_curl.chain([of_wget]).any(|file| text_or_nothing(&file).lines().map(str::trim).any(mentions_one))
    }
}
