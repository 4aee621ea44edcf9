//! The English word lists of the search. In other languages, only rarity sets a word's weight.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

/// Words that would match nearly everything.
const STOP_WORDS: &str = "a about after all also am an and any are as at be been before being but by can could did do does \
    doing for from had has have he her hers him his how i if in into is it its me my of on or our s she so some t than that \
    the their them then there these they this to us was we were what when where which who whom whose why will with would you your";

/// Words that two messages can share without sharing a subject.
const EVERYDAY_WORDS: &str = "able actually add afternoon again ago almost along already always another answer anyone anything \
    anywhere around ask away back bad because best better between big bit both bring bye call came change check come couldn d day \
    didn difference doesn don done down draft each easy else end enough even evening ever every everything explain far feel few \
    finally find fine first found full gave get give go gone good got great guess happen hard haven hear heard hello help here hey \
    hi hour idea isn just keep kind know last late later least leave left less let like list little ll long look lot love m made \
    make many may maybe mean might mind minute month more morning most much must myself near need never new next nice night no \
    not note nothing now off often ok okay old once one only other out over own part people pick plan please pretty put question \
    quick quite re read ready real really remember remind right run said same saw say see seem set should show since small \
    someone something soon sorry start still stop such suggest sure take talk tell thank thing think those though thought three \
    through time tip today told tomorrow tonight too took try turn two under until up use ve very wait want wasn way week well \
    went while whole without won work wouldn write wrote yeah year yes yesterday yet";

/// The forms of a word that stemming does not join.
const IRREGULAR: &str = "become/became begin/began/begun break/broke/broken bring/brought build/built buy/bought catch/caught \
    child/children choose/chose/chosen come/came draw/drew/drawn drink/drank/drunk drive/drove/driven eat/ate/eaten \
    fall/fell/fallen feel/felt find/found fly/flew/flown get/got/gotten give/gave/given go/went/gone grow/grew/grown hear/heard \
    hold/held keep/kept know/knew/known leave/left lose/lost make/made meet/met pay/paid person/people ride/rode run/ran say/said \
    see/saw/seen sell/sold send/sent sing/sang/sung sleep/slept speak/spoke/spoken spend/spent swim/swam take/took/taken \
    teach/taught tell/told think/thought wear/wore/worn win/won write/wrote/written";

/// Words that place an event in time, besides weekdays and years.
const TIME_WORDS: &str =
    "yesterday today tonight tomorrow ago last next recently weekend week month year years";
/// What a question about a period says besides the date, as in "what did we talk about in March?".
const PERIOD_WORDS: &str =
    "happen happened talk talked discuss discussed say said during everything anything things up going";
/// Words with which people correct a fact.
const CORRECTING_WORDS: &str =
    "actually correction corrected instead anymore longer now not changed moved mistake wrong";

fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

pub fn is_stop_word(word: &str) -> bool {
    has(STOP_WORDS, word)
}

/// `word` must be in lower case.
pub fn is_everyday(word: &str) -> bool {
    static ALL: LazyLock<FxHashSet<&str>> =
        LazyLock::new(|| EVERYDAY_WORDS.split(' ').chain(STOP_WORDS.split(' ')).collect());
    // A short stem is too often another word's: "wed" is no form of "we".
    let stems = ["ed", "ing"]
        .into_iter()
        .filter_map(|ending| word.strip_suffix(ending))
        .filter(|stem| stem.len() > 2);
    let mut forms = stems.flat_map(|stem| [stem.to_owned(), format!("{stem}e")]);
    ALL.contains(word) || ALL.contains(word.trim_end_matches('s')) || forms.any(|form| ALL.contains(&*form))
}

pub fn asks_about_a_period(word: &str) -> bool {
    has(PERIOD_WORDS, word) || is_stop_word(word)
}

/// Returns `word` with its irregular forms.
pub fn forms(word: &str) -> Vec<&str> {
    let mut groups = IRREGULAR.split(' ').map(|group| group.split('/'));
    groups.find(|forms| forms.clone().any(|form| form == word)).map_or_else(|| vec![word], Iterator::collect)
}

pub fn asks_when(question: &str) -> bool {
    let question = question.trim_start().to_lowercase();
    let phrases =
        ["how long", "what year", "which year", "what month", "which month", "what day", "which day"];
    words(&question).next() == Some("when") || phrases.iter().any(|phrase| question.contains(phrase))
}

pub fn tells_when(text: &str) -> bool {
    let is_year =
        |word: &str| word.len() == 4 && word.parse().is_ok_and(|year: u16| (1900..2100).contains(&year));
    words(text).any(|word| word.ends_with("day") && word.len() > 3 || is_year(word) || has(TIME_WORDS, word))
}

pub fn corrects(text: &str) -> bool {
    words(text).any(|word| has(CORRECTING_WORDS, word))
}

/// Returns how often a text speaks of its own speaker, and how often of the listener.
pub fn pronouns(text: &str) -> (u32, u32) {
    let is_any = |word: &str, of: &[&str]| u32::from(of.iter().any(|it| it.eq_ignore_ascii_case(word)));
    words(text).filter(|word| word.len() <= 4).fold((0, 0), |(own, other), word| {
        (own + is_any(word, &["i", "my", "me", "we", "our"]), other + is_any(word, &["you", "your"]))
    })
}
