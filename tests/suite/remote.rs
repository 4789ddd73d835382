//! An authority that is reached by URL.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use ceiling::client::{Address, Client};
use ceiling::error::Code;
use ceiling::secret::Secret;
use ceiling::wire::{Answer, Claim, Standing};

use crate::fleet::{deploy, held};
use crate::support::{HELD, Server, World};

fn client(url: &str, key: &str) -> Client {
    Client::new(Address::parse(url, None).unwrap(), Some(Secret::new(key)))
}

#[test]
#[ignore = "needs openssl"]
fn a_person_answers_over_tls_and_only_to_a_certificate_that_they_trust() {
    let mut world = World::new();
    world.expect(HELD, "git push");
    let (id, token) = (world.pending_id(), world.token_of("owner"));
    world.sh("cd ..; for name in ours other; do
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=$name -keyout $name.key -out $name.pem \
          -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE; done");
    let server = Server::start(&world, &["--tls-cert", "../ours.pem", "--tls-key", "../ours.key"]);
    // A client that never shakes hands holds up nobody.
    let _silent = TcpStream::connect(server.url.trim_start_matches("https://")).unwrap();
    world.env.extend([("CEILING_SERVER".into(), server.url.clone()), ("CEILING_TOKEN".into(), token)]);

    for trusted in ["", "CEILING_CA_FILE=../other.pem"] {
        let refused = world.call("bash", &["-c", &format!("{trusted} ceiling approve {id}")], "");
        assert!(refused.code == 69 && refused.err.contains("certificate"), "{refused:?}");
    }
    assert!(world.sh(&format!("CEILING_CA_FILE=../ours.pem ceiling approve {id}")).starts_with("approved"));
}

#[test]
fn a_key_never_goes_in_clear_beyond_loopback() {
    for url in [
        "http://example.invalid",
        "http://192.0.2.1:7130",
        "http://127.0.0.1.example.invalid",
        "http://localhost@example.invalid",
        "ftp://localhost",
    ] {
        assert_eq!(Address::parse(url, None).unwrap_err().code, Code::Invalid, "{url}");
    }
    let refused = World::new().person(&["serve", "--listen", "0.0.0.0:0"]);
    assert!(refused.code == 2 && refused.err.contains("--tls-cert"), "{refused:?}");
}

#[test]
fn neither_a_proxy_variable_nor_a_redirect_leads_a_token_elsewhere() {
    let [server, elsewhere] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [url, other] =
        [&server, &elsewhere].map(|listener| format!("http://{}", listener.local_addr().unwrap()));
    let redirect = format!("HTTP/1.1 307 Moved\r\nLocation: {other}/\r\nContent-Length: 0\r\n\r\n");
    std::thread::spawn(move || {
        for mut stream in server.incoming().flatten() {
            let _ = stream.read(&mut [0; 4096]).and_then(|_| stream.write_all(redirect.as_bytes()));
        }
    });
    let line =
        format!("http_proxy={other} ALL_PROXY={other} CEILING_SERVER={url} CEILING_TOKEN=x ceiling pending");
    let refused = World::new().call("bash", &["-c", &line], "");
    assert!(refused.code == 69 && refused.err.contains("307"), "{refused:?}");
    elsewhere.set_nonblocking(true).unwrap();
    assert!(elsewhere.accept().is_err());
}

#[test]
fn an_authority_that_never_answers_is_given_up_on() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = client(&format!("http://{}", silent.local_addr().unwrap()), "x")
        .with_patience(Duration::from_millis(100));
    assert_eq!(
        client.retrying(|client| client.get::<Standing>("/api/agent/status")).unwrap_err().code,
        Code::Unavailable
    );
}

/// Passes connections on, but cuts the first one off as soon as the server starts to answer.
fn losing_the_first_answer(server: &Server) -> String {
    let (listener, upstream) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.url.replace("http://", ""));
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (count, mut near) in listener.incoming().flatten().enumerate() {
            let mut far = TcpStream::connect(&upstream).unwrap();
            let (mut from, mut to) = (near.try_clone().unwrap(), far.try_clone().unwrap());
            std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            std::thread::spawn(move || {
                let _ = if count == 0 {
                    far.read(&mut [0]).map(drop)
                } else {
                    std::io::copy(&mut far, &mut near).map(drop)
                };
                let _ = [near, far].map(|stream| stream.shutdown(std::net::Shutdown::Both));
            });
        }
    });
    url
}

#[test]
fn a_retried_call_files_and_spends_once() {
    let world = World::in_mode("auto");
    let (key, server) = (world.key(), Server::start(&world, &[]));
    let approved = held(&client(&server.url, &key), &deploy("x")).id;
    world.approve();
    let mut released = deploy("y");
    released.action.effects[0].action_type = ceiling::policy::ActionType::PrOpen;

    for ask in [deploy("x"), released] {
        let ask = Claim { attended: true, nonce: Some(Secret::generate('n').unwrap()), ..ask };
        let flaky = client(&losing_the_first_answer(&server), &key);
        let (answer, _lease) = flaky.retrying(|client| client.lease("/api/agent/ask", &ask)).unwrap();
        let Answer::Run { id, .. } = answer else { panic!("{answer:?}") };
        assert_eq!(world.status_of(&id.0), if id == approved { "consumed" } else { "auto_approved" });
    }
    let count = |event| world.data(&["log", "--event", event]).as_array().unwrap().len();
    assert_eq!([count("proposed_action.created"), count("proposed_action.consumed")], [2, 1]);
    held(&client(&server.url, &key), &deploy("x"));
}
