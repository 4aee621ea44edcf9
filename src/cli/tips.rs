//! Improves clap's tips for the mistakes that new users make. Clap's own go only by spelling.

use clap::Subcommand;
use clap::error::{ContextKind, ContextValue, Error, ErrorKind};

use super::args::Command;

/// Commands that people try, and what to do instead.
const TIPS: &[(&[&str], &str)] = &[
    (&["forget"], "use 'souveraine memory forget PHRASE'"),
    (&["remember"], "tell the agent, or use 'souveraine memory append FILE TEXT'"),
    (&["version"], "use 'souveraine --version'"),
    (&["sync"], "use 'souveraine memory sync'"),
    (&["import", "restore"], "use 'souveraine agent import FILE' or 'souveraine conversation import FILE'"),
    (&["export", "backup"], "use 'souveraine agent export NAME.tar.gz'"),
    (&["config", "settings"], "edit ~/.souveraine/config.toml, and then use 'souveraine reload'"),
    (&["history"], "use 'souveraine conversation list' or 'souveraine trail'"),
    (&["reminders"], "use 'souveraine schedule'"),
    (&["memory search"], "use 'souveraine search WORDS'"),
    (&["memory edit"], "edit the file in the folder that 'souveraine agent show' names"),
    (&["schedule done"], "'souveraine schedule cancel WORDS' ends a reminder, with all its repeats"),
];
/// The commands that take free text, in which a word may start with a dash.
const WITH_TEXT: [&str; 4] = ["ask", "chat", "remind", "search"];

pub fn improve(mut error: Error, arguments: &[String]) -> Error {
    if let Some(tip) = tip_for(&error, arguments) {
        error.remove(ContextKind::SuggestedSubcommand);
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

fn tip_for(error: &Error, arguments: &[String]) -> Option<&'static str> {
    let command = arguments.iter().find(|word| Command::has_subcommand(word));
    if error.kind() == ErrorKind::UnknownArgument {
        let is_in_text =
            WITH_TEXT.contains(&command?.as_str()) && error.get(ContextKind::SuggestedArg).is_none();
        return is_in_text.then_some("if that is part of the text, put the whole text in quotes, after '--'");
    }
    let word = error.get(ContextKind::InvalidSubcommand)?.to_string();
    let parent =
        command.filter(|command| arguments.iter().take_while(|it| **it != word).any(|it| it == *command));
    let typed = parent.map_or_else(|| word.clone(), |parent| format!("{parent} {word}"));
    TIPS.iter().find(|(tried, _)| tried.contains(&typed.as_str())).map(|(_, tip)| *tip)
}

#[cfg(test)]
#[test]
fn a_familiar_verb_leads_to_its_command() {
    for (line, tip) in [
        ("forget my memory", "memory forget PHRASE"),
        ("--json backup", "agent export"),
        ("memory search kiln", "souveraine search"),
        ("memroy", "'memory'"),
        ("ask what does ls -la do", "in quotes"),
        ("ask --atach notes.txt", "'--attach'"),
    ] {
        let words: Vec<_> = ["souveraine"].into_iter().chain(line.split(' ')).map(str::to_owned).collect();
        let error = <super::args::Args as clap::Parser>::try_parse_from(&words).err().unwrap();
        let shown = improve(error, &words).to_string();
        assert!(shown.contains(tip), "{shown}");
    }
}
