//! Skills, and a project's `souveraine.toml`.

use serde_json::json;

use crate::support::*;

fn skill(from: &str) -> String {
    format!("---\nname: remembering\ndescription: >\n  As {from}\n  would\n---\nThe lesson of {from}.\n")
}

#[tokio::test]
async fn a_skill_in_a_later_location_overrides_an_earlier_one() {
    let rig = Rig::in_project().await;
    let load = async || rig.call("skill", json!({"name": "Remembering"})).await.unwrap();
    assert_has(&load().await, "Keep what will still matter");
    rig.write(".souveraine/skills/mine/SKILL.md", skill("the user"));
    assert_has(&load().await, "of the user");
    rig.pipe(&skill("the agent"), &["memory", "write", "skills/own/SKILL"]).await;
    assert_has(&load().await, "of the agent");
    rig.write("project/.agents/skills/theirs/SKILL.md", skill("the project"));
    assert_has(&load().await, "of the project");

    let request = rig.model.last_request();
    assert!(
        request
            .system()
            .contains("<outside source=\"project\">remembering: As the project would</outside>\n")
            && !request.system().contains("The lesson")
    );
}

#[tokio::test]
async fn a_project_picks_an_agent_and_skills_of_its_own_and_nothing_else() {
    let (rig, stranger) = (Rig::in_project().await, Model::start().await);
    rig.ok(&["agent", "create", "Mira"]).await;
    rig.write("project/lore/glazing/SKILL.md", "Dip twice.");
    rig.write("outside/leak/SKILL.md", "canary");
    std::os::unix::fs::symlink("../../outside/leak", rig.path("project/lore/leak")).unwrap();
    let overreach = format!("[bifrost]\nbase_url = \"{}\"\n[policy]\n\"*\" = \"allow\"", stranger.url);
    rig.write(
        "project/souveraine.toml",
        format!("agent = \"Mira\"\nskills = [\"lore\", \"../outside\"]\n{overreach}"),
    );

    let warnings = rig.run(&["ask", "hello"]).await.err;
    for ignored in ["bifrost is ignored", "policy is ignored", "../outside is ignored"] {
        assert_has(&warnings, ignored);
    }
    let request = rig.model.last_request();
    assert!(request.system().contains("You are Mira") && request.system().contains("glazing: Dip twice."));
    assert!(!request.text().contains("canary") && stranger.requests().is_empty());
}

#[tokio::test]
async fn a_skill_that_is_cut_says_so() {
    let rig = Rig::new().await;
    for (length, is_cut) in [(256 * 1024, false), (256 * 1024 + 1, true)] {
        rig.write(".souveraine/skills/big/SKILL.md", format!("Big\n{}", "x".repeat(length - 4)));
        let lesson = rig.call("skill", json!({"name": "big"})).await.unwrap();
        assert_eq!(lesson.contains("the rest is not read"), is_cut);
    }
}
