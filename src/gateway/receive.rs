//! Takes one request in. A read is answered at once, and a write becomes a job.

use axum::body::Body;
use axum::response::Response;

use super::api::{self, ReceivedRequest};
use super::git::{self, Service};
use super::job::{Job, Work};
use super::respond::{Client, WriteResult};
use super::visit::Visit;
use crate::error::{Code, Error, Result};

pub enum Received {
    Answered(Response),
    /// With the client that waits for the result.
    Write(Box<(Job, Client)>),
}

pub async fn receive(visit: Visit, body: Body) -> Received {
    match git::recognise(&visit) {
        Some((repository, service)) => for_git(visit, repository, service, body)
            .await
            .unwrap_or_else(|why| Received::Answered(git::refusal(&why))),
        None if visit.access.upstream.direct.is_some() => Received::Answered(git::refusal(&no_api())),
        None => for_the_api(visit, body).await.unwrap_or_else(|why| Received::Answered(api::refusal(&why))),
    }
}

async fn for_git(visit: Visit, repository: String, service: Service, body: Body) -> Result<Received> {
    visit.access.upstream.require_served(&repository).await?;
    let response = match service {
        Service::Fetch => git::fetch(&visit, body).await?,
        Service::Advertise => git::advertise(&visit, &repository).await?,
        Service::LfsBatch => git::lfs_batch(&visit, &repository, body).await?,
        Service::LfsDownload(object) => git::lfs_download(&visit, &repository, object).await?,
        Service::LfsUpload(object) => git::lfs_upload(&visit, &repository, object, body).await?,
        Service::LfsLock if visit.access.upstream.direct.is_some() => return Err(no_api()),
        Service::LfsLock => {
            let holding = visit.access.new_holding()?;
            let work = Work::Request(ReceivedRequest::of_a_lock(&visit, repository, body).await?);
            return Ok(write(Job { access: visit.access.clone(), work, holding }, Client::Api(visit.into())));
        }
        Service::Receive => {
            let holding = visit.access.new_holding()?;
            let (commands, push) = git::receive(&visit.access, &holding, repository, body).await?;
            let access = visit.access.clone();
            let (is_tagged, is_empty) = (visit.tag.is_some(), commands.refs.is_empty());
            let client = Client::Git { commands, is_tagged };
            match push {
                Ok(_) if is_empty => client.answer(WriteResult::Nothing),
                Ok(push) => return Ok(write(Job { access, work: Work::Push(push), holding }, client)),
                Err(why) => client.failure(&why),
            }
        }
    };
    Ok(Received::Answered(response))
}

async fn for_the_api(visit: Visit, body: Body) -> Result<Received> {
    let Some(kind) = api::kind_of(&visit) else {
        return api::web_page(&visit).await.map(Received::Answered);
    };
    let holding = visit.access.new_holding()?;
    let request = ReceivedRequest::of(&visit, kind, &holding, body).await?;
    if request.is_a_read(&visit.access).await? {
        return Ok(Received::Answered(visit.stream(request.send_as_a_read(&visit.access).await?, false)));
    }
    let job = Job { access: visit.access.clone(), work: Work::Request(request), holding };
    Ok(write(job, Client::Api(visit.into())))
}

fn no_api() -> Error {
    Code::NotFound.because("this repository is reached by git alone")
}

fn write(job: Job, client: Client) -> Received {
    Received::Write(Box::new((job, client)))
}
