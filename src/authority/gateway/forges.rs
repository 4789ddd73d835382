//! The local owner gives the authority a forge's token, and takes it back.

use crate::authority::store::ForgeRow;
use crate::authority::{Authority, PersonRow};
use crate::error::{Code, Result};
use crate::net;
use crate::policy::ForgeKind;
use crate::secret::Secret;
use crate::wire::{Event, Forge, NewForge};

impl Authority {
    pub async fn forges(&self) -> Result<Vec<Forge>> {
        Ok(self.begin().await?.forges().await?.into_iter().map(|forge| forge.public).collect())
    }

    /// A guard asks this, to know which hosts to route.
    pub async fn forges_for(&self, key: &Secret) -> Result<Vec<Forge>> {
        drop(self.begin_as(key).await?);
        self.forges().await
    }

    /// Adding a host again replaces its token and its limits.
    pub async fn add_forge(&self, caller: &PersonRow, new: NewForge) -> Result<Forge> {
        let mut tx = self.begin_as_owner(caller).await?;
        let url = net::url_for_secrets(&new.url)?;
        if url.path() != "/" {
            return Err(Code::Invalid
                .because("url: give the forge's address alone, with no path")
                .hint("Name repositories with --repo."));
        }
        let token = new.token.expose();
        if token.len() < 8 || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Code::Invalid.because("token: expected one token of 8 or more printable characters"));
        }
        let hints = [
            ("github", ForgeKind::GitHub),
            (".ghe.com", ForgeKind::GitHub),
            ("gitlab", ForgeKind::GitLab),
            ("gitea", ForgeKind::Gitea),
            ("codeberg", ForgeKind::Gitea),
        ];
        let hinted = hints
            .into_iter()
            .find(|(hint, _)| url.host_str().is_some_and(|host| host.contains(hint)))
            .map(|(_, kind)| kind);
        let repositories =
            new.repositories.iter().map(|name| repository_pattern(name)).collect::<Result<_>>()?;
        let public =
            Forge { url: url.origin().ascii_serialization(), kind: new.kind.or(hinted), repositories };
        tx.put_forge(&ForgeRow { public: public.clone(), token: new.token }).await?;
        tx.log(
            Event::ForgeAdded,
            &caller.name,
            None,
            format!("{} {}", public.url, public.repositories.join(" ")).trim_end(),
        )?;
        self.publish(tx).await?;
        Ok(public)
    }

    pub async fn remove_forge(&self, caller: &PersonRow, url_or_host: &str) -> Result<Forge> {
        let mut tx = self.begin_as_owner(caller).await?;
        let wanted = url_or_host.trim_end_matches('/').to_lowercase();
        let found = tx
            .forges()
            .await?
            .into_iter()
            .map(|forge| forge.public)
            .find(|forge| forge.url == wanted || forge.host() == wanted);
        let forge = found.ok_or_else(|| {
            Code::NotFound
                .because(format_args!("no forge is at {url_or_host}"))
                .hint("`ceiling forge list` shows them all.")
        })?;
        tx.delete_forge(forge.host()).await?;
        tx.log(Event::ForgeRemoved, &caller.name, None, &forge.url)?;
        self.publish(tx).await?;
        Ok(forge)
    }
}

fn repository_pattern(name: &str) -> Result<String> {
    let pattern = name.trim().trim_matches('/').trim_end_matches(".git").to_lowercase();
    if pattern.contains('/')
        && pattern.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-/*".contains(&byte))
    {
        return Ok(pattern);
    }
    Err(Code::Invalid.because(format_args!("repositories: `{name}` is not of the form OWNER/NAME")))
}
