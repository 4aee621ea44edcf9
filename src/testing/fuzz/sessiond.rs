//! Fuzzes the lines that sessiond sends.

use super::*;
use crate::testing::fuzz;

#[test]
fn lines() {
    let line = r#"{"ok": true, "device_state": "locked", "locked": true, "panel_on": false, "idle_secs": 40,
        "charge": {"capacity": 55, "plugged": true, "conclusion": "charging"}, "sensor_health": {"light": "down"},
        "snapshot": {"placement": {"belief": "pocket", "confidence": 0.7}}}"#;
    fuzz::run(2000, &[line], |line| {
        let state = serde_json::from_slice(line).unwrap_or_default();
        let now = Timestamp::UNIX_EPOCH;
        let evidence = session(&state, 60).into_iter().chain(charge(&state)).chain([placement(&state)]);
        let mut plexus = crate::device::plexus::Plexus::default();
        plexus.set_evidence(SOURCE.name, evidence.flatten().collect(), now);
        for (key, belief) in plexus.beliefs(now) {
            assert!((0.0..=1.0).contains(&belief.confidence), "{key}: {belief:?}");
        }
        assert!(!detail(&state).contains(['\0', '\n']));
    });
}
