//! An ordinary day, with no setting changed, asks for no consent.

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn chat_remembering_reminders_and_work_in_a_workspace_ask_nothing() {
    let rig = Rig::in_project().await;
    rig.configure(NOBODY_ANSWERS);
    rig.append("private/health", "Sees a doctor about sleep").await;
    rig.write("project/main.py", "print('Monday')\n");
    rig.write("project/.env", "TOKEN=hush\n");
    rig.write("project/.gitignore", ".env\n");
    let _server = rig.start().await;
    let remind = ("schedule", json!({"command": "remind", "when": "tomorrow at 9", "text": "Fire the kiln"}));
    let todo = |text: &str| ("todo", json!({"command": "add", "text": text}));
    let turns = [
        vec![append("system/human", "Likes tea"), append("reference/kiln", "Cone 6"), search("kiln")],
        vec![remind.clone(), todo("Order clay"), ("atmosphere", json!({"name": "ocean"}))],
        vec![
            read("main.py"),
            read(".gitignore"),
            ("grep", json!({"pattern": "Monday"})),
            ("edit", json!({"path": "main.py", "old": "Monday", "content": "Friday"})),
            ("write", json!({"path": "notes.txt", "content": "Done"})),
            bash("grep -c Friday main.py"),
        ],
        // The files that were read are outside text, and are still in the context window.
        vec![append("reference/project", "Runs on Fridays"), append("journal/day", "Fixed it"), remind],
        vec![todo("Test it"), search("Fridays"), append("private/health", "Slept well")],
    ];
    for calls in turns {
        let outputs = rig.call_all(&calls).await;
        assert!(outputs.iter().all(Result::is_ok), "{outputs:?}");
    }
    rig.ok(&["ask", "Thanks"]).await;
    assert_eq!(rig.asked().await, [""; 0]);
}
