//! Fuzzes calendars, and the answers of a CalDAV server.

use super::tests::{GOOGLE, OUTLOOK, THUNDERBIRD, agenda};
use super::{edit, multistatus};
use crate::testing::fuzz;

#[test]
fn no_event_ends_before_it_starts() {
    fuzz::run_on_text(1500, &[GOOGLE, OUTLOOK, THUNDERBIRD], |text| {
        let events = agenda(text, "2027-03-20", "2027-04-10").unwrap_or_default().events;
        assert!(events.iter().all(|event| event.start <= event.end));
        assert_eq!(
            edit::fingerprint(&edit::revived(text, 7, jiff::Timestamp::UNIX_EPOCH)),
            edit::fingerprint(text)
        );
    });
}

#[test]
fn a_multistatus_has_no_more_responses_than_it_names() {
    let seed = "<?xml version='1.0'?><d:multistatus xmlns:d='DAV:'><d:response><d:href>/a&amp;b</d:href><d:propstat>\
        <d:prop><c:comp name='VEVENT'/><c:calendar-data><![CDATA[x]]>&#13;</c:calendar-data></d:prop></d:propstat>\
        </d:response></d:multistatus>";
    fuzz::run_on_text(1000, &[seed], |xml| {
        assert!(
            multistatus::parse(xml.as_bytes()).unwrap_or_default().len() <= xml.matches("response").count()
        );
    });
}
