use proptest::prelude::*;

use super::*;
use crate::base::protocol::{Provenance, Step};

pub fn tail(kinds: impl IntoIterator<Item = (usize, Kind)>) -> Tail {
    let entry = |(index, (turn, kind)): (usize, (usize, Kind))| Entry {
        provenance: Provenance::default(),
        id: index.to_string(),
        time: jiff::Timestamp::UNIX_EPOCH,
        turn: turn.to_string().into(),
        kind,
    };
    Tail { carryover: None, entries: kinds.into_iter().enumerate().map(entry).collect() }
}

fn user(text: &str) -> Kind {
    Kind::User { text: text.into(), name: None }
}

fn speech(text: &str) -> Kind {
    Kind::Assistant { text: text.into(), name: None, partial: false }
}

fn call(id: u8) -> Call {
    Call { call_id: id.to_string(), name: "body".into(), arguments: "{}".into() }
}

fn assert_well_formed(messages: &[Message]) {
    assert!(matches!(messages.first(), None | Some(Message::User { .. })), "{messages:#?}");
    let mut open = std::collections::VecDeque::new();
    for (index, message) in messages.iter().enumerate() {
        if let Message::Tool { call_id, .. } = message {
            assert_eq!(open.pop_front(), Some(call_id), "{messages:#?}");
        } else {
            let repeats_role =
                index > 0 && std::mem::discriminant(message) == std::mem::discriminant(&messages[index - 1]);
            assert!(open.is_empty() && !repeats_role, "{messages:#?}");
        }
        if let Message::Assistant { calls, .. } = message {
            open.extend(calls.iter().map(|call| &call.call_id));
        }
    }
    assert!(open.is_empty(), "{messages:#?}");
}

#[test]
fn whole_turns_are_left_out_and_the_newest_never_is() {
    let turns = (0..10).flat_map(|turn| [(turn, user(&"u".repeat(76))), (turn, speech(&"a".repeat(76)))]);
    let entries = tail(turns).entries;
    assert_eq!([2000, 1199, 1].map(|keep| turns_to_drop(&entries, keep)), [0, 10, 18]);
}

#[test]
fn a_retry_keeps_the_message_that_it_answers() {
    let turns = [(0, user("a")), (0, speech("b")), (1, user("c")), (2, Kind::context("now", "noon"))];
    assert_eq!(turns_to_drop(&tail(turns).entries, 1), 2);
}

#[test]
fn an_apps_result_keeps_the_turn_that_made_its_call() {
    let result = Kind::ToolResult(call(1).answer(Ok("fine".into())));
    let turns = [(0, user("a")), (0, speech("b")), (0, Kind::ToolCall(call(1))), (1, result)];
    assert_eq!(turns_to_drop(&tail(turns).entries, 1), 0);
}

#[test]
fn a_huge_attachment_is_clipped_inside_its_tags() {
    let outside = Kind::outside("pipe", "x".repeat(50_000));
    let sent = messages(&tail([(0, outside), (0, user("why?"))]), "m", 1000).0;
    let [Message::User { text, .. }] = &sent[..] else { panic!("{sent:?}") };
    assert!(
        text.len() < 1000 && text.contains("bytes left out") && text.ends_with("x</outside>\n\nwhy?"),
        "{text}"
    );
}

fn any_kind() -> impl Strategy<Value = Kind> {
    prop_oneof![
        "[a-z]{1,300}".prop_map(|text| user(&text)),
        "[a-z ]{0,300}".prop_map(|text| speech(&text)),
        Just(Kind::RaisedHand),
        (0..3_usize).prop_map(|unread| Kind::Step(Step { unread, ..Step::default() })),
        Just(Kind::Reasoning(Reasoning::default())),
        (0..3_u8).prop_map(|id| Kind::ToolCall(call(id))),
        (0..3_u8).prop_map(|id| Kind::ToolResult(call(id).answer(Ok("fine".into())))),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_record_gives_a_well_formed_request(kinds in prop::collection::vec(any_kind(), 0..30), room in 0..6000_usize) {
        assert_well_formed(&messages(&tail(kinds.into_iter().map(|kind| (0, kind))), "m", room).0);
    }
}
