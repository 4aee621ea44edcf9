use serde_json::json;

use super::*;

#[test]
fn a_phrase_is_found_however_it_was_spelled() {
    let scrub = Scrub::of("Café \"Noir\" o'Neil").unwrap();
    for text in [
        "café \"noir\" O’NEIL",
        "Café-\"Noir\"_o'Neil",
        "Café\n  \"Noir\" o''Neil",
        r#"Caf\u00e9\n\"Noir\" o'Neil"#,
    ] {
        assert_eq!(scrub.text(&format!("at {text}.")), "at [forgotten].", "{text}");
    }
    assert!(["", " - ", "ab", "forgotten"].iter().all(|phrase| Scrub::of(phrase).is_err()));
}

#[test]
fn it_is_found_in_the_forms_that_a_name_or_a_headline_gives_it() {
    let scrub = Scrub::of("Dr. José O'Neil").unwrap();
    for text in
        [&crate::base::text::slug("Dr. José O")[..10], "Dr. Jos…", "Dr. José…", "Dr. Jose\u{301} O'Neil"]
    {
        assert_eq!(scrub.text(&text.replace("-o", "-o-neil")), MARK, "{text}");
    }
    assert!(!scrub.finds("Dr. J…".as_bytes()) && !Scrub::of("C++").unwrap().finds(b"c"));
}

#[test]
fn json_keeps_what_holds_it_together() {
    let id = "turn-01932026-0000-7000-8000-000000002026";
    let mut line =
        json!({"turn": id, "time": "2026-03-06T09:30:00Z", "text": "2026-03-06", "a/pin-2026": 2026});
    Scrub::of("2026").unwrap().json(&mut line);
    let expected = json!({"turn": id, "time": "2026-03-06T09:30:00Z", "text": "[forgotten]-03-06", "a/pin-[forgotten]": 2026});
    assert_eq!(line, expected);

    let mut line = json!({"type": "user", "user": "a user"});
    Scrub::of("user").unwrap().json(&mut line);
    assert_eq!(line, json!({"type": "user", "user": "a [forgotten]"}));
}

#[test]
fn phrases_are_learned_from_where_two_copies_differ() {
    let mut scrub = Scrub::default();
    scrub.learn(
        b"see Dr Voss at [forgotten], then rest",
        b"see [forgotten] at Elm Street 4, then rest",
        &[10, 6],
    );
    assert_eq!(
        scrub.text("dr voss, elm street 4, Dr No, Elm Street"),
        "[forgotten], [forgotten], Dr No, Elm Street"
    );

    let mut scrub = Scrub::default();
    scrub.learn(b"notes/other file.md", b"notes/[forgotten].md", &[6]);
    assert!(scrub.is_empty());
}

fn forgetting(phrase: &str, text: &str) -> String {
    Scrub::of(phrase).unwrap().text(text).replace(MARK, "#")
}

#[test]
fn only_whole_words_go_in_every_script() {
    for (phrase, text, expected) in [
        ("Ana", "Ana's banana, ANA; Anaïs, ana_b (Ana) Ana2", "#'s banana, #; Anaïs, #_b (#) Ana2"),
        ("Ana", "banAna Ana\u{301} a\\nAna", "banAna Ana\u{301} a\\n#"),
        ("Ana", "\u{1b}[1;32mAna, 32mAna", "\u{1b}[1;32m#, 32mAna"),
        ("Don", "Don, don't", "#, don't"),
        ("Аня", "Аня и баня", "# и баня"),
        ("Άννα", "η Άννα, η Ιωάννα", "η #, η Ιωάννα"),
        ("علي", "قال علي عليكم", "قال # عليكم"),
        ("محمد", "قال مُحَمَّد لي", "قال # لي"),
        ("Strauß", "STRAUSS, Strauß", "#, #"),
        ("Dr. Bob Smith", "Dr. **Bob** Smith", "#"),
        ("4711", "---\nname: 4711\nlimit: 4711\n---\n", "---\nname: #\nlimit: 4711\n---\n"),
        ("राम", "राम को आराम, रामू", "# को आराम, रामू"),
        ("王伟", "我和王伟吃饭", "我和#吃饭"),
        ("田中", "田中さんに会った", "#さんに会った"),
        ("大学", "他是大学生，在大学", "他是大学生，在#"),
        ("Ana", "我和Ana吃饭", "我和#吃饭"),
        ("สมชาย", "ฉันไปหาสมชายเมื่อวาน", "ฉันไปหา#เมื่อวาน"),
        ("민수", "민수는 왔다, 민수기", "#는 왔다, 민수기"),
    ] {
        assert_eq!(forgetting(phrase, text), expected);
    }
    assert_eq!(Scrub::of("Ana").unwrap().longer_words("Ana bakes Banana in Canada"), ["banana", "canada"]);
}

