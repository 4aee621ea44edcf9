//! Fuzzes RFC 5545 recurrence rules.

use jiff::civil::date;

use super::*;
use crate::testing::fuzz;

#[test]
fn a_rule_that_is_written_again_gives_the_same_times() {
    let seeds = [
        "FREQ=MONTHLY;BYDAY=MO,-1TU,2WE;BYSETPOS=1,-1;COUNT=3",
        "INTERVAL=2;FREQ=WEEKLY;WKST=SU;BYHOUR=9,17;BYMINUTE=0,30;UNTIL=20270301",
        "FREQ=YEARLY;BYMONTH=2,12;BYMONTHDAY=29,-1,1;X-NIGHT-AFTER=TRUE",
        "FREQ=HOURLY;BYSECOND=0;INTERVAL=5",
    ];
    let start = date(2026, 1, 31).at(9, 30, 0, 0);
    fuzz::run_on_text(2000, &seeds, |text| {
        let Ok((rule, _)) = Rule::parse(text) else { return };
        let (again, _) = Rule::parse(&rule.to_string()).unwrap();
        assert_eq!(again.cost(), rule.cost());
        for day in [Date::MIN, start.date(), date(2028, 2, 29), Date::MAX] {
            let times = rule.times_on(day, start);
            assert!(times.is_sorted() && times == again.times_on(day, start));
        }
    });
}
