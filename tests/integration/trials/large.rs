//! A limit that takes too long to reach in `make test`.

use crate::support::*;

#[tokio::test]
#[ignore = "make trials"]
async fn an_archive_unpacks_to_less_than_8_gib() {
    let rig = Rig::new().await;
    rig.ok(&["agent", "export", "small.tar.gz"]).await;
    let pad = "(zcat small.tar.gz; cat /dev/zero) | head -c 8G | gzip -1 > large.tar.gz";
    assert!(rig.command("sh").args(["-c", pad]).status().await.unwrap().success());
    assert_has(&rig.fails(&["agent", "import", "large.tar.gz"]).await, "8 GiB");
    assert_eq!(rig.json(&["agent", "list"]).await.as_array().unwrap().len(), 1);
}
