use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn memory_commands_work_the_same_with_and_without_a_service() {
    for with_service in [false, true] {
        let rig = Rig::new().await;
        let _server = if with_service { Some(rig.start().await) } else { None };
        let text = "---\ndescription: Firing\ntags: [clay]\nlimit: 20\n---\nFridays\n";
        assert_eq!(rig.pipe(text, &["memory", "write", "reference/kiln"]).await.code, 0);
        assert_eq!(rig.pipe("Cone 6", &["memory", "append", "reference/kiln.md"]).await.code, 0);
        assert_has(
            &rig.pipe("and far too much more", &["memory", "append", "reference/kiln"]).await.err,
            "over its limit of 20",
        );

        assert!(rig.ok(&["memory", "read", "reference/kiln"]).await.ends_with("---\nFridays\nCone 6\n"));
        let listed = json!([{
            "path": "reference/kiln.md", "description": "Firing", "tags": ["clay"], "read_only": false, "limit": 20, "length": 14,
        }]);
        assert_eq!(rig.json(&["memory", "ls", "reference/"]).await, listed);

        let deleted = rig.json(&["memory", "delete", "reference/kiln"]).await;
        assert_eq!(deleted["commit"], rig.git(&["rev-parse", "HEAD"]).await);
        assert_eq!(rig.json(&["memory", "log", "reference/kiln"]).await.as_array().unwrap().len(), 3);
        assert_eq!(rig.git(&["log", "--format=%G?"]).await, "G\nG\nG\nG");
        assert_has(&rig.fails(&["memory", "read", "reference/kiln"]).await, "there is no reference/kiln.md");
    }
}

#[tokio::test]
async fn all_of_system_is_in_the_prompt_and_the_rest_only_by_description() {
    let (rig, _server, _) = Rig::running().await;
    rig.ok(&["ask", "hello"]).await;
    rig.pipe("Always vent the kiln.", &["memory", "write", "system/rules/kiln"]).await;
    rig.pipe("---\ndescription: Glazes\n---\nCeladon", &["memory", "write", "reference/glaze"]).await;
    std::fs::write(rig.memory_dir().await.join("system/human.md"), "Written in an editor.").unwrap();

    rig.ok(&["ask", "hello"]).await;
    let request = rig.model.last_request();
    for part in ["Always vent the kiln.", "Written in an editor.", "reference/glaze.md: Glazes"] {
        assert_has(request.system(), part);
    }
    assert!(!request.system().contains("Celadon"));
    assert_eq!(rig.git(&["status", "--porcelain"]).await, "");
}
