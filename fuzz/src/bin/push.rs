//! The input is the body of a push: git's commands, its push options, and then whatever stands for the pack.
#![no_main]

use std::collections::BTreeSet;

use ceiling::gateway::Commands;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut pack = input;
    let Ok(commands) = Commands::read(&mut pack) else { return };
    is_safe_on_a_command_line(&commands);

    // The pack has no say in what the commands are.
    let mut without_the_pack = &input[..input.len() - pack.len()];
    let alone = Commands::read(&mut without_the_pack).unwrap();
    assert!(without_the_pack.is_empty());
    assert_eq!((&alone.refs, &alone.options), (&commands.refs, &commands.options));

    every_ref_is_refused_once(&commands);
});

/// Names go into refspecs and leases, and options into git's own protocol.
fn is_safe_on_a_command_line(commands: &Commands) {
    let mut names = BTreeSet::new();
    for command in &commands.refs {
        let name = &command.name;
        assert!(names.insert(name));
        assert!(name.starts_with("refs/") && !name.contains("..") && !name.contains("@{"));
        assert!(!name.contains(|letter: char| letter.is_ascii_control() || " :*?[\\^~".contains(letter)));
        for id in command.old.iter().chain(&command.new) {
            assert!(matches!(id.len(), 40 | 64) && id.bytes().all(|digit| digit.is_ascii_hexdigit()));
            assert!(id.bytes().any(|digit| digit != b'0'));
        }
    }
    assert!(!commands.options.iter().any(|option| option.contains(['\0', '\n'])));
}

fn every_ref_is_refused_once(commands: &Commands) {
    let answer = commands.answer(&commands.refuse_all("a remark\n".into(), "held"));
    if commands.refs.is_empty() {
        return assert!(answer.is_empty());
    }
    let mut report = answer.clone();
    if !answer[4..].starts_with(b"unpack") {
        let on_the_first_band = packets(&answer).into_iter().filter_map(|packet| packet.strip_prefix(&[1]));
        report = on_the_first_band.flatten().copied().collect();
    }
    let mut expected = vec!["unpack ok\n".to_owned()];
    expected.extend(commands.refs.iter().map(|command| format!("ng {} held\n", command.name)));
    assert_eq!(packets(&report), Vec::from_iter(expected.iter().map(String::as_bytes)));
}

/// Git's packets, up to the flush that must end them.
fn packets(mut bytes: &[u8]) -> Vec<&[u8]> {
    let mut all = Vec::new();
    while bytes != b"0000" {
        let length = usize::from_str_radix(str::from_utf8(&bytes[..4]).unwrap(), 16).unwrap();
        assert!(length <= 65520);
        all.push(&bytes[4..length]);
        bytes = &bytes[length..];
    }
    all
}
