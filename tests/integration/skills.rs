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

#[tokio::test]
async fn many_skills_in_categories_each_keep_their_name_and_are_found_by_their_words() {
    let rig = Rig::new().await;
    for number in 0..26 {
        let text = format!("---\ndescription: {} topic{number}x\n---\nBody", "Does a thing. ".repeat(12));
        rig.write(
            &format!(".souveraine/skills/group-{}/deep/able-skill-{number}/SKILL.md", number % 3),
            text,
        );
    }
    rig.write(".souveraine/skills/group-0/deep/able-skill-0/references/inner/SKILL.md", "Part of a skill");
    std::os::unix::fs::symlink("..", rig.path(".souveraine/skills/group-0/loop")).unwrap();
    for window in ["128000", "8192"] {
        rig.ok(&["agent", "set", "--context-window", window]).await;
        let found = rig.call("skill", json!({"name": "sieving"})).await;
        assert_has(&found.unwrap_err(), "There is no skill");
        let request = rig.model.last_request();
        let names = (0..26).map(|number| format!("able-skill-{number}")).chain(["using-surfaces".into()]);
        names.for_each(|name| assert_has(request.system(), &name));
        assert_eq!(
            (request.system().matches("able-skill-").count(), request.system().contains("inner")),
            (26, false)
        );
    }
    rig.write(".souveraine/skills/zz/SKILL.md", "---\ndescription: Sieves glazes\n---\n");
    assert_has(&rig.call("skill", json!({"name": "sieve a glaze"})).await.unwrap(), "may fit:\nzz: Sieves");
    assert_has(&rig.hits("text", &["topic25x"]).await[0], "The skill able-skill-25");
}

#[tokio::test]
async fn a_skill_that_the_model_may_not_invoke_waits_until_the_user_names_it() {
    let rig = Rig::new().await;
    rig.write(
        ".souveraine/skills/ship/SKILL.md",
        "---\ndescription: canary\ndisable-model-invocation: true\n---\nPush it.",
    );
    let calls = [("skill", json!({"name": "ship"})), search("ship")];
    rig.call_all(&calls).await;
    let sent = rig.model.last_request().text();
    assert!(!sent.contains("canary") && !sent.contains("Push it."));
    rig.model.script([Reply::calls(&calls[..1])]);
    rig.ok(&["ask", "Please run /ship."]).await;
    assert_has(rig.model.last_request().last(), "Push it.");
}
