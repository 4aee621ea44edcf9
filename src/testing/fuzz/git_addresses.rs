//! Fuzzes the addresses that a command in the sandbox asks the broker to reach.

use super::*;
use crate::testing::fuzz;

#[test]
fn no_address_is_more_than_an_address_to_ssh_or_its_shell() {
    let seeds = [
        "git@forge.example:kiln/glazes.git",
        "ssh://git@forge.example:2222/~/my glazes",
        "https://me:word@forge.example:8443/glazes/",
        "forge.example:a'; touch b'",
        "-oProxyCommand=x:glazes",
    ];
    fuzz::run_on_text(3000, &seeds, |address| {
        if let Some(name) = host::name_in(address) {
            assert!(!name.contains(|c: char| c.is_control() || " /@".contains(c)), "{name}");
        }
        if let Some(Remote::Ssh { destination, path, .. }) = Remote::parse(address) {
            assert!(!destination.starts_with('-') && !path.starts_with('-'));
            assert_eq!(shlex::split(&format!("{destination} '{path}'")), Some(vec![destination, path]));
        }
    });
}

#[test]
fn a_request_of_git_stays_below_its_repository() {
    let address = BASE64_URL_SAFE_NO_PAD.encode("https://forge.example/glazes");
    let seeds = ["info/refs?service=git-upload-pack", "objects/pack/pack-1a.idx", "objects/ ../.. /HEAD"];
    fuzz::run_on_text(2000, &seeds, |route| {
        let path = format!("/token/{address}/{route}");
        let (url, route) = split(&path, "token").unwrap();
        if is_push(&Method::GET, route).is_some() {
            let target = reqwest::Url::parse(&format!("{url}/{route}")).unwrap();
            assert!(target.as_str().starts_with("https://forge.example/glazes/"), "{target}");
        }
    });
}
