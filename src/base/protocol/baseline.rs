//! What is usual for the device, and how the present departs from it.

use serde::{Deserialize, Serialize};

/// The departures of one topic are told together, since they tend to have one cause.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    /// Drain, heat and load.
    Power,
    Disk,
    Presence,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    pub name: String,
    pub topic: Topic,
    /// What is usual at this time, in words. `None` while there is too little to go on.
    pub usual: Option<String>,
    /// On at least how many more days it must be read before `usual` is known.
    pub days_needed: usize,
    pub departure: Option<String>,
    /// The process that began when the departure did.
    pub pid: Option<i32>,
    /// That process's name. It is outside text, since a program chooses its own name.
    pub process: Option<String>,
}

impl Baseline {
    pub fn new(name: &str, topic: Topic, days_needed: usize) -> Self {
        Self {
            name: name.to_owned(),
            topic,
            usual: None,
            days_needed,
            departure: None,
            pid: None,
            process: None,
        }
    }

    pub fn usual_or_why_not(&self) -> String {
        self.usual.clone().unwrap_or_else(|| match self.days_needed {
            0 => "too little to go on; needs more readings".into(),
            1 => "too little to go on; needs 1 more day".into(),
            days => format!("too little to go on; needs {days} more days"),
        })
    }

    /// Describes the departure without any outside text.
    pub fn departure_with_pid(&self) -> Option<String> {
        self.departure_since(self.pid.map(|pid| format!("process {pid}")))
    }

    pub fn departure_with_name(&self) -> Option<String> {
        let process = self.pid.zip(self.process.as_ref());
        self.departure_since(process.map(|(pid, name)| format!("\"{name}\" (process {pid})")))
    }

    fn departure_since(&self, process: Option<String>) -> Option<String> {
        let since = process.map(|process| format!(", since {process} began"));
        Some(self.departure.clone()? + &since.unwrap_or_default())
    }
}
