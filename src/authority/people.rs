//! People and their tokens. Only the local owner manages them, and hands agents from one to another.

use super::agents::{check_name, visible};
use super::store::Tx;
use super::{Authority, PersonRow};
use crate::approval::Step;
use crate::error::{Code, Result};
use crate::secret::{self, Secret};
use crate::wire::{AgentSummary, Event, Person, PersonId, PersonWithToken};

impl Authority {
    /// The person whose token this is.
    pub async fn person_with(&self, token: &Secret) -> Result<PersonRow> {
        let mut tx = self.begin().await?;
        if let Some(person) = tx.person_with_token(&token.hash()).await? {
            return Ok(person);
        }
        Err(match tx.lock_agent_with_key(&token.hash()).await? {
            Some(_) => Code::Forbidden.because("an agent's key reaches only the agents' routes"),
            None => Code::Unauthorized.because("the authority doesn't know this token"),
        })
    }

    pub async fn people(&self, caller: &PersonRow) -> Result<Vec<Person>> {
        self.begin_as_owner(caller).await?.people().await
    }

    pub async fn add_person(&self, caller: &PersonRow, name: &str) -> Result<PersonWithToken> {
        let mut tx = self.begin_as_owner(caller).await?;
        check_name(name)?;
        let person =
            PersonRow { id: PersonId(format!("_{}", secret::random(12)?)), name: name.to_lowercase() };
        if !tx.insert_person(&person).await? {
            return Err(Code::Conflict
                .because(format_args!("a person named {name} exists already"))
                .hint(format_args!("`ceiling person rotate {name}` gives them a new token.")));
        }
        self.issue_token(tx, caller, person, Event::PersonAdded).await
    }

    /// Also gives the local owner a token, who has none at first.
    pub async fn rotate_token(&self, caller: &PersonRow, name: &str) -> Result<PersonWithToken> {
        let mut tx = self.begin_as_owner(caller).await?;
        let person = named(&mut tx, name).await?;
        self.issue_token(tx, caller, person, Event::PersonRotated).await
    }

    async fn issue_token(
        &self,
        mut tx: Tx,
        caller: &PersonRow,
        person: PersonRow,
        event: Event,
    ) -> Result<PersonWithToken> {
        let token = Secret::generate('p')?;
        tx.set_token(&person.id, &token.hash()).await?;
        tx.log(event, &caller.name, None, format!("{}: new token", person.name))?;
        self.publish(tx).await?;
        Ok(PersonWithToken { person: Person { id: person.id, name: person.name }, token })
    }

    /// Their tokens for forges go with them. Their agents go to the local owner, without the elevations and
    /// unspent approvals that they gave.
    pub async fn remove_person(&self, caller: &PersonRow, name: &str) -> Result<Person> {
        let mut tx = self.begin_as_owner(caller).await?;
        let person = named(&mut tx, name).await?;
        if person.is_owner() {
            return Err(Code::Conflict.because("the local owner can't be removed"));
        }
        for listed in tx.agents(None, None, u32::MAX).await? {
            let Some(mut agent) = tx.lock_agent(&listed.id).await? else { continue };
            if agent.state.elevation.take_if(|elevation| elevation.granted_by == person.name).is_some() {
                tx.save_agent(&agent).await?;
            }
            for mut action in tx.open_actions(&agent.id).await? {
                let is_their_approval = action.public.decided_by.as_ref() == Some(&person.name);
                if is_their_approval && action.take(Step::Expire, tx.now) {
                    tx.save_action(&action).await?;
                }
            }
        }
        tx.delete_person(&person.id).await?;
        tx.log(Event::PersonRemoved, &caller.name, None, format!("{}: removed", person.name))?;
        self.publish(tx).await?;
        Ok(Person { id: person.id, name: person.name })
    }

    pub async fn hand_over(&self, caller: &PersonRow, agent: &str, to: &str) -> Result<AgentSummary> {
        let mut tx = self.begin_as_owner(caller).await?;
        let mut agent = visible(&mut tx, caller, agent).await?;
        let before = std::mem::replace(&mut agent.owner, named(&mut tx, to).await?);
        tx.save_agent(&agent).await?;
        let reason = format!("{}: {} → {}", agent.name, before.name, agent.owner.name);
        tx.log(Event::AgentHandedOver, &caller.name, Some(&agent), reason)?;
        self.publish_agent(tx, &agent).await
    }

    async fn begin_as_owner(&self, caller: &PersonRow) -> Result<Tx> {
        if !caller.is_owner() {
            return Err(Code::Forbidden.because("only the local owner can do this"));
        }
        self.begin().await
    }
}

async fn named(tx: &mut Tx, name: &str) -> Result<PersonRow> {
    let missing = || {
        Code::NotFound
            .because(format_args!("no person is named `{name}`"))
            .hint("`ceiling person list` shows them all.")
    };
    if name.contains('\0') { Err(missing()) } else { tx.person_named(name).await?.ok_or_else(missing) }
}