#[test]
fn our_names_and_formats_stay() {
    let note =
        "---\ndescription: 'Its first line: x'\nstatus: open\nlimit: 4000\n---\nSee system/persona.md\n";
    for phrase in ["description", "first line", "status", "open", "4000", "system", "persona"] {
        assert_eq!(forgetting(phrase, &format!("{note}{phrase}")), format!("{note}#"));
    }
    assert_eq!(forgetting("Ana", "---\nstatus: Ana\n---\npeople/ana.md"), "---\nstatus: #\n---\npeople/#.md");
    let scrub = Scrub::of("memory").unwrap();
    let mut call = json!({"type": "tool_call", "name": "memory", "arguments": r#"{"command":"memory","memory":"a memory"}"#});
    scrub.json(&mut call);
    assert_eq!(
        (&call["name"], &call["arguments"]),
        (&json!("memory"), &json!(r#"{"command":"memory","memory":"a [forgotten]"}"#))
    );
}

#[test]
fn a_note_keeps_its_encoding() {
    let scrub = Scrub::of("Müller").unwrap();
    assert_eq!(
        *scrub.note(b"Dr. M\xdcLLER, Gr\xfc\xdfe, M\xfcller\xe9"),
        *b"Dr. [forgotten], Gr\xfc\xdfe, M\xfcller\xe9"
    );
    for mark in [[0xff, 0xfe], [0xfe, 0xff]] {
        let wide = |text| crate::base::text::encode_like(&mark, text);
        assert_eq!(*scrub.note(&wide("Dr. Müller\r\n")), wide("Dr. [forgotten]\r\n"));
    }
    assert!(scrub.can_search(b"Gr\xfc\xdfe") && !Scrub::of("Аня").unwrap().can_search(b"\xc0\xed\xff"));
}

#[test]
fn a_whole_line_can_go_with_its_copy_in_the_description() {
    let scrub = Scrub::of("Ana").unwrap().with(Extent::Line);
    let note = "---\ndescription: 'Its first line: My doctor…'\nlimit: 90\nby: Ana B\n---\nMy doctor is Ana.\r\nA banana\nAna too";
    let expected =
        "---\ndescription: \"Its first line: [forgotten]\"\nlimit: 90\nby: \"[forgotten]\"\n---\nA banana\n";
    assert_eq!(String::from_utf8_lossy(&scrub.note(note.as_bytes())), expected);
    assert_eq!(*scrub.prose(b"Hello\nAna is my doctor\nBye"), *b"Hello\n[forgotten]\nBye");
}

#[test]
fn a_full_stop_or_a_comma_between_words_does_not_matter_even_to_a_device_that_learns_the_phrase() {
    for (typed, stored) in [("Dr Voss", "Dr. Voss"), ("Dr. Voss", "Dr Voss"), ("Voss Inc.", "Voss, Inc")] {
        let scrub = Scrub::of(typed).unwrap();
        let old = format!("Ask {stored}. Soon");
        assert_eq!(scrub.text(&old), "Ask [forgotten]. Soon");
        let mut learned = Scrub::default();
        learned.learn(old.as_bytes(), b"Ask [forgotten]. Soon", &scrub.lengths().collect::<Vec<_>>());
        assert_eq!(learned.text(&old), "Ask [forgotten]. Soon", "{typed}");
    }
    assert_eq!(forgetting("example com", "example.com"), "example.com");
}

#[test]
fn a_sample_of_json_stays_inside_its_string() {
    let sample = Scrub::of("Voss").unwrap().sample(br#"{"text":"I see Voss, daily"}{"id":"1"}"#);
    assert_eq!(sample.unwrap(), "I see Voss, daily");
}
