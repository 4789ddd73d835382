//! Turns wget's arguments into the requests that it would send.

use super::request::{Target, body, header, known, read};
use crate::classify::catalogue::Argument;
use crate::classify::forge::api::{Body, Request};
use crate::classify::{Reading, Surroundings};

pub fn wget(reading: &mut Reading, arguments: &[Argument], around: &dyn Surroundings) {
    for argument in arguments {
        if let Argument::Word(url) = argument
            && let Some(target) = Target::of(url, around)
        {
            let request = request(reading, arguments, around);
            target.judge(reading, request, around);
        }
    }
}

fn request(reading: &mut Reading, arguments: &[Argument], around: &dyn Surroundings) -> Request {
    let mut request = Request::default();
    let mut method = None;
    for argument in arguments {
        let Argument::Flag(flag) = argument else { continue };
        let value = flag.value.unwrap_or_default();
        if flag.is("--method") {
            method = Some(value);
        } else if flag.is("--header") {
            request.headers.extend(header(value));
        } else if flag.is("--post-data") {
            request.body = body(known(value));
        } else if flag.is("--post-file") {
            request.body = body(read(reading, value, around));
        }
    }
    request.method = method.unwrap_or(if request.body == Body::None { "GET" } else { "POST" }).into();
    request
}
