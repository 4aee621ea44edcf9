//! Every file that users edit must be read the same way whatever its encoding, line endings, spacing, case or
//! time format. If it is not, the error message must name the cause.

use regex::{Captures, Regex};
use serde_json::json;

use crate::support::{Reply, Rig};

#[derive(Default)]
struct Format {
    /// The file's path. `ID` stands for the agent's id.
    file: &'static str,
    sample: &'static str,
    commands: &'static [&'static str],
    /// What the commands print when the file was read correctly, ignoring whitespace.
    shown: &'static [&'static str],
    /// The expected messages for no-break spaces and for upper-case keys. `None` if the format accepts them.
    no_break: Option<&'static str>,
    capitals: Option<&'static str>,
    /// Other ways to write `TIME`, each with the expected message, or `None` if it is accepted.
    times: &'static [(&'static str, Option<&'static str>)],
}

const TIME: &str = "2099-03-06T09:30:00Z";
const NO_BREAK: Option<&str> = Some("no-break space");

impl Format {
    async fn assert_all_spellings(self) {
        let text = self.sample.replace("TIME", TIME);
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let padded: String = text.lines().flat_map(|line| [" ", line, " \t\n"]).collect();
        let keys = Regex::new(r#"[a-z_]+"?(: | =)| low "#).unwrap();
        let capitals = keys.replace_all(&text, |key: &Captures<'_>| key[0].to_uppercase()).into_owned();
        let mut spellings: Vec<(Vec<u8>, _)> = vec![
            (windows.encode_utf16().flat_map(u16::to_le_bytes).collect(), None),
            (windows.into(), None),
            (format!("\n{padded}\n").into(), None),
            (text.replace(' ', "\u{a0}").into(), self.no_break),
            (capitals.into(), self.capitals),
            (text.chars().map(|latin| u8::try_from(latin).unwrap()).collect(), Some("not UTF-8")),
        ];
        spellings.extend(self.times.iter().map(|(time, said)| (text.replace(TIME, time).into(), *said)));
        let dense = |text: &str| text.replace(char::is_whitespace, "");
        for (content, said) in spellings {
            let printed = self.print(&content).await;
            for part in said.as_ref().map_or(self.shown, std::slice::from_ref) {
                let content = content.escape_ascii();
                assert!(dense(&printed).contains(&dense(part)), "{content}\ngave no {part:?}:\n{printed}");
            }
        }
    }

    async fn print(&self, content: &[u8]) -> String {
        let mut rig = Rig::in_project().await;
        rig.variables.push(("TZ", "UTC".into()));
        rig.model.script([Reply::calls(&[("skill", json!({"name": "glazing"}))])]);
        let id = rig.json(&["agent", "show"]).await["id"].take();
        rig.write(&self.file.replace("ID", id.as_str().unwrap()), content);
        let mut printed = String::new();
        for command in self.commands {
            let run = rig.run(&["--json"].into_iter().chain(command.split(' ')).collect::<Vec<_>>()).await;
            printed.extend([run.out, run.err]);
        }
        printed
    }
}

macro_rules! formats {
    ($($name:ident { $($field:ident: $value:expr,)* })*) => {$(
        #[tokio::test]
        async fn $name() {
            Format { $($field: $value,)* ..Format::default() }.assert_all_spellings().await;
        }
    )*};
}

formats! {
    config {
        file: ".souveraine/config.toml",
        sample: "[client]\ndefault_remote = \"café\"\n",
        commands: &["agent list"],
        shown: &["there is no remote \"café\""],
        no_break: NO_BREAK,
        capitals: Some("did you mean client.default_remote?"),
    }
    remotes {
        file: ".souveraine/remotes.toml",
        sample: "[remote.\"café\"]\nurl = \"https://far.example.test\"\n",
        commands: &["remote list"],
        shown: &[r#""name": "café", "url": "https://far.example.test""#],
        no_break: NO_BREAK,
        capitals: Some("unknown field `URL`"),
    }
    project {
        file: "project/souveraine.toml",
        sample: "agent = \"Zoé\"\n",
        commands: &["agent show"],
        shown: &["Zoé"],
        no_break: NO_BREAK,
        capitals: Some("AGENT is ignored"),
    }
    manifest {
        file: ".souveraine/surfaces/lamp.toml",
        sample: "surface = \"lamp\"\n[methods.look]\nsummary = \"Café\"\neffect = \"read\"\nrun = [\"true\"]\n",
        commands: &["surface list lamp"],
        shown: &[r#""look": {"summary": "Café""#],
        no_break: NO_BREAK,
        capitals: Some("unknown field"),
    }
    memory {
        file: ".souveraine/agents/ID/memory/reference/kiln.md",
        sample: "---\ndescription: Café notes\ntags: [clay, fire]\nread_only: true\nlimit: 1200\n---\nBody\n",
        commands: &["memory ls reference", "memory read reference/kiln"],
        shown: &[r#""description": "Café notes", "tags": ["clay", "fire"], "read_only": true, "limit": 1200"#],
    }
    skill {
        file: ".souveraine/skills/mine/SKILL.md",
        sample: "---\nname: glazing\ndescription: How to glaze\n---\nDip twice, olé.\n",
        commands: &["ask go"],
        shown: &[r#""output": "Dip twice, olé."#],
    }
    inbox {
        file: ".souveraine/subconscious-agents/ID-sub/memory.git/subconscious/pending.md",
        sample: "- [TIME 0a1b2c3d low the kiln] Is it cool?\n* Ask at the café\n",
        commands: &["inbox"],
        shown: &[r#""id": "0a1b2c3d""#, TIME, r#""text": "Is it cool?""#, r#""text": "Ask at the café""#],
        times: &[("2099-03-06t10:30+01:00", None)],
    }
    todo {
        file: ".souveraine/agents/ID/memory/tasks/visit.md",
        sample: "---\ndescription: Visit the café\nenergy: generative\nstatus: done\ntouched: TIME\n---\n",
        commands: &["todo list --all"],
        shown: &[r#""text": "Visit the café", "energy": "generative", "status": "done""#, TIME],
        times: &[("2099-03-06 09:30", None), ("06/03/2099", Some("touched: expected a date"))],
    }
    schedule {
        file: ".souveraine/agents/ID/schedules/visit.md",
        sample: "---\nwhen: TIME\nuntil_done: true\n---\nVisit the café\n",
        commands: &["schedule list"],
        shown: &[r#""next": "2099-03-06T09:30:00Z""#, r#""text": "Visit the café", "until_done": true"#],
        times: &[("March 6th, 2099 at 9:30 AM", None), ("06/03/2099 09:30", Some("is not a time"))],
    }
    conversation {
        file: "project/talk.jsonl",
        sample: "{\"role\": \"user\", \"content\": [{\"text\": \"Café?\"}], \"time\": \"TIME\"}\n",
        commands: &["conversation import talk.jsonl", "conversation list"],
        shown: &["Café?", TIME],
        no_break: NO_BREAK,
        times: &[
            ("2099-03-06 09:30", None),
            ("Fri, 6 Mar 2099 10:30:00 +0100", None),
            ("4076472600", None),
            ("20990306.5", Some("the time")),
            ("06/03/2099", Some("the time")),
        ],
    }
    agent_file {
        file: "project/clay.af",
        sample: "{\"agents\": [{\"name\": \"Clay\",\n\"memory_blocks\": [{\"label\": \"human\", \"value\": \"A potter\"}],\n\
                 \"messages\": [{\"role\": \"user\", \"content\": \"Café?\", \"created_at\": \"TIME\"}]}]}\n",
        commands: &["agent import clay.af", "--agent Clay memory read system/human", "--agent Clay conversation show"],
        shown: &["A potter", "Café?", TIME],
        no_break: NO_BREAK,
        times: &[("2099-03-06 09:30", None), ("06/03/2099", Some("lost their time"))],
    }
}

#[tokio::test]
async fn a_phrase_in_utf_16_leaves_the_history_too() {
    let rig = Rig::new().await;
    let wide: Vec<_> = "\u{feff}Doctor Voss".encode_utf16().flat_map(u16::to_le_bytes).collect();
    rig.write(rig.memory_dir().await.join("wide.md").to_str().unwrap(), wide);
    rig.ok(&["memory", "delete", "wide"]).await;
    rig.ok(&["memory", "forget", "Doctor Voss", "--yes"]).await;
    let mut git = rig.command("git");
    git.current_dir(rig.memory_dir().await).args(["log", "--patch", "--text"]);
    let history = String::from_utf8_lossy(&git.output().await.unwrap().stdout).replace('\0', "");
    assert!(history.contains("+\u{fffd}\u{fffd}[forgotten]") && !history.contains("Voss"), "{history}");
}
