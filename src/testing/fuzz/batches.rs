//! Fuzzes what a member of an encrypted sync can sign: the header of a batch, and its parts.

use std::io::Write;
use std::sync::Arc;

use serde_json::json;

use super::*;
use crate::mind::continuity::encrypted::items::Incoming;
use crate::mind::continuity::encrypted::shared::Shared;
use crate::store::blobs::Blobs;
use crate::testing::fuzz;

#[test]
fn a_patch_that_is_taken_can_be_passed_on() {
    let patch = json!({"devices": {"d": null}, "tips": {"memory": "1a2b"}, "settings": {"name": "Mira", "tags": []},
        "current": "conv-1", "deleted": ["conv-2"], "forgotten": ["f"], "done": {"a": "2026-03-06T09:30:00Z"},
        "schedules": {"pills": {"text": "Pills", "modified": "2026-03-06T09:30:00Z", "runs_on": {"one": "d"}}}});
    Shared::default().patched(patch.as_object().unwrap()).unwrap();
    let header =
        json!({"format": 1, "agent": "a", "device": "d", "sequence": 2, "previous": "0f", "patch": patch});
    fuzz::run(1000, &[header.to_string()], |header| {
        let Ok(header) = serde_json::from_slice::<Header>(header) else { return };
        let empty = Shared::default();
        let Ok(shared) = empty.patched(&header.patch) else { return };
        assert_eq!(empty.patched(&shared.patch_from(&empty).unwrap()).unwrap(), shared);
    });
}

#[test]
fn the_items_of_a_part_stay_in_their_conversations_folders() {
    let mut part = tar::Builder::new(Vec::new());
    for name in ["pack/memory", "turns/conv-1", "turns/conv-1", "blob/conv-1/0f"] {
        let mut entry = tar::Header::new_gnu();
        entry.set_size(4);
        part.append_data(&mut entry, name, &b"kiln"[..]).unwrap();
    }
    let (dir, identity) = (tempfile::tempdir().unwrap(), Identity::generate());
    let (recipient, key) = ([identity.to_public()], identity.to_string().expose_secret().to_owned());
    let scratch = Scratch::create(dir.path().join("scratch"), None).unwrap();
    fuzz::run(60, &[part.into_inner().unwrap()], |tar| {
        let mut packer = GzEncoder::new(Vec::new(), flate2::Compression::none());
        packer.write_all(tar).unwrap();
        let encrypted = keys::encrypt(&recipient, &packer.finish().unwrap()).unwrap();
        let header =
            Header { parts: vec![disk::sha256_hex(&encrypted)], key: key.clone(), ..Header::default() };
        let commit = scratch.commit(&[scratch.blob(&encrypted).unwrap(); 2], None).unwrap();
        let batch = Batch { commit, header, signer: String::new(), digest: String::new(), bytes: 0 };
        let read = Incoming::read(&scratch, &[batch], &[].into(), |id| {
            assert!(!id.contains('/') && !id.starts_with('.'), "{id}");
            Blobs::InMemory(Arc::default())
        });
        assert!(matches!(read, Ok(_) | Err(Fault::Invalid(_))), "the owner can replace a damaged log");
    });
}
