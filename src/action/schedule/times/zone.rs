//! Reads a time zone, such as "Asia/Tokyo", "EST", "UTC+2" or "New York time".

use jiff::tz::{self, Offset, TimeZone};

/// Each region's names. People say "EST" in summer too, so a name stands for the region's clock.
#[rustfmt::skip]
const REGIONS: [(&str, &[&str]); 17] = [
    ("America/New_York", &["et", "est", "edt", "eastern", "us eastern"]),
    ("America/Chicago", &["ct", "cst", "cdt", "central", "us central"]),
    ("America/Denver", &["mt", "mst", "mdt", "mountain"]),
    ("America/Los_Angeles", &["pt", "pst", "pdt", "pacific", "us pacific", "california", "la", "san francisco"]),
    ("America/Anchorage", &["akst", "akdt"]),
    ("Pacific/Honolulu", &["hst", "hawaii"]),
    ("America/Sao_Paulo", &["brt"]),
    ("Europe/London", &["bst", "uk", "british"]),
    ("Europe/Berlin", &["cet", "cest", "mez", "mesz", "german", "central european"]),
    ("Europe/Athens", &["eet", "eest"]),
    ("Europe/Moscow", &["msk"]),
    ("Asia/Kolkata", &["india", "delhi", "mumbai"]),
    ("Asia/Singapore", &["sgt", "hkt", "china", "beijing"]),
    ("Asia/Tokyo", &["jst", "kst", "japan"]),
    ("Australia/Sydney", &["aest", "aedt", "aet"]),
    ("Australia/Perth", &["awst"]),
    ("Pacific/Auckland", &["nzst", "nzdt", "nzt"]),
];
/// Names that are ordinary words or places too, and so are a zone only before "time".
const NEEDS_TIME: [&str; 4] = ["central", "mountain", "la", "german"];

pub fn parse(words: &[&str]) -> Option<TimeZone> {
    match words.strip_prefix(&["in"]).unwrap_or(words) {
        [name @ .., "standard" | "daylight", "time"] | [name @ .., "time"]
            if (1..=3).contains(&name.len()) =>
        {
            by_name(&name.join(" ")).or_else(|| by_city(&name.join("_")))
        }
        [name]
            if !NEEDS_TIME.contains(name)
                && (name.len() <= 4
                    || name.contains(['/', '+', '-'])
                    || ["eastern", "pacific"].contains(name)) =>
        {
            by_name(name)
        }
        _ => None,
    }
}

/// Takes a name in any letter case.
pub fn by_name(name: &str) -> Option<TimeZone> {
    let name = name.to_lowercase();
    if let Some(offset) = name.strip_prefix("utc").or(name.strip_prefix("gmt")) {
        return if offset.is_empty() { Some(TimeZone::UTC) } else { by_offset(offset) };
    }
    let region = REGIONS.iter().find(|(_, names)| names.contains(&&*name)).map(|(region, _)| *region);
    TimeZone::get(region.or(Some(&*name).filter(|name| name.contains('/')))?).ok()
}

/// Returns a name that `by_name` reads back.
pub fn name(zone: &TimeZone) -> String {
    let fixed = || format!("UTC{}", zone.to_fixed_offset().unwrap_or(Offset::UTC));
    zone.iana_name().map_or_else(fixed, str::to_owned)
}

fn by_offset(offset: &str) -> Option<TimeZone> {
    let (sign, digits) = offset.split_at_checked(1).filter(|(sign, _)| ["+", "-"].contains(sign))?;
    let (hours, minutes) = digits
        .split_once(':')
        .or(digits.split_at_checked(2).filter(|_| digits.len() == 4))
        .unwrap_or((digits, "0"));
    let [hours, minutes] = [hours, minutes].map(|number| number.parse::<u8>().ok().map(i32::from));
    let seconds = hours.filter(|it| *it <= 14)? * 3600 + minutes.filter(|it| *it < 60)? * 60;
    Offset::from_seconds(if sign == "-" { -seconds } else { seconds }).ok().map(TimeZone::fixed)
}

fn by_city(city: &str) -> Option<TimeZone> {
    let is_city = |name: &tz::TimeZoneName<'_>| {
        name.as_str().rsplit_once('/').is_some_and(|(_, it)| it.eq_ignore_ascii_case(city))
    };
    TimeZone::get(tz::db().available().find(is_city)?.as_str()).ok()
}
