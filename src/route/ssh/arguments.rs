//! Reads the arguments that git and git-lfs give to ssh.

use std::ffi::OsString;

/// OpenSSH's options that take a value, and plink's `-P`, which git uses if `ssh.variant` says so.
const WITH_A_VALUE: &str = "BbcDEeFIiJLlmOoPpQRSWw";

#[derive(Debug, PartialEq, Eq)]
pub struct Arguments {
    pub port: Option<u16>,
    /// With the user's name, if there is one.
    pub destination: String,
    /// What the far end's shell would be given.
    pub command: String,
}

impl Arguments {
    pub fn read(args: &[OsString]) -> Option<Self> {
        let mut words = args.iter().map(|arg| arg.to_string_lossy().into_owned());
        let mut port = None;
        let destination = loop {
            let word = words.next()?;
            let letters = match word.strip_prefix('-') {
                None => break word,
                Some("-") => break words.next()?,
                Some("batch") => continue,
                Some(letters) => letters,
            };
            let Some(at) = letters.find(|letter| WITH_A_VALUE.contains(letter)) else { continue };
            let (option, joined) = letters.split_at_checked(at + 1)?;
            let value = if joined.is_empty() { words.next()? } else { joined.into() };
            if option.ends_with(['p', 'P']) {
                port = value.parse().ok();
            }
        };
        Some(Self { port, destination, command: words.collect::<Vec<_>>().join(" ") })
    }

    pub fn host(&self) -> &str {
        self.destination.rsplit('@').next().unwrap_or_default()
    }
}

#[test]
fn options_are_told_from_the_destination() {
    for line in ["-o SendEnv=GIT_PROTOCOL -4 -p 2222 git@h x y", "-oControlMaster=yes -vp2222 -- git@h x y"] {
        let args: Vec<OsString> = line.split(' ').map(OsString::from).collect();
        let expected = Arguments { port: Some(2222), destination: "git@h".into(), command: "x y".into() };
        assert_eq!(Arguments::read(&args), Some(expected));
    }
}
